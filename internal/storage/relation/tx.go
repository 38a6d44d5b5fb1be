package relation

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
)

// Tx is a snapshot and the writes made on top of it. It serves one goroutine.
// A call that fails changes nothing, and the transaction can go on.
type Tx struct {
	ctx     context.Context // for the reads that writes make
	view    view            // its last layer is own
	own     *writes         // nil once it has ended
	began   uint64          // the serial number of its first snapshot
	managed bool            // by Update, which ends it
	account *memory.Account
	charged int64
}

// Begin starts a transaction, which holds no lock. It must end with Commit or Rollback.
// Its memory is charged to account, unless that is nil.
func (s *Store) Begin(account *memory.Account) *Tx {
	return newTx(s.life, view{base: s.acquire()}, account)
}

// newTx takes over the caller's use of the view's version.
func newTx(ctx context.Context, on view, account *memory.Account) *Tx {
	own := &writes{tables: map[uint64]*tableWrites{}, entries: map[string][]byte{}, seen: map[string]uint64{}}
	on.layers = append(slices.Clip(on.layers), layer{writes: own})
	return &Tx{ctx: ctx, view: on, own: own, began: on.base.Serial, account: account}
}

// Position is that of the last durable commit that the transaction sees.
func (tx *Tx) Position() uint64 { return tx.view.base.Position }

// Refresh moves to the newest snapshot, keeping the transaction's writes. It must not be called
// during a read. Within Update it does nothing, as nothing is newer.
func (tx *Tx) Refresh() {
	if old := tx.view.base; tx.own != nil && !tx.managed {
		tx.view.base = old.store.acquire()
		old.release()
	}
}

// Rollback ends the transaction and drops its writes. After Commit it does nothing.
func (tx *Tx) Rollback() {
	if !tx.managed {
		tx.end()
	}
}

func (tx *Tx) end() {
	if tx.own == nil {
		return
	}
	tx.own, tx.view.layers = nil, nil
	tx.view.base.release()
	if tx.account != nil {
		_ = tx.account.Grow(-tx.charged) // Giving back cannot fail.
	}
}

// charge accounts for writes of this size, which are held once as they are and once encoded,
// and for memory that indexes them.
func (tx *Tx) charge(size, index int64) error {
	if tx.own.bytes+size > MaxCommitBytes {
		return fmt.Errorf("%w: one transaction cannot change more than %s", memory.ErrTooLarge, memory.Size(MaxCommitBytes))
	}
	if tx.account != nil {
		if err := tx.account.Grow(2*size + index); err != nil {
			return err
		}
		tx.charged += 2*size + index
	}
	tx.own.bytes += size
	return nil
}

// Entry returns a value, which must not be changed, or nil.
func (tx *Tx) Entry(name string) []byte { return tx.view.entry(name).value }

// Entries returns those whose names start with prefix.
func (tx *Tx) Entries(prefix string) (map[string][]byte, error) {
	if tx.own == nil {
		return nil, ErrClosed
	}
	return tx.view.entries(prefix), nil
}

// Require makes the commit fail if another changes this entry first.
func (tx *Tx) Require(name string) {
	if tx.own == nil {
		return
	}
	if _, known := tx.own.seen[name]; !known {
		tx.own.seen[name] = tx.view.entry(name).serial
	}
}

// SetEntry stores a copy of value, or removes the entry if it is nil. Its memory is charged at the commit.
func (tx *Tx) SetEntry(name string, value []byte) {
	if tx.Require(name); tx.own != nil {
		tx.own.entries[name] = bytes.Clone(value)
	}
}

// Scan implements Reader. It does not see writes made while it runs.
func (tx *Tx) Scan(ctx context.Context, table uint64, columns []int, visit func(*column.Changes) error) error {
	if tx.own == nil {
		return ErrClosed
	}
	return tx.view.scan(ctx, table, columns, visit)
}

// Lookup implements Reader. It does not see writes made while it runs.
func (tx *Tx) Lookup(ctx context.Context, table uint64, keys []string, columns []int, visit func(*column.Changes) error) error {
	if tx.own == nil {
		return ErrClosed
	}
	return tx.view.lookup(ctx, table, keys, columns, visit)
}

// CreateTable adds an empty table.
func (tx *Tx) CreateTable(id uint64, width int, keyed bool) error {
	if tx.own == nil {
		return ErrClosed
	}
	t, err := tx.view.resolve(id)
	switch {
	case err != nil:
		return err
	case t.exists:
		return fmt.Errorf("table %d already exists", id)
	case width < 0 || width > MaxWidth:
		return fmt.Errorf("a table cannot have %d columns; the limit is %d", width, MaxWidth)
	}
	w := tx.touch(t)
	w.fresh, w.dropped, w.shape = true, false, table{Width: width, Keyed: keyed}
	tx.own.ops = append(tx.own.ops, &op{kind: opCreate, table: id, width: width, keyed: keyed})
	return nil
}

// DropTable removes a table and its rows.
func (tx *Tx) DropTable(id uint64) error {
	t, err := tx.open(id)
	if err != nil {
		return err
	}
	seen := tx.touch(t).seen
	delete(tx.own.tables, id)
	w := tx.touch(t)
	w.seen, w.fresh, w.dropped = seen, true, true
	tx.own.ops = slices.DeleteFunc(tx.own.ops, func(o *op) bool { return o.table == id && o.rows != nil })
	tx.own.ops = append(tx.own.ops, &op{kind: opDrop, table: id, width: t.Width, keyed: t.Keyed})
	return nil
}

func (tx *Tx) open(id uint64) (*tableView, error) {
	if tx.own == nil {
		return nil, ErrClosed
	}
	return tx.view.open(id, nil)
}

// touch returns the transaction's writes to a table, and makes sure that t shows them.
func (tx *Tx) touch(t *tableView) *tableWrites {
	w := tx.own.tables[t.id]
	if w == nil {
		w = &tableWrites{seen: t.Born, keys: map[string]keyWrite{}, dead: idSet{}}
		tx.own.tables[t.id], t.overlays = w, append(t.overlays, overlay{tableWrites: w, firstID: ownIDs})
	}
	return w
}
