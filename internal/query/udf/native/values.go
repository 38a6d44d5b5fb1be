// Package native converts between Go's types and SQL's, and makes Go funcs into users' functions.
//
// Invariant: a value that does not fit is an error, never cut short. Only a numeric or a float may be rounded, to a float.
package native

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	rawType      = reflect.TypeFor[json.RawMessage]()

	typeOfKind = map[reflect.Kind]types.Type{
		reflect.Bool: types.Bool, reflect.String: types.Text, reflect.Float32: types.Float4, reflect.Float64: types.Float8,
		reflect.Int8: types.Int2, reflect.Int16: types.Int2, reflect.Int32: types.Int4, reflect.Int64: types.Int8, reflect.Int: types.Int8,
		reflect.Uint8: types.Int2, reflect.Uint16: types.Int4, reflect.Uint32: types.Int8, reflect.Uint64: types.Numeric, reflect.Uint: types.Numeric,
		reflect.Struct: types.JSONB, reflect.Map: types.JSONB, reflect.Interface: types.JSONB,
	}
)

// TypeOf returns the SQL type of a Go type.
func TypeOf(t reflect.Type) (types.Type, error) {
	switch kind := t.Kind(); {
	case t == timeType:
		return types.TimestampTZ, nil
	case t == durationType:
		return types.Interval, nil
	case t == rawType:
		return types.JSONB, nil
	case kind == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		return TypeOf(t.Elem())
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return types.Bytea, nil
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Slice && t.Elem().Elem().Kind() != reflect.Uint8:
		return types.JSONB, nil // An array has one dimension.
	case kind == reflect.Slice:
		element, err := TypeOf(t.Elem())
		if err != nil {
			return element, err
		}
		return types.ArrayOf(element)
	case typeOfKind[kind] != types.Type{}:
		return typeOfKind[kind], nil
	}
	return types.Unknown, types.Errorf(types.DatatypeMismatch, "SQL has no type for a Go %s", t)
}

// Encode converts a Go value to a type.
func Encode(t types.Type, x reflect.Value) (column.Value, error) {
	// These spare the commonest values an allocation, and a trip through their text.
	switch kind := x.Kind(); {
	case x.CanInt() && x.Type() != durationType && (t == types.Int8 || t == types.Int4 && x.Int() == int64(int32(x.Int()))):
		return column.IntValue(x.Int()), nil
	case kind == reflect.Float64 && t == types.Float8:
		return column.FloatValue(x.Float()), nil
	case kind == reflect.String && t.IsText():
		return types.Parse(t, x.String(), nil)
	case kind == reflect.Interface && !x.IsNil():
		return Encode(t, x.Elem())
	}
	return types.FromGo(t, x.Interface())
}

// Param types an argument as SQL would type it in a literal: a string suits any type, and an int is as narrow as it can be.
func Param(x any) (p sql.Param, err error) {
	v := reflect.ValueOf(x)
	if v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	switch {
	case !v.IsValid():
		return sql.Param{Type: types.Unknown}, nil
	case v.Kind() == reflect.String:
		return sql.Param{Type: types.Unknown, Value: column.StringValue(v.String())}, types.CheckText(v.String())
	case v.Kind() == reflect.Int && v.Int() == int64(int32(v.Int())):
		p.Type = types.Int4
	default:
		if p.Type, err = TypeOf(v.Type()); err != nil {
			return p, err
		}
	}
	p.Value, err = Encode(p.Type, v)
	return p, err
}

// Literal spells a Param.
func Literal(x any) (string, error) {
	p, err := Param(x)
	if err != nil {
		return "", err
	}
	text, cast := p.Value.Text(), ""
	if p.Type != types.Unknown {
		text, cast = string(types.AppendText(nil, p.Type, p.Value, nil)), "::"+p.Type.String()
	}
	if p.Value.IsNull() {
		return "NULL" + cast, nil
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'" + cast, nil
}

func canBeNil(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, t.Kind())
}

// Assign stores a result of types.ToGo.
func Assign(dst reflect.Value, x any) error {
	from, to := reflect.ValueOf(x), dst.Type()
	switch {
	case x == nil && canBeNil(to):
		dst.SetZero()
		return nil
	case x == nil:
		return fmt.Errorf("a %s cannot be null", to)
	case from.Type().AssignableTo(to):
		dst.Set(from)
		return nil
	case to.Kind() == reflect.Pointer:
		dst.Set(reflect.New(to.Elem()))
		return Assign(dst.Elem(), x)
	}
	switch x := x.(type) {
	case json.RawMessage:
		dst.SetZero()
		return json.Unmarshal(x, dst.Addr().Interface())
	case []any:
		if to.Kind() != reflect.Slice {
			break
		}
		dst.Set(reflect.MakeSlice(to, len(x), len(x)))
		for i, element := range x {
			if err := Assign(dst.Index(i), element); err != nil {
				return err
			}
		}
		return nil
	case int64:
		if dst.CanInt() && to != durationType && !dst.OverflowInt(x) {
			dst.SetInt(x)
			return nil
		} else if assignNumber(dst, strconv.FormatInt(x, 10)) {
			return nil
		}
	case float64:
		if assignNumber(dst, strconv.FormatFloat(x, 'f', -1, 64)) {
			return nil
		}
	case string, bool, []byte:
		if from.Kind() == to.Kind() && from.CanConvert(to) {
			dst.Set(from.Convert(to))
			return nil
		} else if from.Kind() == reflect.String && assignNumber(dst, from.String()) {
			return nil
		}
	}
	return fmt.Errorf("%.60s does not fit a %s", fmt.Sprint(x), to)
}

func assignNumber(dst reflect.Value, text string) bool {
	whole, fraction, _ := strings.Cut(text, ".")
	switch {
	case dst.CanFloat():
		f, err := strconv.ParseFloat(text, dst.Type().Bits())
		dst.SetFloat(f)
		return err == nil
	case strings.Trim(fraction, "0") != "" || dst.Type() == durationType:
	case dst.CanInt():
		i, err := strconv.ParseInt(whole, 10, dst.Type().Bits())
		dst.SetInt(i)
		return err == nil
	case dst.CanUint():
		u, err := strconv.ParseUint(whole, 10, dst.Type().Bits())
		dst.SetUint(u)
		return err == nil
	}
	return false
}

// Field is a field of a struct that is a column.
type Field struct {
	reflect.StructField
	Column string
}

func isRow(t reflect.Type) bool { return t.Kind() == reflect.Struct && t != timeType }

// Fields returns the exported fields of a struct, and of the structs that it embeds by value.
func Fields(t reflect.Type) (fields []Field) {
	for field := range t.Fields() {
		switch tag := field.Tag.Get("weir"); {
		case tag == "" && field.Anonymous && isRow(field.Type):
			for _, inner := range Fields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields = append(fields, inner)
			}
		case tag == "-" || !field.IsExported():
		case tag == "":
			fields = append(fields, Field{field, snakeCase(field.Name)})
		default:
			fields = append(fields, Field{field, tag})
		}
	}
	return fields
}

// snakeCase makes seller_id of SellerID, and http_status of HTTPStatus.
func snakeCase(name string) string {
	var out []rune
	letters := []rune(name)
	for i, r := range letters {
		if i > 0 && unicode.IsUpper(r) && letters[i-1] != '_' && (!unicode.IsUpper(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			out = append(out, '_')
		}
		out = append(out, unicode.ToLower(r))
	}
	return string(out)
}

// Scanner returns what stores a row in a struct that has a field for each column, or else a lone column's value.
func Scanner(t reflect.Type, columns []string) (func(dst reflect.Value, row []any) error, error) {
	places := make([][]int, len(columns))
	if isRow(t) {
		fields := Fields(t)
		for i, name := range columns {
			at := slices.IndexFunc(fields, func(f Field) bool { return f.Column == name })
			if at < 0 {
				return nil, fmt.Errorf("%s has no field for the column %q", t, name)
			} else if slices.Index(columns, name) < i {
				return nil, fmt.Errorf("two columns are named %q", name)
			}
			places[i] = fields[at].Index
		}
	} else if len(columns) != 1 {
		return nil, fmt.Errorf("%d columns need a struct, not a %s", len(columns), t)
	}
	return func(dst reflect.Value, row []any) error {
		for i, place := range places {
			to := dst
			if place != nil {
				to = dst.FieldByIndex(place)
			}
			if err := Assign(to, row[i]); err != nil {
				return fmt.Errorf("column %s: %w", columns[i], err)
			}
		}
		return nil
	}, nil
}
