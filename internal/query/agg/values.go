package agg

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Functions that choose among values of any kind.
var (
	// Least and Greatest follow the order of column.AppendKey.
	Least = &Function{Name: "least", State: LeastValue, Picks: PicksLeast, Finish: func(s States, slot uint32) column.Value {
		return valueOfKey(CellAt[least](s, slot).key)
	}}
	Greatest = &Function{Name: "greatest", State: GreatestValue, Picks: PicksGreatest, Finish: func(s States, slot uint32) column.Value {
		return valueOfKey(CellAt[greatest](s, slot).key)
	}}
	// Single is the value of the only row, null for no row, and a Failure for more than one.
	Single = &Function{Name: "single", State: OnlyValue, Finish: func(s States, slot uint32) column.Value {
		o := CellAt[only](s, slot)
		if o.rows > 1 {
			return tooManyRows
		}
		return valueOfKey(append(o.mixed[:len(o.mixed):len(o.mixed)], make([]byte, 9)...)) // Zeros at the end are not stored.
	}}
)

var tooManyRows = column.FailureValue("21000", "more than one row returned by a subquery used as an expression")

func valueOfKey(key []byte) column.Value {
	v, _ := column.ReadKey(key)
	return v.Clone()
}

// best holds the key of the value that leads so far.
type best struct{ key []byte }

func (b *best) offer(key []byte, better int) {
	if len(key) > 0 && (len(b.key) == 0 || bytes.Compare(key, b.key) == better) {
		b.key = append(b.key[:0], key...)
	}
}

func (b *best) offerRow(in *Input, row, better int) {
	if in.Values.KindAt(row) != column.Null {
		var buffer [128]byte
		b.offer(column.AppendKeyAt(buffer[:0], in.Values, row), better)
	}
}

func (b *best) Append(dst []byte) []byte { return codec.AppendString(dst, column.View(b.key)) }
func (b *best) Read(r *codec.Reader)     { b.key = readKeys(r) }
func (b *best) Bytes() int64             { return int64(cap(b.key)) }

type least struct{ best }

func (l *least) Add(in *Input, row int, _ int64) { l.offerRow(in, row, -1) }
func (l *least) Merge(o *least)                  { l.offer(o.key, -1) }

type greatest struct{ best }

func (g *greatest) Add(in *Input, row int, _ int64) { g.offerRow(in, row, 1) }
func (g *greatest) Merge(o *greatest)               { g.offer(o.key, 1) }

func readKeys(r *codec.Reader) []byte {
	keys := slices.Clone(r.Bytes())
	for rest := keys; len(rest) > 0; {
		_, size := column.ReadKey(rest)
		if size == 0 {
			r.Fail("a state holds an invalid value")
			return nil
		}
		rest = rest[size:]
	}
	return keys
}

// only mixes the keys of its rows by exclusive or, so that when one row is left, so is its key.
type only struct {
	rows  int64
	mixed []byte
}

func (o *only) mix(key []byte) {
	if missing := len(key) - len(o.mixed); missing > 0 {
		o.mixed = append(o.mixed, make([]byte, missing)...)
	}
	subtle.XORBytes(o.mixed, o.mixed, key)
	o.mixed = bytes.TrimRight(o.mixed, "\x00")
}

func (o *only) Add(in *Input, row int, weight int64) {
	if o.rows += weight; weight&1 != 0 {
		var buffer [128]byte
		o.mix(column.AppendKeyAt(buffer[:0], in.Values, row))
	}
}

func (o *only) Merge(other *only) {
	o.rows += other.rows
	o.mix(other.mixed)
}

func (o *only) Append(dst []byte) []byte {
	return codec.AppendString(binary.AppendVarint(dst, o.rows), column.View(o.mixed))
}

func (o *only) Read(r *codec.Reader) { o.rows, o.mixed = r.Varint(), slices.Clone(r.Bytes()) }
func (o *only) Bytes() int64         { return int64(cap(o.mixed)) }

// List is a cell of Lists: the key of each row's argument, nulls included, in the order
// given. Keys only grows, so a result may point into it.
type List struct{ Keys []byte }

// Add is part of Cell.
func (l *List) Add(in *Input, row int, _ int64) { l.Keys = column.AppendKeyAt(l.Keys, in.Values, row) }

// Merge is part of Cell.
func (l *List) Merge(o *List) { l.Keys = append(l.Keys, o.Keys...) }

// Append is part of Cell.
func (l *List) Append(dst []byte) []byte { return codec.AppendString(dst, column.View(l.Keys)) }

// Read is part of Cell.
func (l *List) Read(r *codec.Reader) { l.Keys = readKeys(r) }

// Bytes is part of Cell.
func (l *List) Bytes() int64 { return int64(cap(l.Keys)) }

// PairList is a cell of PairLists: the keys of both arguments of each row.
type PairList struct{ List }

// Add is part of Cell.
func (l *PairList) Add(in *Input, row int, _ int64) {
	l.Keys = column.AppendKeyAt(column.AppendKeyAt(l.Keys, in.Values, row), in.Second, row)
}

// Merge is part of Cell.
func (l *PairList) Merge(o *PairList) { l.List.Merge(&o.List) }

// HeadedList is a cell of HeadedLists. It is for a second argument that is the same in every row:
// it holds the key of that once, and then those of the first arguments that are not null.
type HeadedList struct{ List }

// Add is part of Cell.
func (l *HeadedList) Add(in *Input, row int, _ int64) {
	if len(l.Keys) == 0 {
		l.Keys = column.AppendKeyAt(l.Keys, in.Second, row)
	}
	if in.Values.KindAt(row) != column.Null {
		l.Keys = column.AppendKeyAt(l.Keys, in.Values, row)
	}
}

// Merge is part of Cell.
func (l *HeadedList) Merge(o *HeadedList) {
	head := 0
	if len(l.Keys) > 0 {
		_, head = column.ReadKey(o.Keys)
	}
	l.Keys = append(l.Keys, o.Keys[head:]...)
}
