package sql

import (
	"errors"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// events makes the plan of an event table, to which the item adds each further field that is asked for.
func (s *scope) events(r *Relation, it *item, names []string, location int32) plan.Node {
	rows := &plan.Project{Input: &plan.Scan{Tables: r.Tables, Times: column.AllTime}}
	add := func(name string, c *Column) {
		if rows.Columns = append(rows.Columns, plan.Named{Name: name, Expr: c.Expr}); c.AsNumber != nil {
			s.textFields[name] = c
		}
	}
	for i := range r.Columns {
		add(names[i], &r.Columns[i])
	}
	added := map[string]typed{}
	if r.Field != nil && (!r.Complete || s.stored) {
		it.fields = append(it.fields, func(name string) typed {
			if _, ok := added[name]; !ok {
				c, err := r.Field(name)
				s.check(err, location)
				made := s.name(name)
				add(made, &c)
				added[name] = columnOf(made, c.Type)
				s.own(it.name, name, added[name])
			}
			return added[name]
		})
	}
	return &plan.Events{Rows: rows}
}

// textField returns the text column of an event table that a value is, or nil.
func (b *binder) textField(value typed) *Column {
	if name, ok := value.Expr.AsColumn(); ok && value.Type == types.Text {
		return b.textFields[name]
	}
	return nil
}

// asNumbers returns the values with the text fields among them read as numbers, or nil if there are none.
func (b *binder) asNumbers(values []typed) (numbers []typed) {
	for i, value := range values {
		if c := b.textField(value); c != nil {
			if numbers == nil {
				numbers = slices.Clone(values)
			}
			numbers[i] = must(c.AsNumber(value.Expr))
		}
	}
	return numbers
}

// orAsNumbers builds something from values. If their types do not allow that, it tries again with text fields as numbers.
func orAsNumbers[T any](b *binder, values []typed, location int32, build func([]typed) (T, error)) T {
	result, err := build(values)
	if cause, ok := errors.AsType[*types.Error](err); ok && (cause.Code == types.UndefinedFunction || cause.Code == types.DatatypeMismatch) {
		if numbers := b.asNumbers(values); numbers != nil {
			if other, err := build(numbers); err == nil {
				return other
			}
		}
	}
	b.check(err, location)
	return result
}
