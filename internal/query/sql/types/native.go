package types

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

// ToGo returns v as nil, a bool, int64, float64, []byte, time.Time in UTC, time.Duration,
// json.RawMessage or []any. All else is its text: numerics, infinite dates, and intervals that
// have months or exceed a Duration. The result has its own memory.
func ToGo(t Type, v column.Value) any {
	if v.IsNull() {
		return nil
	}
	switch t.Base() {
	case Bool:
		return v.IsTrue()
	case Int2, Int4, Int8, OID, RegClass, RegProc, RegNamespace:
		return v.Int()
	case Float4, Float8:
		return v.Float()
	case Bytea:
		return []byte(v.Text())
	case JSONB:
		return json.RawMessage(v.Text())
	case Time:
		return time.Duration(v.Int()) * time.Microsecond
	case Date:
		if !calendar.IsInfinite(v.Int()) {
			return time.Unix(v.Int()*(calendar.Day/calendar.Second), 0).UTC()
		}
	case Timestamp, TimestampTZ:
		if !calendar.IsInfinite(v.Int()) {
			return time.UnixMicro(v.Int()).UTC()
		}
	case Interval:
		i := IntervalOf(v)
		if micros, ok := i.Fixed(); ok && i.Months == 0 && micros <= math.MaxInt64/1000 && micros >= math.MinInt64/1000 {
			return time.Duration(micros) * time.Microsecond
		}
	}
	if element, ok := t.Element(); ok {
		list := []any{}
		for each := range EachElement(v) {
			list = append(list, ToGo(element, each))
		}
		return list
	}
	return string(AppendText(nil, t, v, nil))
}

// FromGo is the inverse of ToGo. It also takes any size of number, pointers and slices, a string
// as the text of any type, and for jsonb whatever encoding/json does. A time.Time gives a date or
// timestamp what its own clock shows.
func FromGo(t Type, x any) (column.Value, error) {
	switch x := x.(type) {
	case nil:
		return column.Value{}, nil
	case string:
		return Parse(t, x, nil)
	case json.RawMessage:
		return FromGo(t, []byte(x))
	case []byte:
		if x == nil {
			return column.Value{}, nil
		} else if t.OID == Bytea.OID || t.OID == UUID.OID && len(x) == int(UUID.Size()) {
			return ParseBinary(t, x)
		}
		return Parse(t, string(x), nil)
	case int64:
		if t == Int8 {
			return column.IntValue(x), nil
		}
	case float64:
		if t == Float8 {
			return column.FloatValue(x), nil
		}
	case time.Time:
		if t.Category() == 'D' {
			v, err := fromTime(t, x)
			return fitted(t, v, err)
		}
		return Parse(t, quotedFor(t, x.Format(time.RFC3339Nano)), nil)
	case time.Duration:
		return Parse(t, quotedFor(t, string(calendar.Interval{Micros: x.Microseconds()}.AppendText(nil))), nil)
	}
	return fromReflected(t, reflect.ValueOf(x))
}

func quotedFor(t Type, text string) string {
	if t.OID == JSONB.OID {
		return strconv.Quote(text)
	}
	return text
}

func fromTime(t Type, x time.Time) (column.Value, error) {
	seconds := x.Unix()
	if _, offset := x.Zone(); t.OID != TimestampTZ.OID {
		seconds += int64(offset)
	}
	date, seconds := calendar.FloorDiv(seconds, calendar.Day/calendar.Second)
	clock := seconds*calendar.Second + int64(x.Nanosecond()/1000)
	switch t.Base() {
	case Date:
		return intResult(calendar.CheckDate(date))
	case Time:
		return column.IntValue(clock), nil
	}
	return intResult(calendar.Join(date, clock))
}

func fromReflected(t Type, x reflect.Value) (column.Value, error) {
	element, isArray := t.Element()
	switch kind := x.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && x.IsNil():
		return column.Value{}, nil
	case kind == reflect.Pointer:
		return FromGo(t, x.Elem().Interface())
	case t.OID == JSONB.OID:
		text, err := json.Marshal(x.Interface())
		if err != nil {
			return column.Value{}, Errorf(InvalidParameterValue, "cannot convert %s to jsonb: %v", x.Type(), err)
		}
		return Parse(t, string(text), nil)
	case kind == reflect.String:
		return Parse(t, x.String(), nil)
	case kind == reflect.Bool:
		return Parse(t, strconv.FormatBool(x.Bool()), nil)
	case x.CanInt():
		return Parse(t, strconv.FormatInt(x.Int(), 10), nil)
	case x.CanUint():
		return Parse(t, strconv.FormatUint(x.Uint(), 10), nil)
	case x.CanFloat():
		return Parse(t, strings.TrimPrefix(strconv.FormatFloat(x.Float(), 'f', -1, x.Type().Bits()), "+"), nil)
	case t.OID == UUID.OID && kind == reflect.Array && x.Type().Elem().Kind() == reflect.Uint8:
		return Parse(t, fmt.Sprintf("%x", x.Convert(reflect.ArrayOf(x.Len(), x.Type().Elem())).Interface()), nil)
	case isArray && (kind == reflect.Slice || kind == reflect.Array):
		elements := make([]column.Value, x.Len())
		for i := range elements {
			var err error
			if elements[i], err = FromGo(element, x.Index(i).Interface()); err != nil {
				return column.Value{}, err
			}
		}
		return Array(elements), nil
	}
	return column.Value{}, Errorf(DatatypeMismatch, "cannot convert a Go %s to type %s", x.Type(), t)
}
