package session

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/storage/relation"
)

// change is what one statement does to the catalog.
type change struct {
	set, removed []*catalog.Object
	// also writes more in the same commit.
	also func(*relation.Tx) error
	// then runs once it is committed, before the next change.
	then func()
	// retired are the materialized views that stop if it is committed, and built those that stop if it is not.
	retired, built []*catalog.Object
}

// redefine commits the change that decide makes to the present catalog, if it makes one and gives no error.
func (e *Engine) redefine(ctx context.Context, decide func(*catalog.Catalog) (*change, error)) error {
	var unused []*catalog.Object
	defer func() { e.stopViews(unused) }()
	e.defining.Lock()
	defer e.defining.Unlock()
	unused, err := e.resolveDoubt(ctx)
	c, refusal := decide(e.Catalog())
	if err = cmp.Or(err, refusal); c == nil {
		return err
	} else if err == nil {
		if err = e.commitChange(ctx, c); errors.Is(err, relation.ErrInDoubt) {
			e.doubted.Store(c)
			return fmt.Errorf("%w; if it was, it takes effect with the next change of definitions, or the next start", err)
		}
	}
	unused = slices.Concat(unused, e.conclude(c, err == nil))
	return err
}

func (e *Engine) commitChange(ctx context.Context, c *change) error {
	return e.update(ctx, func(tx *relation.Tx) error {
		tx.SetEntry(lastIDEntry, binary.AppendUvarint(nil, e.lastID.Load()))
		for _, o := range c.set {
			tx.SetEntry(o.Entry(), o.Encode())
		}
		for _, o := range c.removed {
			tx.SetEntry(o.Entry(), nil)
		}
		if c.also == nil {
			return nil
		}
		return c.also(tx)
	})
}

// update runs write once every earlier commit is known to be stored or not, and commits it.
func (e *Engine) update(ctx context.Context, write func(*relation.Tx) error) error {
	account := e.options.Writes.Open()
	defer account.Close()
	_, err := e.options.Tables.Update(ctx, account, write)
	return err
}

// conclude acts on the outcome of a change, and returns the materialized views to stop. The caller holds defining.
func (e *Engine) conclude(c *change, committed bool) (unused []*catalog.Object) {
	if !committed {
		return c.built
	}
	if e.catalog.Store(e.Catalog().With(c.set, c.removed)); c.then != nil {
		c.then()
	}
	return c.retired
}

// resolveDoubt concludes the change that is in doubt, if there is one. The caller holds defining.
func (e *Engine) resolveDoubt(ctx context.Context) (unused []*catalog.Object, _ error) {
	c, committed := e.doubted.Load(), false
	if c == nil {
		return nil, nil
	}
	err := e.update(ctx, func(tx *relation.Tx) error {
		committed = !slices.ContainsFunc(c.set, func(o *catalog.Object) bool { return !bytes.Equal(tx.Entry(o.Entry()), o.Encode()) }) &&
			!slices.ContainsFunc(c.removed, func(o *catalog.Object) bool { return tx.Entry(o.Entry()) != nil })
		return nil
	})
	if err != nil {
		return nil, err
	}
	e.doubted.Store(nil)
	return e.conclude(c, committed), nil
}

// errOutdated tells a statement to be bound again.
var errOutdated = errors.New("the definitions have changed")

// settle resolves any doubt before a statement that changes definitions, which must then be bound again.
func (x *execution) settle() error {
	if x.engine.doubted.Load() == nil {
		return nil
	}
	return cmp.Or(x.engine.redefine(x.ctx, func(*catalog.Catalog) (*change, error) { return nil, nil }), errOutdated)
}
