package types

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
	"github.com/weirdb/weir/internal/testenv/pgtest"
)

// ascending lists values of each type as they are printed, with bars between them.
var ascending = map[Type]string{
	Bool: "f|t", Int2: "-32768|0|7", Int4: "-2147483648|-1|2147483647", Int8: "-9223372036854775808|0|9223372036854775807", OID: "0|4294967295",
	Float4: "-Infinity|-1.5|0|1e-40|0.1|1e+06|NaN", Float8: "-1e+308|-0|5e-324|0.0001|123456789012345|1e+15|9.999999999999999e+22|Infinity",
	Numeric: "-Infinity|-" + strings.Repeat("9", 70) + "|-10000|-1.01|-1|-0.0001|0|0.00|0." + strings.Repeat("0", 60) + "1|0.5|1|1.0|1.001|12345.678900|1" + strings.Repeat("0", 60) + "|Infinity|NaN",
	Text:    `|"|NULL|a b|é`, Varchar: "a|b", Bpchar: "a  |b", Name: "a", Char: "a", Bytea: `\x|\x00|\x0001|\xff`, UUID: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
	Date: "-infinity|0044-03-15 BC|1969-12-31|2024-02-29|infinity", Time: "00:00:00|12:34:56.789",
	Timestamp: "-infinity|1969-12-31 23:59:59.999999|2024-01-31 12:00:00|infinity", TimestampTZ: "1900-01-01 00:00:00+00|2024-01-31 12:00:00.5+00",
	Interval: "-1 years|-1 days +02:00:00|00:00:00|00:00:00.000001|1 day|25:00:00|1 mon|31 days|1 year 2 mons 3 days 04:05:06",
	JSONB:    `"a"|[1, null]|{"a": 1.50, "bb": {}}`,
}

func mustParse(t *testing.T, as Type, text string) column.Value {
	v, err := Parse(as, text, nil)
	if err != nil {
		t.Fatalf("%s %q: %v", as, text, err)
	}
	return v
}

// eachValue also visits an empty array, and one of all the values and a null.
func eachValue(t *testing.T, visit func(as Type, v column.Value, text string)) {
	for as, list := range ascending {
		values := []column.Value{{}}
		for text := range strings.SplitSeq(list, "|") {
			values = append(values, mustParse(t, as, text))
			visit(as, values[len(values)-1], text)
		}
		array, _ := ArrayOf(as)
		visit(array, Array(nil), "{}")
		visit(array, Array(values), string(AppendText(nil, array, Array(values), nil)))
	}
}

func same(a, b column.Value) bool {
	return bytes.Equal(column.AppendKey(nil, a), column.AppendKey(nil, b))
}

func TestEachFormReadsBack(t *testing.T) {
	eachValue(t, func(as Type, v column.Value, text string) {
		if got := string(AppendText(nil, as, v, nil)); got != text || !same(mustParse(t, as, got), v) {
			t.Errorf("%s %q is printed as %q", as, text, got)
		}
		if got, err := ParseBinary(as, AppendBinary(nil, as, v)); err != nil || !same(got, v) {
			t.Errorf("%s %q is %v from binary: %v", as, text, got, err)
		}
		if got, err := FromGo(as, ToGo(as, v)); err != nil || !same(got, v) && !strings.Contains(text, "day") {
			t.Errorf("%s %q is %v from %#v: %v", as, text, got, ToGo(as, v), err)
		}
		if doc := string(AppendJSON(nil, as, v, nil)); mustParse(t, JSONB, doc).Text() != doc {
			t.Errorf("%s %q is %s, which is not as jsonb is printed", as, text, doc)
		}
	})
}

func TestKeysAreInOrder(t *testing.T) {
	for as, list := range ascending {
		if !slices.IsSortedFunc(strings.Split(list, "|"), func(a, b string) int {
			return bytes.Compare(column.AppendKey(nil, mustParse(t, as, a)), column.AppendKey(nil, mustParse(t, as, b)))
		}) {
			t.Errorf("%s is out of order", as)
		}
	}
}

func TestNumericsEncodeInOrderAndDivideAlike(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	draw := func() numeric.Number {
		n, _ := numeric.Parse(fmt.Sprintf("%de%d", int64(r.Uint64())>>r.IntN(64), []int{0, -r.IntN(20), r.IntN(140) - 70}[r.IntN(3)]))
		return n
	}
	for range 30_000 {
		a, b := draw(), draw()
		x, y := NumericValue(a).Text(), NumericValue(b).Text()
		if strings.Compare(x[:len(x)-numeric.ScaleBytes], y[:len(y)-numeric.ScaleBytes]) != numeric.Compare(a, b) || numeric.Decode(x).String() != a.String() {
			t.Fatalf("%s is %x, and %s is %x", a, x, b, y)
		}
		want, wantErr := a.Div(b)
		if got, err := numeric.AppendQuotient(nil, a, b); (err == nil) != (wantErr == nil) || !bytes.Equal(got, want.Append(nil)) {
			t.Fatalf("%s / %s is %s, want %s", a, b, numeric.Decode(string(got)), want)
		}
	}
}

func TestBinaryFormsSuitPgx(t *testing.T) {
	codecs := pgtype.NewMap()
	eachValue(t, func(as Type, v column.Value, text string) {
		known, ok := codecs.TypeForOID(as.OID)
		if !ok || strings.Contains(as.Name(), "jsonb") || strings.Contains(as.Name(), "numeric") {
			return // pgx keeps neither one's digits as they are.
		}
		decoded, err := known.Codec.DecodeValue(codecs, as.OID, pgtype.BinaryFormatCode, append([]byte{}, AppendBinary(nil, as, v)...))
		if err != nil {
			t.Fatalf("%s %q: %v", as, text, err)
		}
		if encoded, err := codecs.Encode(as.OID, pgtype.BinaryFormatCode, decoded, []byte{}); err == nil {
			if got, err := ParseBinary(as, encoded); err != nil || !same(got, v) {
				t.Errorf("%s %q came back as %v: %v", as, text, got, err)
			}
		} else if !strings.Contains(text, "infinity") {
			t.Errorf("%s %q: %v", as, text, err)
		}
	})
}

func TestBinaryFormsArePostgreSQLs(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), pgtest.Start(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	eachValue(t, func(as Type, v column.Value, text string) {
		ours := append([]byte{}, AppendBinary(nil, as, v)...)
		result := conn.ExecParams(t.Context(), "SELECT $1, $2", [][]byte{ours, []byte(text)}, []uint32{as.OID, as.OID}, []int16{1, 0}, []int16{0, 1}).Read()
		if result.Err != nil || string(result.Rows[0][0]) != text {
			t.Fatalf("%s %q was read as %q: %v", as, text, result.Rows, result.Err)
		}
		if got, err := ParseBinary(as, result.Rows[0][1]); err != nil || !same(got, v) {
			t.Errorf("%s %q was sent as %v: %v", as, text, got, err)
		}
	})
}

func TestGoValues(t *testing.T) {
	moment, texts := time.Date(2024, 1, 31, 23, 0, 0, 0, time.FixedZone("", -2*3600)), Type{1009, -1}
	for _, c := range []struct {
		as       Type
		in, want any
	}{
		{Int2, uint8(7), int64(7)}, {Int8, new(5), int64(5)}, {Int4, 2.0, int64(2)}, {Numeric, 0.25, "0.25"}, {Text, (*string)(nil), nil},
		{TimestampTZ, moment, moment.UTC()}, {Date, moment, time.Date(2024, 1, 31, 0, 0, 0, 0, time.UTC)},
		{Interval, 90 * time.Second, 90 * time.Second}, {Interval, "1 month", "1 mon"}, {texts, []string{"a"}, []any{"a"}},
		{JSONB, map[string]int{"a": 1}, json.RawMessage(`{"a": 1}`)}, {UUID, [16]byte{15: 1}, "00000000-0000-0000-0000-000000000001"},
	} {
		if v, err := FromGo(c.as, c.in); err != nil || !reflect.DeepEqual(ToGo(c.as, v), c.want) {
			t.Errorf("%v as %s is %#v, want %#v: %v", c.in, c.as, ToGo(c.as, v), c.want, err)
		}
	}
	for _, bad := range []any{70000, 1.5, struct{}{}} {
		if _, err := FromGo(Int2, bad); err == nil {
			t.Errorf("%v was taken for a smallint", bad)
		}
	}
}

// FuzzParse requires an SQLSTATE, or else a value that can be printed and sent, and read again.
func FuzzParse(f *testing.F) {
	all := All()
	for i, as := range all {
		for text := range strings.SplitSeq(ascending[as], "|") {
			f.Add(uint8(i), []byte(text))
			if v, err := Parse(as, text, nil); err == nil {
				f.Add(uint8(i), AppendBinary(nil, as, v))
				f.Add(uint8(i+1), fmt.Appendf(nil, `{%q, NULL}`, text))
			}
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		as := all[int(choice)%len(all)]
		check := func(v column.Value, err error) {
			if err != nil {
				if AsError(err).Code == InternalError {
					t.Fatalf("%s %q: %v", as, data, err)
				}
				return
			}
			if back, err := ParseBinary(as, AppendBinary(nil, as, v)); err != nil || !same(back, v) {
				t.Fatalf("%s %q is %v, and %v from binary: %v", as, data, v, back, err)
			}
			text := string(AppendText(nil, as, v, nil))
			if back, err := Parse(as, text, nil); (err != nil || !same(back, v)) && !strings.Contains(as.Name(), "regtype") {
				t.Fatalf("%s %q is %v, and %v from %q: %v", as, data, v, back, text, err)
			}
		}
		check(Parse(as, string(data), nil))
		check(ParseBinary(as, data))
	})
}
