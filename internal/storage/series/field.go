package series

import (
	"encoding/binary"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// sparseColumn is the values of a field in a tile, without its nulls.
type sparseColumn struct {
	rows   []uint16 // of each value, ascending; a reader leaves it nil if every row has one
	values column.Vector
}

func (c *sparseColumn) row(i int) int {
	if c.rows == nil {
		return i
	}
	return int(c.rows[i])
}

// Values are stored in classes, each as its own runs of integers.
const (
	floatClass = iota
	wordClass  // bools and integers
	textClass  // as codes into a dictionary
	numClasses
)

func classOf(kind column.Kind) int {
	switch {
	case kind == column.Float:
		return floatClass
	case kind.IsText():
		return textClass
	}
	return wordClass
}

// members returns the positions of the values of a class, and how many each series that has any has.
func (c *sparseColumn) members(class int, runs []int) (positions, classRuns []int) {
	end := 0
	for i := range c.values.Words {
		if classOf(c.values.KindAt(i)) != class {
			continue
		}
		if c.row(i) >= end {
			for ; c.row(i) >= end; runs = runs[1:] {
				end += runs[0]
			}
			classRuns = append(classRuns, 0)
		}
		positions = append(positions, i)
		classRuns[len(classRuns)-1]++
	}
	return positions, classRuns
}

// appendField appends a field of a tile that has this many rows, in these runs.
func (e *encoder) appendField(dst []byte, c *sparseColumn, rows int, runs []int) []byte {
	v := &c.values
	if v.Len() == rows && v.Kinds == nil && !v.Kind.IsText() {
		return e.appendClass(append(dst, byte(v.Kind)), classOf(v.Kind), v.Ints(), runs)
	}
	var places []byte
	next := 0
	for i, row := range c.rows {
		places, next = append(codec.AppendCount(places, int(row)-next), byte(v.KindAt(i))), int(row)+1
	}
	dst = e.pack(codec.AppendCount(append(dst, byte(column.Null)), v.Len()), places, true)
	for class := range numClasses {
		positions, classRuns := c.members(class, runs)
		if len(positions) == 0 {
			continue
		}
		words := make([]int64, len(positions))
		var distinct column.Interner
		for i, at := range positions {
			if words[i] = int64(v.Words[at]); class == textClass {
				words[i] = int64(distinct.Intern(column.StringValue(v.TextAt(at))))
			}
		}
		if dst = e.appendClass(dst, class, words, classRuns); class == textClass {
			var texts []byte
			for i := range distinct.Len() {
				texts = codec.AppendString(texts, distinct.Values.TextAt(i))
			}
			dst = e.pack(dst, texts, true)
		}
	}
	return dst
}

func (e *encoder) appendClass(dst []byte, class int, words []int64, runs []int) []byte {
	if class == floatClass {
		return e.appendFloats(dst, words, runs)
	}
	return e.appendInts(dst, words, runs)
}

func (d *decoder) readClass(r *codec.Reader, class int, out []int64, runs []int) {
	if class == floatClass {
		d.readFloats(r, out, runs)
	} else {
		d.readInts(r, out, runs)
	}
}

// readField decodes a field, into words if they have room. The result is valid only if r.Err is nil.
func (d *decoder) readField(r *codec.Reader, rows int, runs []int, words []uint64) (c sparseColumn) {
	v := &c.values
	if v.Kind = column.Kind(r.Index(int(column.String))); v.Kind != column.Null {
		v.Words = column.Resize(words, rows)
		d.readClass(r, classOf(v.Kind), v.Ints(), runs)
		return c
	}
	n := r.Index(rows + 1)
	c.rows, v.Kinds, v.Words = make([]uint16, n), make([]column.Kind, n), column.Resize(words, n)
	places, next := codec.NewReader(d.unpack(r, &d.header, n*(1+binary.MaxVarintLen16))), 0
	for i := range n {
		row := next + places.Index(rows-next)
		if c.rows[i], v.Kinds[i], next = uint16(row), column.Kind(places.Index(int(column.NumKinds))), row+1; v.Kinds[i] == column.Null {
			places.Fail("a value is null")
			break
		}
	}
	if nested(r, places); r.Err() != nil || n == 0 {
		r.Fail("a field has no values")
		return c
	}
	for class := range numClasses {
		positions, classRuns := c.members(class, runs)
		if len(positions) == 0 {
			continue
		}
		decoded := make([]int64, len(positions))
		if d.readClass(r, class, decoded, classRuns); class == textClass {
			v.Data = d.readTexts(r, decoded)
		}
		for i, at := range positions {
			v.Words[at] = uint64(decoded[i])
		}
	}
	if !slices.ContainsFunc(v.Kinds, func(k column.Kind) bool { return k != v.Kinds[0] }) {
		v.Kind, v.Kinds = v.Kinds[0], nil
	}
	return c
}

// readTexts reads a dictionary, and turns codes into words that point into the text it returns.
func (d *decoder) readTexts(r *codec.Reader, codes []int64) []byte {
	var dictionary column.Vector
	texts := codec.NewReader(d.unpack(r, new([]byte), maxItemBytes))
	for texts.Remaining() > 0 && dictionary.Len() < len(codes) {
		dictionary.Append(column.StringValue(column.View(texts.Bytes())))
	}
	nested(r, texts)
	for i, code := range codes {
		if uint64(code) >= uint64(dictionary.Len()) {
			r.Fail("code %d is outside a dictionary of %d", code, dictionary.Len())
			break
		}
		codes[i] = int64(dictionary.Words[code])
	}
	return dictionary.Data
}

// dense returns the column with its nulls.
func (c *sparseColumn) dense(rows int) *column.Vector {
	if c.values.Len() == rows {
		return &c.values
	}
	if 2*c.values.Len() < rows {
		v := &column.Vector{Codes: make([]uint16, rows), Dict: &c.values}
		null := uint16(c.values.Len())
		for row := range v.Codes {
			v.Codes[row] = null
		}
		for i, row := range c.rows {
			v.Codes[row] = uint16(i)
		}
		c.values.Append(column.Value{})
		return v
	}
	v := &column.Vector{Kinds: make([]column.Kind, rows), Words: make([]uint64, rows), Data: c.values.Data}
	for i, row := range c.rows {
		v.Kinds[row], v.Words[row] = c.values.KindAt(i), c.values.Words[i]
	}
	return v
}
