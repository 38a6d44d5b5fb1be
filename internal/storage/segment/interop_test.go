package segment

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/testenv"
)

// parquetColumn is a Parquet column's name, and what the index says it holds.
type parquetColumn struct {
	name, field string
	typ         leafType
}

func openParquet(t *testing.T, file *stored) (_ *parquet.File, columns []parquetColumn, timeUnit int64) {
	t.Helper()
	f, err := parquet.OpenFile(bytes.NewReader(file.data), file.info.Size)
	check(t, err)
	r, err := file.open(NewCache(0)).reader(t.Context())
	check(t, err)
	schema := f.Metadata().Schema[1:]
	for _, field := range r.fields {
		for i := range field.leaves {
			columns = append(columns, parquetColumn{schema[len(columns)].Name, field.name, field.leaves[i].typ})
		}
	}
	return f, columns, int64(schema[0].LogicalType.Value.(*format.TimestampType).Unit.Value.Duration())
}

// set stores a value that another reader found in a column.
func (r *row) set(t *testing.T, field string, v column.Value, timeUnit int64) {
	switch field {
	case column.TimeName:
		r.time = v.Int() * timeUnit
	case column.SourceName:
		r.source = v.Text()
	case column.SeqName:
		r.seq = v.Word()
	case column.RareName:
		check(t, column.ScanRare(v.Text(), func(name string, _ bool, v column.Value) { r.fields[name] = v }))
	default:
		r.fields[field] = v
	}
}

func textValue(kind column.Kind, text string) column.Value {
	if kind == column.JSON {
		return column.JSONValue(text)
	}
	return column.StringValue(text)
}

func fromParquet(kind column.Kind, v parquet.Value) column.Value {
	switch {
	case kind.IsText():
		return textValue(kind, string(v.ByteArray()))
	case kind == column.Bool:
		return column.BoolValue(v.Boolean())
	}
	return column.WordValue(kind, v.Uint64())
}

func TestParquetGoAgrees(t *testing.T) {
	eachSample(t, func(t *testing.T, batches []*column.Batch) {
		want, _ := rowsOf(t, batches)
		f, columns, timeUnit := openParquet(t, encode(t, batches))
		var got []row
		for _, group := range f.RowGroups() {
			rows, buffer := group.Rows(), make([]parquet.Row, 100)
			for done := false; !done; {
				n, err := rows.ReadRows(buffer)
				if done = errors.Is(err, io.EOF); !done {
					check(t, err)
				}
				for _, values := range buffer[:n] {
					r := row{fields: map[string]column.Value{}}
					for i, v := range values {
						if !v.IsNull() {
							checkWithinStatistics(t, group.ColumnChunks()[i], v)
							r.set(t, columns[i].field, fromParquet(columns[i].typ.kind(), v), timeUnit)
						}
					}
					got = append(got, r)
				}
			}
			check(t, rows.Close())
		}
		if !slices.EqualFunc(got, want, row.equal) {
			t.Errorf("parquet-go read %d rows that differ from the %d written", len(got), len(want))
		}
	})
}

func checkWithinStatistics(t *testing.T, chunk parquet.ColumnChunk, v parquet.Value) {
	least, greatest, ok := chunk.(*parquet.FileColumnChunk).Bounds()
	if ok && (chunk.Type().Compare(v, least) < 0 || chunk.Type().Compare(v, greatest) > 0) {
		t.Fatalf("%v lies outside its chunk's statistics, %v to %v", v, least, greatest)
	}
}

func runDuckDB(t *testing.T, query string, files ...*stored) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Program(t, "duckdb"), "-bail", "-noheader", "-list")
	command.Dir, command.Stdin = t.TempDir(), strings.NewReader(query+";")
	for i, file := range files {
		check(t, os.WriteFile(filepath.Join(command.Dir, fmt.Sprint(i, ".parquet")), file.data, 0o600))
	}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("duckdb: %v: %.500s", err, output)
	}
	return output
}

// duckDBText is SQL that spells a column's values without loss, except for the payload of a NaN.
func duckDBText(c parquetColumn) string {
	name := `"` + strings.ReplaceAll(c.name, `"`, `""`) + `"`
	switch {
	case c.field == column.TimeName:
		return "epoch_ns(" + name + ")::VARCHAR"
	case c.typ >= binaryString:
		return "to_base64(" + name + ")"
	case c.typ.kind().IsText():
		return "to_base64(encode(" + name + "::VARCHAR))"
	}
	return name + "::VARCHAR"
}

func fromDuckDB(t *testing.T, kind column.Kind, text string) column.Value {
	switch kind {
	case column.Bool:
		return column.BoolValue(text == "true")
	case column.Int, column.Uint:
		return column.ParseNumber(text)
	case column.Float:
		f, err := strconv.ParseFloat(strings.Replace(text, "-nan", "nan", 1), 64)
		check(t, err)
		return column.FloatValue(f)
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	check(t, err)
	return textValue(kind, string(decoded))
}

func TestDuckDBAgrees(t *testing.T) {
	sameValue := func(a, b column.Value) bool { return a == b || math.IsNaN(a.Float()) && math.IsNaN(b.Float()) }
	eachSample(t, func(t *testing.T, batches []*column.Batch) {
		want, _ := rowsOf(t, batches)
		file := encode(t, batches)
		_, columns, _ := openParquet(t, file)
		var items []string
		for _, c := range columns {
			items = append(items, duckDBText(c))
		}
		output := runDuckDB(t, "SELECT to_json(["+strings.Join(items, ",")+"]) FROM '0.parquet'", file)
		lines := json.NewDecoder(bytes.NewReader(output))
		for _, w := range want {
			var texts []*string
			check(t, lines.Decode(&texts))
			got := row{fields: map[string]column.Value{}}
			for i, text := range texts {
				if text != nil {
					got.set(t, columns[i].field, fromDuckDB(t, columns[i].typ.kind(), *text), 1)
				}
			}
			// DuckDB keeps a UTC timestamp to the microsecond.
			if got.source != w.source || got.time != w.time/1e3*1e3 || got.seq != w.seq || !maps.EqualFunc(got.fields, w.fields, sameValue) {
				t.Fatalf("DuckDB read %v, want %v", got, w)
			}
		}
		if lines.More() {
			t.Error("DuckDB read too many rows")
		}
	})
}

func TestDuckDBJoinsFilesByName(t *testing.T) {
	first, second := newWriter("web"), newWriter("web")
	for n, status := range []column.Value{column.IntValue(200), column.IntValue(503), column.StringValue("teapot")} {
		first.set("status", status)
		first.setText("message", "%s", []string{"ok", "caf\xe9", "ok"}[n])
		first.end(int64(n) * 1e6)
	}
	second.set("status", column.IntValue(500))
	second.setText("status__string", "a field of its own")
	second.end(1_000_001_000)
	got := runDuckDB(t, `SELECT count(*) FILTER (status >= 500), count(*) FILTER (message LIKE 'o%'),
		count(message__string_bytes), max(status__string), epoch_us(max(time)), any_value(source)
		FROM read_parquet('*.parquet', union_by_name = true)`, encode(t, first.finish()), encode(t, second.finish()))
	if want := "2|2|1|teapot|1000001|web\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestColumnNamesDoNotCollide(t *testing.T) {
	w := newWriter("s")
	for _, v := range []column.Value{column.IntValue(1), column.StringValue("x"), column.StringValue("y")} {
		w.set("a", v)
		w.set("a__int", column.BoolValue(true))
		w.set("Time", column.BoolValue(true))
		w.end(0)
	}
	_, columns, _ := openParquet(t, encode(t, w.finish()))
	var got []string
	for _, c := range columns {
		got = append(got, c.name)
	}
	if want := []string{"time", "source", "__seq", "Time__bool", "a__int_", "a", "a__int"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTimeUsesTheCoarsestExactUnit(t *testing.T) {
	for time, want := range map[int64]int64{-5e9: 1e6, 7e6: 1e6, 7_001_000: 1e3, -1e3: 1e3, 7_000_001: 1} {
		w := newWriter("s")
		w.end(time)
		w.end(1e9)
		if _, _, unit := openParquet(t, encode(t, w.finish())); unit != want {
			t.Errorf("time %d is stored in units of %d ns, want %d", time, unit, want)
		}
	}
}
