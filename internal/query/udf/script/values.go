package script

import (
	"math"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/udf"
)

const microsPerSecond = 1e6

func (m *meter) fromSQL(t types.Type, v column.Value) (starlark.Value, error) {
	if v.IsNull() {
		return starlark.None, nil
	} else if micros, ok := udf.Micros(t, v); ok {
		return starlark.Float(micros / microsPerSecond), nil
	}
	switch {
	case t == types.Bool:
		return starlark.Bool(v.IsTrue()), nil
	case t.IsInteger() || t == types.OID:
		return starlark.MakeInt64(v.Int()), nil
	case t == types.Float4 || t == types.Float8:
		return starlark.Float(v.Float()), nil
	case t == types.Numeric:
		return m.number(types.NumericOf(v).String()), m.err
	case t == types.JSONB:
		return m.decode(v.Text())
	// Text is copied, since a cached pattern may outlive the batch.
	case t == types.Bytea:
		return starlark.Bytes(strings.Clone(v.Text())), nil
	case t.IsText():
		return starlark.String(strings.Clone(v.Text())), nil
	}
	element, isArray := t.Element()
	if !isArray {
		return starlark.String(types.AppendText(nil, t, v, nil)), nil
	}
	var items []starlark.Value
	for each := range types.EachElement(v) {
		item, err := m.fromSQL(element, each)
		if m.allocate(itemBytes); err != nil || m.err != nil {
			m.fail(err)
			return nil, m.err
		}
		items = append(items, item)
	}
	return starlark.NewList(items), nil
}

// toSQL converts a value that has been weighed. A string is read as the text of any type but jsonb and bytea.
func toSQL(t types.Type, value starlark.Value) (column.Value, error) {
	if value == starlark.None {
		return column.Value{}, nil
	} else if t == types.JSONB {
		text, err := encodeJSON.CallInternal(nil, starlark.Tuple{value}, nil)
		if err != nil {
			return column.Value{}, err
		}
		return types.Parse(t, textOf(text), nil)
	}
	switch v := value.(type) {
	case starlark.String:
		if t == types.Bytea {
			return column.StringValue(string(v)), nil
		}
		return types.Parse(t, string(v), nil)
	case starlark.Bytes:
		if t == types.Bytea {
			return column.StringValue(string(v)), nil
		}
	case starlark.Bool:
		if t == types.Bool {
			return column.BoolValue(bool(v)), nil
		}
	case starlark.Int:
		if i, small := v.Int64(); small && (t == types.Int8 || t == types.Int4 && i == int64(int32(i))) {
			return column.IntValue(i), nil
		} else if t.Category() == 'N' && t != types.Float8 {
			return types.Parse(t, v.String(), nil)
		}
		return fromFloat(t, value, float64(v.Float()))
	case starlark.Float:
		return fromFloat(t, value, float64(v))
	case starlark.Iterable:
		if element, ok := t.Element(); ok && value.Type() != "dict" {
			return toArray(element, v)
		}
	}
	return column.Value{}, mismatch(t, value)
}

func mismatch(t types.Type, value starlark.Value) error {
	return types.Errorf(types.DatatypeMismatch, "it returned a value of type %s where %s is declared", value.Type(), t)
}

func fromFloat(t types.Type, value starlark.Value, f float64) (column.Value, error) {
	switch {
	case t == types.Float8:
		return column.FloatValue(f), nil
	case udf.IsTimed(t):
		return udf.FromMicros(t, f*microsPerSecond)
	case t == types.Float4 || t == types.Numeric || t.IsInteger() && f == math.Trunc(f):
		return types.Parse(t, strconv.FormatFloat(f, 'f', -1, 64), nil)
	}
	return column.Value{}, mismatch(t, value)
}

func toArray(element types.Type, items starlark.Iterable) (column.Value, error) {
	var elements []column.Value
	for item := range starlark.Elements(items) {
		v, err := toSQL(element, item)
		if err != nil {
			return v, err
		}
		elements = append(elements, v)
	}
	return types.Array(elements), nil
}

// toRow converts a tuple, a list or a dictionary by the columns' names. A lone column's value may stand for itself.
func toRow(row []column.Value, columns []types.Column, item starlark.Value) (err error) {
	_, isArray := columns[0].Type.Element()
	lone := len(columns) == 1 && (isArray || columns[0].Type == types.JSONB)
	var at func(i int) starlark.Value
	switch v := item.(type) {
	case starlark.Tuple, *starlark.List:
		at = v.(starlark.Indexable).Index
	case *starlark.Dict:
		at = func(i int) starlark.Value {
			found, _, _ := v.Get(starlark.String(columns[i].Name))
			return found
		}
		for i := 0; i < len(columns) && !lone; i++ {
			if _, found, _ := v.Get(starlark.String(columns[i].Name)); !found {
				return types.Errorf(types.DatatypeMismatch, "a row lacks the column %q", columns[i].Name)
			}
		}
	}
	if len(columns) == 1 && (lone || at == nil) {
		row[0], err = toSQL(columns[0].Type, item)
		return err
	} else if at == nil || starlark.Len(item) != len(columns) {
		return types.Errorf(types.DatatypeMismatch, "each row must be a tuple, list or dict of %d values", len(columns))
	}
	for i := 0; i < len(columns) && err == nil; i++ {
		row[i], err = toSQL(columns[i].Type, at(i))
	}
	return err
}
