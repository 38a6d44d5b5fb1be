package column

import "slices"

// Changes is 1 to MaxRows rows with a signed weight each: how many copies of the row come or go.
// An update is a retraction and an insertion. Columns are known by their place.
type Changes struct {
	Rows    int
	Vectors []*Vector
	Weights []int64 // nil if all are 1
}

// NewChanges returns this many empty columns, for a caller that appends to each and counts the rows.
func NewChanges(width int) *Changes {
	c, vectors := &Changes{Vectors: make([]*Vector, width)}, make([]Vector, width)
	for i := range vectors {
		c.Vectors[i] = &vectors[i]
	}
	return c
}

// Reset empties what NewChanges returned, keeping the buffers of its vectors.
func (c *Changes) Reset() {
	c.Rows, c.Weights = 0, nil
	for _, v := range c.Vectors {
		v.Reset()
	}
}

// Weight returns the weight of a row.
func (c *Changes) Weight(row int) int64 {
	if c.Weights == nil {
		return 1
	}
	return c.Weights[row]
}

// Bytes estimates the memory that c holds.
func (c *Changes) Bytes() int64 {
	size := int64(64 + 8*cap(c.Weights))
	for _, v := range c.Vectors {
		size += v.Bytes()
	}
	return size
}

// Clone returns the same rows in flat vectors with storage of their own.
func (c *Changes) Clone() *Changes {
	clone := &Changes{Rows: c.Rows, Vectors: make([]*Vector, len(c.Vectors)), Weights: slices.Clone(c.Weights)}
	for i, v := range c.Vectors {
		clone.Vectors[i] = new(Vector)
		clone.Vectors[i].AppendAll(v)
	}
	return clone
}

// Pick returns the columns at these places, sharing their storage.
func (c *Changes) Pick(columns []int) *Changes {
	picked := &Changes{Rows: c.Rows, Vectors: make([]*Vector, len(columns)), Weights: c.Weights}
	for i, at := range columns {
		picked.Vectors[i] = c.Vectors[at]
	}
	return picked
}

// AppendRow appends the key of each vector's value in one row.
func AppendRow(dst []byte, vectors []*Vector, row int) []byte {
	for _, v := range vectors {
		dst = AppendKeyAt(dst, v, row)
	}
	return dst
}

// ReadRow adds a value from the start of an AppendRow to each flat vector, skipping those that are nil.
// It returns the bytes that follow, or false if the row is invalid.
func ReadRow(row []byte, into []*Vector) (rest []byte, ok bool) {
	for _, vector := range into {
		v, size := ReadKey(row)
		if size == 0 {
			return nil, false
		}
		if row = row[size:]; vector != nil {
			vector.Append(v)
		}
	}
	return row, true
}

// Repeats reports, from words and codes alone, whether a row has the values of the one before it.
func Repeats(vectors []*Vector, row int) bool {
	for _, v := range vectors {
		if v.Dict != nil && v.Codes[row] != v.Codes[row-1] || v.Dict == nil && (v.Words[row] != v.Words[row-1] || v.KindAt(row) != v.KindAt(row-1)) {
			return false
		}
	}
	return true
}

// RepeatLast adds a flat vector's last row again, and reports whether it did. It declines long text,
// since rows that share their text count for less than they take once they are copied.
func (v *Vector) RepeatLast() bool {
	const maxSharedBytes = 256
	last := len(v.Words) - 1
	if v.KindAt(last).IsText() && uint32(v.Words[last]) > maxSharedBytes {
		return false
	}
	if v.Words = append(v.Words, v.Words[last]); v.Kinds != nil {
		v.Kinds = append(v.Kinds, v.Kinds[last])
	}
	return true
}
