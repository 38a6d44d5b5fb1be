package ingest

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/column"
)

// FuzzJSON checks a row against encoding/json: both accept it or neither, with the same values.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`1`, `-0.25e+3`, `0.1`, `123456789.012345`, `18446744073709551616`, `01`, `"a\u00e9\ud83d\ude00\ud83d\n"`, `"long enough for two words"`,
		`[1, {"a" : [null]}, "\""]`, `{"a":{"b":true},"c":{},"a":null}`, `1,"w":2`, `tru`, `[1,]`, "\x04\x00\x12\x0f\x05",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		text := `{"v":{"v":` + value + `}}`
		if !utf8.ValidString(text) || strings.Contains(text, "NaN") || strings.Contains(text, "Infinity") || strings.Count(text, "[")+strings.Count(text, "{") > MaxDepth {
			t.Skip()
		}
		var got []string
		report, err := Read(strings.NewReader(text), Options{Format: "json", TimeField: "\xff"}, func(b *column.Batch) error {
			for _, field := range b.Fields {
				got = append(got, field.Values.At(0).String())
			}
			return nil
		})
		valid := json.Valid([]byte(text))
		if err != nil && !valid && strings.Contains(err.Error(), "not text") {
			return // Neither accepts binary data.
		}
		if err != nil || valid != (report.Accepted == 1 && report.Malformed == 0) {
			t.Fatalf("valid is %v, but got %+v, %v", valid, report, err)
		}
		if !valid {
			return
		}
		// Names are left out, since repeated ones are renamed.
		want := leaves(t, json.RawMessage(text))
		slices.Sort(got)
		if slices.Sort(want); len(want) <= column.MaxFields && !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// leaves spells the values that a JSON value flattens to.
func leaves(t *testing.T, raw json.RawMessage) (values []string) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	text := string(raw)
	switch raw[0] {
	case '{':
		decoder := json.NewDecoder(bytes.NewReader(raw))
		_, err := decoder.Token()
		if must(err); !decoder.More() {
			return []string{"{}"}
		}
		for decoder.More() {
			var member json.RawMessage
			_, err := decoder.Token()
			must(errors.Join(err, decoder.Decode(&member)))
			values = append(values, leaves(t, member)...)
		}
		return values
	case '[':
		var compact bytes.Buffer
		must(json.Compact(&compact, raw))
		return []string{compact.String()}
	case '"':
		must(json.Unmarshal(raw, &text))
	case 'n':
		return nil
	case 't', 'f':
		return []string{text}
	default:
		if v := column.ParseNumber(text); !v.IsNull() && (v.Kind() != column.Float || strings.ContainsAny(text, ".eE")) {
			return []string{v.String()}
		}
	}
	return []string{strconv.Quote(text)}
}

// FuzzCSV checks that text written by encoding/csv reads back.
func FuzzCSV(f *testing.F) {
	f.Add("a,b", "say \"hi\"\nagain")
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = "x"+a+"x", "y"+b+"y"
		if !utf8.ValidString(a+b) || strings.ContainsAny(a+b, "\r\x00") {
			t.Skip()
		}
		var text strings.Builder
		if err := csv.NewWriter(&text).WriteAll([][]string{{"ts", "a", "b"}, {"1777888800", a, b}}); err != nil {
			t.Fatal(err)
		}
		want := "2026-05-04T10:00:00Z a=" + strconv.Quote(a) + " b=" + strconv.Quote(b) + "\ncsv: 1 accepted, 0 malformed\n"
		if got := dumpText(text.String(), Options{Format: "csv"}); got != want {
			t.Fatalf("got %swant %s", got, want)
		}
	})
}

// audit checks what must hold of any input's rows.
type audit struct {
	t    *testing.T
	rows int
}

func (a *audit) emit(b *column.Batch) error {
	a.rows += b.Len()
	if b.Times[0] < column.MinTime || b.Times[b.Len()-1] >= column.MaxTime || !utf8.ValidString(b.Source) {
		a.t.Errorf("%q has times %v", b.Source, b.Times)
	}
	for _, f := range b.Fields {
		for row := range b.Len() {
			v := f.Values.At(row)
			if !utf8.ValidString(f.Name) || !utf8.ValidString(v.Text()) || v.Kind() == column.JSON && !json.Valid([]byte(v.Text())) {
				a.t.Errorf("%q is %v", f.Name, v)
			}
		}
	}
	return nil
}

func (a *audit) finish(report Report, err error) {
	_, isLimit := errors.AsType[*LimitError](err)
	_, isInput := errors.AsType[*InputError](err)
	if !isLimit && !isInput && (err != nil || report.Accepted != a.rows) {
		a.t.Errorf("%d rows were emitted, with %+v, %v", a.rows, report, err)
	}
}

const pointsSample = "# c\ncpu,a\\ b=c f=1.5,i=2i,s=\"x\ny\\\"\",b=\"aGk=\"b,l=[1u,\"a\"] 1777888800\nm s=\"open\nm f=t"

// FuzzRead gives any bytes to every format.
func FuzzRead(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Add("sep=;\nTitle\nDate;Time;n\n01/02/2024;10:00 PM;1.234\n13/02/2024;1:00;(2,5)\nTotal;;1")
	f.Add("<34>May  4 10:00:00 PDT x\n[1/2/24 1:00 pm +02] y\n\xff\r")
	formats := append(slices.Sorted(maps.Keys(samples)), "")
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range formats {
			a := audit{t: t}
			a.finish(Read(strings.NewReader(text), Options{Format: format, Now: testNow}, a.emit))
		}
	})
}

func FuzzPoints(f *testing.F) {
	f.Add(pointsSample)
	f.Fuzz(func(t *testing.T, text string) {
		a := audit{t: t}
		a.finish(ReadPoints(strings.NewReader(text), PointOptions{Now: testNow, SourceTag: "a"}, a.emit))
	})
}

// FuzzWindow checks that where the window ends never changes the rows.
func FuzzWindow(f *testing.F) {
	f.Add(samples["json"], uint8(9))
	f.Add(pointsSample, uint8(40))
	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			t.Skip() // Encoding and line ends are judged from the first window.
		}
		both := func(text string) string {
			return dumpText(text, Options{Format: "json"}) + dumpPoints(strings.NewReader(text), PointOptions{Now: testNow})
		}
		if got, want := both(straddling(text, int(cut))), both("\n"+text); got != want {
			t.Fatalf("got\n%swant\n%s", got, want)
		}
	})
}
