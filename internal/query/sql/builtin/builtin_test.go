package builtin

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// samplesOf reads arguments such as "text::type", with bars between them. One without a type is unknown.
func samplesOf(list string) (samples []sample) {
	for _, item := range splitEdges(list) {
		text, name, typed := strings.Cut(item, "::")
		s := sample{t: types.Unknown, text: text, isNull: text == "NULL"}
		if typed {
			s.t = named(name)
		}
		samples = append(samples, s)
	}
	return samples
}

func TestCallsWithoutAServer(t *testing.T) {
	var o oracle
	for _, c := range [][3]string{
		{"/", "1::numeric|3::int4", "numeric <0.33333333333333333333>"},
		{"+", "2147483647::int4|1", "error 22003"},
		{"tumble start", "1969-12-31 23:59:55::timestamp|10s", "timestamp without time zone <1969-12-31 23:59:50>"},
		{"tumble start", "2024-01-31::date|1 week", "timestamp without time zone <2024-01-25 00:00:00>"},
		{"tumble start", "2024-01-31::timestamptz|1 month", "error 0A000"},
		{"tumble start", "2024-01-31::timestamptz|0", "error 22023"},
		{"time_bucket", "1 week|2024-01-31 12:00::timestamp", "timestamp without time zone <2024-01-29 00:00:00>"},
		{"time_bucket", "3 months|1999-11-30::date", "date <1999-10-01>"},
		{"time_bucket", "5m|2024-01-31 12:01Z::timestamptz|2 min::interval", "timestamp with time zone <2024-01-31 11:57:00+00>"},
		{"time_bucket", "1d|2024-01-31 12:00::timestamp|2020-01-01 18:00::timestamp", "timestamp without time zone <2024-01-30 18:00:00>"},
		{"time_bucket", "1d|2024-07-01 23:00Z::timestamptz|Europe/Berlin", "timestamp with time zone <2024-07-01 22:00:00+00>"},
		{"time_bucket", "10::int4|-3::int4", "integer <-10>"},
		{"array slice", "{1,2,3}::int4[]|2|9", "integer[] <{2,3}>"},
		{"subscript", `{"a": [1]}::jsonb|a`, "jsonb <[1]>"},
		{"is true", "NULL", "boolean <f>"},
		{"is false", "f::bool", "boolean <t>"},
		{"is null", "NULL::int4", "boolean <t>"},
		{"date", "2024-01-31 12:00::timestamp", "date <2024-01-31>"},
		{"repeat", "abc|2000000000", "error 54000"},
		{"^", "10::numeric|1000000000::numeric", "error 22003"},
		{"~", `aa::text|(a)\1`, "error 0A000"},
		{"~", `ab::text|a(?=b)`, "error 0A000"},
	} {
		got := o.evaluate(t, samplesOf(c[1]), func(args []Typed) (Typed, error) { return o.env.Operator(c[0], args...) })
		if strings.TrimSuffix(got, refusedEarly) != c[2] {
			t.Errorf("%s(%s) is %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestHoppingWindowsAreThoseThatHoldTheTime(t *testing.T) {
	for slide := range int64(7) {
		for size := range int64(12) {
			made, err := Env{}.Table("hop windows", []Typed{input(0, types.Timestamp),
				literal(types.IntervalValue(span{Micros: slide}), types.Interval), literal(types.IntervalValue(span{Micros: size}), types.Interval)})
			if (err != nil) != (slide == 0 || size == 0) {
				t.Fatalf("a slide of %d and a size of %d: %v", slide, size, err)
			}
			for at := int64(-15); at < 15 && err == nil; at++ {
				var got, want []value
				for start := -30 * slide; start <= at; start += slide {
					if at < start+size {
						want = append(want, integer(start), integer(start+size))
					}
				}
				for _, moment := range []value{integer(at), null} {
					err = made.Func.Rows(append([]value{moment}, literalValues(made.Args[1:])...), func(row []value) error {
						got = append(got, row...)
						return nil
					})
				}
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("at %d, a slide of %d and a size of %d give %v, want %v: %v", at, slide, size, got, want, err)
				}
			}
		}
	}
}

func TestParametersLearnTheirTypes(t *testing.T) {
	var e Env
	for want, build := range map[string]func(parameter Typed) (Typed, error){
		"bigint":            func(p Typed) (Typed, error) { return e.Operator("=", input(0, types.Int8), p) },
		"interval":          func(p Typed) (Typed, error) { return e.Operator("+", input(0, types.Timestamp), p) },
		"text":              func(p Typed) (Typed, error) { return e.Call("lower", []Typed{p}) },
		"uuid[]":            func(p Typed) (Typed, error) { return e.Quantified("=", false, input(0, types.UUID), p) },
		"date":              func(p Typed) (Typed, error) { return e.In(input(0, types.Date), []Typed{p, p}) },
		"character varying": func(p Typed) (Typed, error) { return e.Cast(p, named("varchar", 3), Assignment) },
	} {
		parameter, got := input(1, types.Unknown), ""
		parameter.Infer = func(t types.Type) { got = t.String() }
		if _, err := build(parameter); err != nil || got != want {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
	}
}

func TestComparisonsLeaveColumnsBareAndCannotFail(t *testing.T) {
	var o oracle
	for _, c := range [][2]string{{"int2", "5::int8"}, {"int8", "5.0::numeric"}, {"int4", "5::float8"}, {"varchar", "a"}, {"date", "2024-01-01::timestamp"}, {"timestamptz", "2024-01-01::date"}} {
		test, err := o.env.Operator("<=", input(0, named(c[0])), o.literals(t, samplesOf(c[1]))[0])
		if parts, ok := AsComparison(test.Expr); err != nil || !ok || parts.Op != "<=" || parts.Left.String() != "$0" || test.Expr.MayFail() {
			t.Errorf("%s <= %s is %v: %v", c[0], c[1], test.Expr, err)
		}
	}
}

func TestAKeyRestoresAnEqualValue(t *testing.T) {
	var o oracle
	r := rand.New(rand.NewPCG(1, 0))
	for _, each := range slices.Repeat(someTypes, 100) {
		arg := o.literals(t, []sample{draw(r, each)})[0]
		if restored, ok := Restore(Key(arg), each); ok && !expr.Same(Key(Typed{Expr: restored, Type: each}), Key(arg)) {
			t.Errorf("%s was restored as %s", arg.Expr, restored)
		}
	}
}

func TestAZoneWithoutAKnownNameKeepsItsOffset(t *testing.T) {
	shown, err := Env{Zone: time.FixedZone("here", -90*60)}.Cast(literal(integer(0), types.TimestampTZ), types.Text, Explicit)
	if v, _ := shown.Expr.AsLiteral(); err != nil || v.Text() != "1969-12-31 22:30:00-01:30" {
		t.Errorf("got %v: %v", v, err)
	}
}

func TestVectorFormsAgreeWithRows(t *testing.T) {
	var o oracle
	r := rand.New(rand.NewPCG(1, 0))
	check := func(name, _ string, draw func() []sample) {
		args, constant := o.literals(t, draw()), r.IntN(4)
		data := make(rows, len(args))
		for i := range args {
			if data[i] = new(column.Vector); i != constant {
				args[i] = input(i, args[i].Type)
			}
		}
		built, err := o.env.Operator(name, args...)
		if err != nil || len(built.Expr.Columns()) == 0 || built.Expr.Kernel().Vector == nil {
			return
		}
		evaluator := expr.Compile(built.Expr)
		for range 20 {
			var wants []value
			for _, v := range data {
				v.Reset()
			}
			for range 1 + r.IntN(3) {
				values := literalValues(exprsOf(o.literals(t, draw())))
				for i, v := range values {
					data[i].Append(v)
				}
				wants = append(wants, interpret(built.Expr, values...))
			}
			got, err := evaluator.Eval(t.Context(), expr.All(data))
			for i, want := range wants {
				if err != nil || o.outcome(built.Type, got.At(i)) != o.outcome(built.Type, want) {
					t.Fatalf("%s is %v in a vector and %v in a row: %v", built.Expr, got.At(i), want, err)
				}
			}
		}
	}
	eachCall(r, scalars, 10, check)
	for _, op := range slices.Repeat([]string{"=", "<>", "<", "<=", ">", ">="}, 4) {
		for _, each := range plainTypes {
			check(op, "", func() []sample { return []sample{draw(r, each), draw(r, each)} })
		}
	}
}

func BenchmarkCalls(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, c := range [][3]string{
		{"<", "int8", "5000::int8"}, {"=", "text", "apple"}, {">", "numeric", "1000.5"}, {"+", "int8", "1::int8"}, {"%", "int8", "123::int8"}, {"*", "float8", "0.5"},
		{"*", "numeric", "0.908"}, {"/", "numeric", "7"}, {"+", "timestamp", "10s::interval"}, {"tumble start", "timestamp", "10s"}, {"to_char", "timestamp", "YYYY-MM-DD"},
		{"~~", "text", "%channel_id=%"}, {"split_part", "text", "/|4"}, {"regexp_match", "text", "(&¦^)channel_id=([^&]*)"},
	} {
		b.Run(c[0]+"_"+c[1], func(b *testing.B) {
			args, data := []Typed{input(0, named(c[1]))}, rows{new(column.Vector)}
			for _, s := range samplesOf(c[2]) {
				v, _ := types.Parse(s.t, s.text, nil)
				args = append(args, literal(v, s.t))
			}
			for i := range column.MaxRows {
				spelled := fmt.Sprint(r.IntN(1e7))
				switch c[1] {
				case "timestamp":
					spelled = fmt.Sprintf("2024-01-31 12:%d:%d", i/100, i%100/2)
				case "text":
					spelled = "https://example.com/a/b/item.htm?query=1&channel_id=" + spelled
				}
				v, _ := types.Parse(args[0].Type, spelled, nil)
				data[0].Append(v)
			}
			built, err := Env{}.Operator(c[0], args...)
			if err != nil {
				b.Fatal(err)
			}
			evaluator, all := expr.Compile(built.Expr), expr.All(data)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = evaluator.Eval(context.Background(), all)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*column.MaxRows), "ns/row")
		})
	}
}
