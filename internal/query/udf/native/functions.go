package native

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/udf"
)

// callable is a func with one result, and perhaps an error.
type callable struct {
	fn       reflect.Value
	params   []reflect.Type
	result   reflect.Type
	declared sql.Function
}

func newCallable(name string, fn any) (*callable, error) {
	c := &callable{fn: reflect.ValueOf(fn), declared: sql.Function{Name: name}}
	if c.fn.Kind() != reflect.Func || c.fn.IsNil() {
		return nil, fmt.Errorf("it must be a func that is not nil, but is a %T", fn)
	}
	t := c.fn.Type()
	if t.IsVariadic() || t.NumOut() != 1 && (t.NumOut() != 2 || t.Out(1) != reflect.TypeFor[error]()) {
		return nil, fmt.Errorf("a %s must have a fixed number of arguments, and one result or a result and an error", t)
	}
	c.params, c.result = slices.Collect(t.Ins()), t.Out(0)
	for _, param := range c.params {
		arg, err := TypeOf(param)
		if err != nil {
			return nil, err
		}
		c.declared.Args = append(c.declared.Args, types.Column{Type: arg})
	}
	return c, nil
}

// call returns an invalid result, without calling, for a null that the func cannot take.
func (c *callable) call(args []column.Value) (result reflect.Value, err error) {
	for i, arg := range args {
		if arg.IsNull() && !canBeNil(c.params[i]) {
			return result, nil
		}
	}
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		in[i] = reflect.New(c.params[i]).Elem()
		x := types.ToGo(c.declared.Args[i].Type, arg)
		if raw, ok := x.(json.RawMessage); ok && c.params[i].Kind() == reflect.Interface {
			err = json.Unmarshal(raw, in[i].Addr().Interface())
		} else {
			err = Assign(in[i], x)
		}
		if err != nil {
			return result, types.Errorf(types.DataException, "argument %d: %v", i+1, err)
		}
	}
	out := c.fn.Call(in)
	if len(out) == 2 && !out[1].IsNil() {
		return result, types.Errorf(udf.Raised, "%v", out[1].Interface())
	}
	return out[0], nil
}

func (c *callable) failure(err error) column.Value {
	return udf.Fail(types.AsError(err).Code, c.declared.Name, err)
}

// encodeResult is Encode, except that a string in an interface is a JSON string rather than a document.
func encodeResult(t types.Type, x reflect.Value) (column.Value, error) {
	if x.Kind() == reflect.Interface && x.Elem().Kind() == reflect.String {
		quoted, _ := json.Marshal(x.Elem().String()) // Any string can be.
		return types.FromGo(t, quoted)
	}
	return Encode(t, x)
}

// scalar makes a function of the func. One that gives a state leaves it as it is for a null, and never makes it null.
func (c *callable) scalar(source string, givesState bool) (_ *sql.Function, err error) {
	if c.declared.Result, err = TypeOf(c.result); err != nil {
		return nil, err
	}
	return udf.Scalar(c.declared, source, func(args []column.Value) (v column.Value) {
		result, err := c.call(args)
		switch {
		case err != nil:
		case result.IsValid() && givesState:
			v, err = Encode(c.declared.Result, notNil(result))
		case result.IsValid():
			v, err = encodeResult(c.declared.Result, result)
		case givesState:
			v = args[0].Clone()
		}
		if err != nil {
			return c.failure(err)
		}
		return v
	}), nil
}

func notNil(v reflect.Value) reflect.Value {
	switch {
	case v.Kind() == reflect.Map && v.IsNil():
		return reflect.MakeMap(v.Type())
	case v.Kind() == reflect.Slice && v.IsNil():
		return reflect.MakeSlice(v.Type(), 0, 0)
	}
	return v
}

// Scalar makes a scalar function of a func. The source stands for its code.
func Scalar(name, source string, fn any) (*sql.Function, error) {
	c, err := newCallable(name, fn)
	if err != nil {
		return nil, err
	}
	return c.scalar(source, false)
}

// Table makes a table function of a func that returns a slice or an iter.Seq.
func Table(name, source string, fn any) (*sql.Function, error) {
	c, err := newCallable(name, fn)
	if err != nil {
		return nil, err
	}
	var item reflect.Type
	if c.result.Kind() == reflect.Slice {
		item = c.result.Elem()
	} else if c.result.Kind() == reflect.Func && c.result.CanSeq() {
		item = c.result.In(0).In(0)
	} else {
		return nil, fmt.Errorf("it must return a slice or an iter.Seq, not a %s", c.result)
	}
	fields := []Field{{StructField: reflect.StructField{Type: item}}}
	if isRow(item) {
		if fields = Fields(item); fields == nil {
			return nil, fmt.Errorf("%s has no exported fields", item)
		}
	}
	for _, field := range fields {
		t, err := TypeOf(field.Type)
		if err != nil {
			return nil, err
		}
		c.declared.Columns = append(c.declared.Columns, types.Column{Name: field.Column, Type: t})
	}
	return udf.Table(c.declared, source, func(args []column.Value, emit func([]column.Value) error) error {
		result, err := c.call(args)
		if err == nil && result.IsValid() && !result.IsNil() {
			err = c.emitAll(result, fields, emit)
		}
		if err != nil {
			return c.failure(err).Err()
		}
		return nil
	}), nil
}

func (c *callable) emitAll(items reflect.Value, fields []Field, emit func([]column.Value) error) (err error) {
	row := make([]column.Value, len(fields))
	send := func(item reflect.Value) bool {
		for i := 0; i < len(fields) && err == nil; i++ {
			value := item
			if fields[i].Index != nil {
				value = item.FieldByIndex(fields[i].Index)
			}
			row[i], err = encodeResult(c.declared.Columns[i].Type, value)
		}
		if err == nil {
			err = emit(row)
		}
		return err == nil
	}
	if items.Kind() == reflect.Func {
		items.Seq()(send)
	} else {
		items.Seq2()(func(_, item reflect.Value) bool { return send(item) })
	}
	return err
}

// Aggregate makes an aggregate of funcs, of which the last two may be nil. Merge is a func(S, S) S.
func Aggregate(name, source string, add, merge, retract, result any) (_ *sql.Function, err error) {
	state := reflect.TypeOf(merge).Out(0)
	if state.Kind() == reflect.Pointer {
		return nil, errors.New("its state must not be a pointer")
	} else if err := checkStorable(state, map[reflect.Type]bool{}); err != nil {
		return nil, err
	}
	part := func(role string, fn any, fits func(*callable) bool, shape string) (p *udf.Part) {
		if err != nil {
			return nil
		}
		var c *callable
		var f *sql.Function
		if c, err = newCallable(name, fn); err == nil && (len(c.params) == 0 || c.params[0] != state || !fits(c)) {
			err = fmt.Errorf("it must be a "+shape, state)
		}
		if err == nil {
			f, err = c.scalar(source+" "+role, role != "Result")
		}
		if err == nil {
			p, err = udf.PartOf(f, sql.Scope{})
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", role, err)
		}
		return p
	}
	givesState := func(c *callable) bool { return c.result == state }
	fold := udf.Fold{Step: part("Add", add, givesState, "func(%s, ...) %[1]s"), Combine: part("Merge", merge, givesState, "func(%s, %[1]s) %[1]s")}
	if retract != nil {
		fold.Inverse = part("Retract", retract, func(c *callable) bool {
			return givesState(c) && slices.Equal(c.params, slices.Collect(reflect.TypeOf(add).Ins()))
		}, "func of %s with the arguments and the result of Add")
	}
	if result != nil {
		fold.Final = part("Result", result, func(c *callable) bool { return len(c.params) == 1 }, "func(%s) R")
	}
	if err != nil {
		return nil, err
	} else if fold.Initial, err = Encode(fold.Step.Result, notNil(reflect.Zero(state))); err != nil {
		return nil, err
	}
	f := sql.Function{Name: name, Args: fold.Step.Args[1:], Result: fold.Step.Result}
	if fold.Final != nil {
		f.Result = fold.Final.Result
	}
	return udf.Aggregate(f, fold), nil
}

// checkStorable refuses a state of which JSON would lose a part.
func checkStorable(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || t.Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkStorable(t.Elem(), seen)
	case reflect.Interface:
		return fmt.Errorf("its state holds an %s, whose type would not be stored", t)
	case reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() {
				return fmt.Errorf("the field %s of its state must be exported, to be stored", field.Name)
			} else if err := checkStorable(field.Type, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
