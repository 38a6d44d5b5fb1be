package types

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

// AppendText appends v as PostgreSQL's output function does. Null is empty, and a nil zone is UTC.
func AppendText(dst []byte, t Type, v column.Value, zone *time.Location) []byte {
	if v.IsNull() {
		return dst
	}
	switch t.OID {
	case Text.OID, Varchar.OID, JSONB.OID:
	case Int2.OID, Int4.OID, Int8.OID, OID.OID, RegClass.OID, RegProc.OID, RegNamespace.OID:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Float4.OID:
		return appendFloat(dst, v.Float(), 32)
	case Float8.OID:
		return appendFloat(dst, v.Float(), 64)
	case Numeric.OID:
		return NumericOf(v).AppendText(dst)
	case Bool.OID:
		return append(dst, "ft"[v.Word()&1])
	case Date.OID:
		return calendar.AppendDate(dst, v.Int())
	case Time.OID:
		return calendar.AppendTime(dst, v.Int())
	case Timestamp.OID:
		return calendar.AppendTimestamp(dst, v.Int(), nil, false)
	case TimestampTZ.OID:
		return calendar.AppendTimestamp(dst, v.Int(), cmp.Or(zone, time.UTC), false)
	case Interval.OID:
		return IntervalOf(v).AppendText(dst)
	case Bytea.OID:
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.Text()))
	case UUID.OID:
		for i, b := range []byte(v.Text()) {
			if i >= 4 && i <= 10 && i%2 == 0 {
				dst = append(dst, '-')
			}
			dst = hex.AppendEncode(dst, []byte{b})
		}
		return dst
	case Char.OID:
		if text := v.Text(); text != "" && text[0] >= 0x80 {
			return fmt.Appendf(dst, `\%03o`, text[0])
		}
	case RegType.OID:
		if named, ok := ByOID(uint32(v.Int())); ok {
			return append(dst, named.String()...)
		} else if v.Int() == 0 {
			return append(dst, '-')
		}
		return strconv.AppendInt(dst, v.Int(), 10)
	default:
		if element, ok := t.Element(); ok {
			return appendArray(dst, element, v, zone)
		}
	}
	return append(dst, v.Text()...)
}

func appendFloat(dst []byte, f float64, bitSize int) []byte {
	plainBelow, exactBelow := 1e15, 0x1p53
	plainFrom := 1e-4
	if bitSize == 32 {
		plainFrom, plainBelow, exactBelow = float64(float32(plainFrom)), 1e6, 0x1p24
	}
	switch size := math.Abs(f); {
	case f != f:
		return append(dst, "NaN"...)
	case f > math.MaxFloat64:
		return append(dst, "Infinity"...)
	case f < -math.MaxFloat64:
		return append(dst, "-Infinity"...)
	case size == 0 || size >= plainFrom && size < plainBelow:
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	case size >= exactBelow && size < 1e41:
		return appendLargeFloat(dst, f, bitSize)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
}

// appendLargeFloat avoids a decimal that is exactly halfway to the next float, as PostgreSQL does
// and strconv does not. Only whole numbers of a moderate size have a short one.
func appendLargeFloat(dst []byte, f float64, bitSize int) []byte {
	bits := uint(53)
	if bitSize == 32 {
		bits = 24
	}
	for places := 0; ; places++ {
		out := strconv.AppendFloat(dst, f, 'e', places, bitSize)
		text := column.View(out[len(dst):])
		if back, _ := strconv.ParseFloat(text, bitSize); back != f {
			continue
		}
		if exact, _, _ := big.ParseFloat(text, 10, 256, big.ToNearestEven); exact.MinPrec() != bits+1 {
			return out
		}
	}
}

// AppendJSON appends v as to_jsonb gives it. Null is JSON's null.
func AppendJSON(dst []byte, t Type, v column.Value, zone *time.Location) []byte {
	if v.IsNull() {
		return append(dst, "null"...)
	}
	var buffer [48]byte
	switch t.OID {
	case Bool.OID:
		return strconv.AppendBool(dst, v.IsTrue())
	case Int2.OID, Int4.OID, Int8.OID, JSONB.OID:
		return AppendText(dst, t, v, zone)
	case Text.OID, Varchar.OID:
		return jsonb.AppendString(dst, v.Text())
	case Float4.OID, Float8.OID:
		if n, _ := numeric.Parse(column.View(appendFloat(buffer[:0], v.Float(), 8*int(t.Size())))); n.IsFinite() {
			return n.AppendText(dst)
		}
	case Numeric.OID:
		if n := NumericOf(v); n.IsFinite() {
			return n.AppendText(dst)
		}
	case Timestamp.OID:
		return append(calendar.AppendTimestamp(append(dst, '"'), v.Int(), nil, true), '"')
	case TimestampTZ.OID:
		return append(calendar.AppendTimestamp(append(dst, '"'), v.Int(), cmp.Or(zone, time.UTC), true), '"')
	}
	element, ok := t.Element()
	if !ok {
		start := len(dst)
		dst = AppendText(dst, t, v, zone)
		end := len(dst)
		dst = jsonb.AppendString(dst, column.View(dst[start:]))
		return append(dst[:start], dst[end:]...)
	}
	dst = append(dst, '[')
	first := len(dst)
	for each := range EachElement(v) {
		if len(dst) > first {
			dst = append(dst, ", "...)
		}
		dst = AppendJSON(dst, element, each, zone)
	}
	return append(dst, ']')
}
