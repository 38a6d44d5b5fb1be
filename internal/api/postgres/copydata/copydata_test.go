package copydata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

type options = map[string]string

var formats = []options{
	{}, {"format": "csv"}, {"format": "binary"}, {"delimiter": "|", "null": "NULL", "header": "true"},
	{"format": "csv", "quote": "'", "escape": `\`, "delimiter": ";", "null": "-", "header": "true"},
}

func formatOf(o options, of ...types.Type) *Format {
	var columns []types.Column
	for i, t := range of {
		columns = append(columns, types.Column{Name: string(rune('a' + i)), Type: t})
	}
	format, err := ParseOptions(o, columns, From)
	if err != nil {
		panic(err)
	}
	return format
}

func account() *memory.Account { return memory.NewBudget("rows", 1<<30).Open() }

func read(source io.Reader, format *Format) (rows [][]column.Value, err error) {
	err = Read(source, format, time.UTC, account(), func(batch *column.Changes) error {
		for row := range batch.Rows {
			var values []column.Value
			for _, v := range batch.Vectors {
				values = append(values, v.At(row).Clone())
			}
			rows = append(rows, values)
		}
		return nil
	})
	return rows, err
}

func write(rows [][]column.Value, format *Format) []byte {
	w := NewWriter(format, time.UTC)
	data := w.AppendHeader(nil)
	for _, values := range rows {
		var vectors []*column.Vector
		for _, v := range values {
			vectors = append(vectors, column.Of(v))
		}
		data = w.AppendRow(data, vectors, 0)
	}
	return w.AppendTrailer(data)
}

func sameRows(a, b [][]column.Value) bool { return slices.EqualFunc(a, b, slices.Equal) }

func TestRoundTrip(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "é", "\t", "\n", "\r", `\`, `"`, "'", ",", ";", "|", "-", `\N`, `\.`, "\ufeff", " "})
	rapid.Check(t, func(t *rapid.T) {
		of := []types.Type{types.Text, types.Int8, types.Varchar}[:rapid.IntRange(1, 3).Draw(t, "width")]
		format := formatOf(rapid.SampledFrom(formats).Draw(t, "format"), of...)
		rows := make([][]column.Value, rapid.IntRange(1, 8).Draw(t, "rows"))
		for i := range rows {
			for _, each := range of {
				v := column.StringValue(strings.Join(rapid.SliceOfN(pieces, 0, 4).Draw(t, "text"), ""))
				if rapid.IntRange(0, 5).Draw(t, "null") == 0 {
					v = column.Value{}
				} else if each == types.Int8 {
					v = column.IntValue(rapid.Int64().Draw(t, "number"))
				}
				rows[i] = append(rows[i], v)
			}
		}
		// A long first value puts the end of the buffer at any place in the rest.
		if pad := rapid.IntRange(-80, 80).Draw(t, "pad"); pad > -20 {
			rows[0][0] = column.StringValue(strings.Repeat("x", bufferBytes-pad))
		}
		got, err := read(iotest.HalfReader(bytes.NewReader(write(rows, format))), format)
		if err != nil || !sameRows(got, rows) {
			t.Fatalf("got %.40v, %v", got, err)
		}
	})
}

func TestErrorsSayWhereAndWhatToDo(t *testing.T) {
	for input, want := range map[string]string{
		"1,\"two\nlines\"\nx,a\n": "line 3, column a",
		"a,b\n1,x\n":              "give the option HEADER",
		"1;x\n":                   "another delimiter",
		"1,x\n\n":                 "line 2) The line is empty",
		"1,x\r\n2,y\n":            "but the first ended",
		"1,caf\xe9\n":             "line 1, column b",
		"1,x\n2,\"y\n3,z\n":       "unterminated CSV quoted field (COPY, line 2)",
		"1,x\n2," + strings.Repeat("y", maxRowBytes): "longer than 64 MiB (COPY, line 2)",
	} {
		_, err := read(strings.NewReader(input), formatOf(options{"format": "csv"}, types.Int4, types.Text))
		if e, ok := errors.AsType[*Error](err); !ok || !strings.Contains(e.Error()+" "+e.Cause.Hint, want) {
			t.Errorf("%.40q: got %v, want %s", input, err, want)
		}
	}
}

func TestCSVMayStartWithAByteOrderMark(t *testing.T) {
	rows, err := read(strings.NewReader("\ufeff1\r\n"), formatOf(options{"format": "csv"}, types.Int4))
	if err != nil || !sameRows(rows, [][]column.Value{{column.IntValue(1)}}) {
		t.Errorf("got %v, %v", rows, err)
	}
}

var commonTypes = []types.Type{types.Int8, types.Int4, types.Text, types.TimestampTZ, types.Float8, types.Numeric, types.Bool, types.Varchar, types.Date}

func sample(format *Format, count int) []byte {
	var text strings.Builder
	for i := range count {
		fields := []string{fmt.Sprint(i * 1000), fmt.Sprint(i % 97), fmt.Sprint("channel-", i), fmt.Sprintf("2025-03-01 12:00:00.%06d+00", i), "1.5", "12.25", "t", "é", "2025-03-01"}
		text.WriteString(strings.Join(fields[:len(format.Columns)], "\t") + "\n")
	}
	rows, _ := read(strings.NewReader(text.String()), formatOf(nil, commonTypes[:len(format.Columns)]...))
	return write(rows, format)
}

func discard(*column.Changes) error { return nil }

func TestRowsAllocateNothing(t *testing.T) {
	const count = 20_000
	for _, o := range formats {
		format := formatOf(o, commonTypes...)
		data := sample(format, count)
		var err error
		if allocations := testing.AllocsPerRun(1, func() { err = Read(bytes.NewReader(data), format, time.UTC, account(), discard) }); err != nil || allocations > count/10 {
			t.Errorf("%v: %v allocations, %v", o, allocations, err)
		}
	}
}

// FuzzRead checks that any input is refused at a place, or gives rows that can be written and read again.
func FuzzRead(f *testing.F) {
	for i, o := range formats {
		f.Add(uint8(i), uint8(8), sample(formatOf(o, commonTypes...), 2))
		f.Add(uint8(i), uint8(2), []byte("1\t2\t\\x41\\N\"a\"\"\r\n\\.\n"))
	}
	f.Fuzz(func(t *testing.T, choice, width uint8, input []byte) {
		format := formatOf(formats[int(choice)%len(formats)], commonTypes[:1+int(width)%len(commonTypes)]...)
		rows, err := read(bytes.NewReader(input), format)
		if _, placed := errors.AsType[*Error](err); err != nil && !placed {
			t.Fatal(err)
		}
		written := write(rows, format)
		if again, err := read(bytes.NewReader(written), format); err != nil || !bytes.Equal(write(again, format), written) {
			t.Fatalf("%v became %v, %v", rows, again, err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const count = 100_000
	for _, name := range []string{"binary", "text", "csv"} {
		b.Run(name, func(b *testing.B) {
			format := formatOf(options{"format": name}, commonTypes[:4]...)
			data := sample(format, count)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if err := Read(bytes.NewReader(data), format, time.UTC, account(), discard); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)*count/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
