package udf

import (
	"encoding/binary"
	"fmt"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (s *states) Merge(from agg.States, moves []agg.Move) {
	others := from.(folded).base().cells
	for _, move := range moves {
		c := &s.cells[move.To]
		before := c.bytes()
		s.merge(c, &others[move.From])
		s.extra += c.bytes() - before
	}
}

// merge keeps a Failure for good: only states that never lose a row are merged.
func (s *states) merge(c, other *cell) {
	if c.rows += other.rows; c.trouble.hasLost() {
		return
	}
	next := other.value
	switch strict := s.Combine.Strict; {
	case !other.started:
		next = c.value
	case !c.started:
	case strict && (c.value.IsNull() || next.IsNull()):
		// A strict step that gave null stays null. A state that another step left null has nothing to add.
		if s.Step.Strict {
			next = column.Value{}
		} else if next.IsNull() {
			next = c.value
		}
	default:
		next = s.Combine.Call([]column.Value{c.value, next})
	}
	if !next.Failed() {
		c.started, c.value = c.started || other.started, next
		next = s.settle(c, other.trouble)
	}
	if next.Failed() {
		c.troubled().lose("", 1, next)
	}
}

func (s *states) Append(dst []byte, slot int) []byte {
	c := &s.cells[slot]
	dst = column.AppendValue(codec.AppendBool(binary.AppendVarint(dst, c.rows), c.started), c.value)
	t := c.trouble
	if t == nil || len(t.pending) == 0 && !t.hasLost() {
		return codec.AppendBool(dst, false)
	}
	dst = codec.AppendCount(codec.AppendBool(dst, true), len(t.pending))
	for _, row := range t.pending {
		dst = binary.AppendVarint(codec.AppendString(dst, row.key), row.weight)
	}
	if dst = binary.AppendUvarint(binary.AppendVarint(dst, t.lost), t.lostSum); t.hasLost() {
		cause := types.AsError(t.failure.Err())
		dst = codec.AppendString(codec.AppendString(dst, cause.Code), cause.Message)
	}
	return dst
}

func (s *states) Read(r *codec.Reader, slot int) {
	c := &s.cells[slot]
	if *c = (cell{rows: r.Varint(), started: r.Bool(), value: column.ReadValue(r).Clone()}); r.Bool() {
		t := c.troubled()
		for range r.Count() {
			t.pending = append(t.pending, pendingRow{string(r.Bytes()), r.Varint()})
		}
		if t.lost, t.lostSum = r.Varint(), r.Uvarint(); t.hasLost() {
			t.failure = column.FailureValue(fmt.Sprintf("%5.5s", r.Text()), r.Text())
		}
	}
	s.extra += c.bytes()
}
