package flow

import (
	"encoding/binary"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// An ordered entry is a sort key, a payload, and the length of the sort key, which is read from the end.
const longSortKey = 0xff

func appendSortKeys(dst []byte, order []plan.SortKey, values []*column.Vector, row int) []byte {
	for k, key := range order {
		dst = column.AppendSortKey(dst, values[k].At(row), key.Desc, key.NullsFirst)
	}
	return dst
}

// appendOrdered appends an ordered entry for row i of the keys and a row of the payload.
func appendOrdered(dst []byte, order []plan.SortKey, keys []*column.Vector, i int, payload []*column.Vector, row int) []byte {
	start := len(dst)
	dst = appendSortKeys(dst, order, keys, i)
	size := len(dst) - start
	return endOrdered(column.AppendRow(dst, payload, row), size)
}

func endOrdered(dst []byte, sortKeyBytes int) []byte {
	if sortKeyBytes < longSortKey {
		return append(dst, byte(sortKeyBytes))
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(sortKeyBytes)), longSortKey)
}

func splitOrdered(entry []byte) (sortKey, payload []byte) {
	end := len(entry) - 1
	size := int(entry[end])
	if size == longSortKey {
		end -= 4
		size = int(binary.BigEndian.Uint32(entry[end:]))
	}
	return entry[:size], entry[size:end]
}

func sortKeyOf(entry []byte) []byte {
	sortKey, _ := splitOrdered(entry)
	return sortKey
}

func orderExprs(order []plan.SortKey) []*expr.Expr {
	exprs := make([]*expr.Expr, len(order))
	for i, key := range order {
		exprs[i] = key.Expr
	}
	return exprs
}
