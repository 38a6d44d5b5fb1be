package agg

import "github.com/weirdb/weir/internal/codec"

// Cell is the state of one group, for a type of state that gains nothing from a loop of its own.
type Cell[State any] interface {
	*State
	// Add folds in this many copies of a row. The weight is negative only if the cell can take rows out.
	Add(in *Input, row int, weight int64)
	Merge(other *State)
	Append(dst []byte) []byte
	Read(r *codec.Reader)
	// Bytes estimates the memory that the cell points to.
	Bytes() int64
}

// CellType returns a type of state made of cells.
func CellType[State any, C Cell[State]](name string, args int) *Type {
	return &Type{Name: name, Args: args, New: func() States { return new(cells[State, C]) }}
}

// RetractableCellType is CellType for cells from which rows can be taken out.
func RetractableCellType[State any, C Cell[State]](name string, args int) *Type {
	return &Type{Name: name, Args: args, New: func() States { return new(retractableCells[State, C]) }}
}

// CellAt returns one cell of states that CellType or RetractableCellType made.
func CellAt[State any](s States, slot uint32) *State {
	return s.(interface{ Cell(uint32) *State }).Cell(slot)
}

type cells[State any, C Cell[State]] struct{ slab[State] }

func (s *cells[State, C]) Cell(slot uint32) *State { return &s.states[slot] }

func (s *cells[State, C]) add(in *Input, row int, weight int64) {
	c := C(&s.states[in.Slot(row)])
	before := c.Bytes()
	c.Add(in, row, weight)
	s.extra += c.Bytes() - before
}

func (s *cells[State, C]) Update(in *Input) {
	for row := range in.Rows {
		s.add(in, row, 1)
	}
}

func (s *cells[State, C]) Merge(from States, moves []Move) {
	for _, m := range moves {
		c := C(&s.states[m.To])
		before := c.Bytes()
		c.Merge(CellAt[State](from, m.From))
		s.extra += c.Bytes() - before
	}
}

func (s *cells[State, C]) Append(dst []byte, slot int) []byte { return C(&s.states[slot]).Append(dst) }

func (s *cells[State, C]) Read(r *codec.Reader, slot int) {
	c := C(&s.states[slot])
	c.Read(r)
	s.extra += c.Bytes()
}

type retractableCells[State any, C Cell[State]] struct{ cells[State, C] }

func (s *retractableCells[State, C]) Apply(in *Input, weights []int64) {
	for row, weight := range weights {
		s.add(in, row, weight)
	}
}
