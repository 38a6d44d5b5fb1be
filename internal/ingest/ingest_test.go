package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/testenv"
)

var samples = map[string]string{
	"json":   "{\"ts\":1777888800.5,\"s\":\"café \\ud83d\\ude00\",\"l\":[true,null]}\n{\"a\":\n[\n  {\n    \"n\": -12e1\n  }\n]\n",
	"csv":    "time,s,n\n2026-05-04,\"café\n\"\"x\"\"\",1.5\n2026-05-05,\"open,2\n2026-05-06,\"😀\",3\n",
	"tsv":    "time\ts\n2026-05-04\tcafé\n",
	"logfmt": "ts=1777888800 s=\"café 😀\"\nts=1777888801 n=2\n",
	"access": "1.1.1.1 - - [04/May/2026:10:00:00 +0000] \"GET /café HTTP/1.1\" 200 5\n",
	"text":   "2026-05-04 10:00:00 café 😀\nmore\n",
}

func dumpText(text string, o Options) string {
	o.Now = testNow
	return dump(strings.NewReader(text), o)
}

func TestSavingAnotherWayChangesNothing(t *testing.T) {
	encoded := func(e encoding.Encoding) func(string) string {
		return func(text string) string {
			text, err := e.NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			return text
		}
	}
	ways := map[string]func(string) string{
		"UTF-8 mark":        encoded(unicode.UTF8BOM),
		"UTF-16LE":          encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":          encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"unmarked UTF-16LE": encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"unmarked UTF-16BE": encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32":            encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"CRLF":              strings.NewReplacer("\n", "\r\n").Replace,
		"CR":                strings.NewReplacer("\n", "\r").Replace,
		"no last line end":  strings.TrimSpace,
		"blank lines":       func(text string) string { return text + "\n  \n\r\n" },
	}
	for format, text := range samples {
		want := dumpText(text, Options{})
		if !strings.Contains(want, "\n"+format+": ") {
			t.Errorf("the %s sample gave\n%s", format, want)
		}
		for way, save := range ways {
			if got := dump(iotest.OneByteReader(strings.NewReader(save(text))), Options{Now: testNow}); got != want {
				t.Errorf("%s with %s gave\n%swant\n%s", format, way, got, want)
			}
		}
	}
}

// straddling pads the first line of text, so that the first window ends at text[cut].
func straddling(text string, cut int) string {
	return strings.Repeat(" ", input.ChunkBytes-cut-1) + "\n" + text
}

func TestRowsMayStraddleTheWindow(t *testing.T) {
	for format, text := range samples {
		want := dumpText("\n"+text, Options{Format: format})
		for cut := range len(text) {
			if strings.HasSuffix(format, "sv") && cut <= strings.Index(text, "\n") {
				continue
			}
			if got := dumpText(straddling(text, cut), Options{Format: format}); got != want {
				t.Fatalf("%s cut at %d gave\n%swant\n%s", format, cut, got, want)
			}
		}
	}
}

func TestLookAheadReachesPastTheWindow(t *testing.T) {
	const rows = 30000
	for _, c := range []struct{ header, unsure, sure, want string }{
		{"", `{"time":"01/02/2024"}` + "\n", `{"time":"13/02/2024"}`, "2024-02-01T00:00:00Z\n"},
		{"[", `{"time":"01/02/2024"},`, `{"time":"02/13/2024"}]`, "2024-01-02T00:00:00Z\n"},
		{"time;n\n", "01/02/2024;1.234\n", "13/02/2024;0,5\n", "2024-02-01T00:00:00Z n=1234\n"},
	} {
		got := dumpText(c.header+strings.Repeat(c.unsure, rows)+c.sure, Options{})
		if strings.Count(got, c.want) != rows || !strings.Contains(got, fmt.Sprintf("%d accepted, 0 malformed", rows+1)) {
			t.Errorf("%s gave %.100s … %s", c.unsure, got, got[max(0, len(got)-300):])
		}
	}
}

func TestContradictionPastTheLookAheadRefuses(t *testing.T) {
	filler := strings.Repeat("2026-05-04,1,"+strings.Repeat("x", 1000)+"\n", 9000)
	got := dumpText("time,n,s\n2026-05-04,1.234,x\n"+filler+"2026-05-04,\"2,5\",x\n", Options{})
	if want := `refused: line 9003: "2,5" in the column "n" contradicts`; !strings.HasPrefix(got, want) {
		t.Errorf("got %.200s, want %s", got, want)
	}
}

// endless repeats a byte, and counts what is read.
type endless struct {
	fill byte
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.fill
	}
	e.read += len(p)
	return len(p), nil
}

func TestEndlessRowIsRefusedEarly(t *testing.T) {
	const want = "limit: line 2: the row size limit of 4 MiB is exceeded\n"
	for _, start := range []string{"{}\n{\"a\":\"", "{}\n{oops", "time,s\n1,\"", "a=1\nb=", "text\n", "cpu f=1\ncpu s=\""} {
		tail := &endless{fill: 'x'}
		body := io.MultiReader(strings.NewReader(start), tail)
		var got string
		if strings.HasPrefix(start, "cpu") {
			got = dumpPoints(body, PointOptions{})
		} else {
			got = dump(body, Options{})
		}
		if got != want || tail.read > 3*MaxRowBytes {
			t.Errorf("%q gave %.200s after %d bytes", start, got, tail.read)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(open, end string, depth int) string {
		return `{"a":` + strings.Repeat(open, depth-1) + "1" + strings.Repeat(end, depth-1) + "}\n"
	}
	row := func(size int) string { return `{"s":"` + strings.Repeat("x", size-len(`{"s":""}`)) + `"}` + "\n" }
	for name, c := range map[string]struct {
		text     string
		maxBytes int64
		want     string
	}{
		"deepest object":  {text: nested(`{"a":`, "}", MaxDepth), want: "1 accepted, 0 malformed"},
		"deepest array":   {text: nested("[", "]", MaxDepth), want: "1 accepted, 0 malformed"},
		"deeper object":   {text: "{}\n" + nested(`{"a":`, "}", MaxDepth+1), want: "limit: line 2: the nesting limit of 64 levels"},
		"deeper array":    {text: nested("[", "]", 100000), want: "limit: line 1: the nesting limit of 64 levels"},
		"many cut lines":  {text: strings.Repeat(`{"a":`+"\n", 200), want: "200 accepted, 200 malformed"},
		"largest row":     {text: row(MaxRowBytes), want: "1 accepted, 0 malformed"},
		"larger row":      {text: row(MaxRowBytes + 1), want: "limit: line 1: the row size limit of 4 MiB"},
		"long names":      {text: `{"` + strings.Repeat("k", 1<<20) + `":{"a":1,"b":1,"c":1,"d":1}}`, want: "limit: line 1: the row size limit"},
		"largest request": {text: "a=1\n", maxBytes: 4, want: "1 accepted"},
		"larger request":  {text: strings.Repeat("a=1\n", 1<<18) + "a", maxBytes: 1 << 20, want: "limit: the request size limit of 1 MiB"},
	} {
		if got := dumpText(c.text, Options{MaxBytes: c.maxBytes}); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.200s, want %s", name, got, c.want)
		}
	}
}

func TestReportListsTheFirstErrors(t *testing.T) {
	good := strings.Repeat(`{"ts":1777888800}`+"\n", 20000)
	report, err := Read(strings.NewReader(good+strings.Repeat("bad\n", 150)), Options{}, discard)
	if err != nil || report.Accepted != 20150 || report.Malformed != 150 || len(report.Errors) != 100 || report.Errors[99].Line != 20100 {
		t.Errorf("got %+v, %v", report, err)
	}
	report, _ = Read(strings.NewReader(good), Options{}, discard)
	const want = `{"accepted":20000,"malformed":0,"errors":[],"format":"json"}`
	if got, _ := json.Marshal(report); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrorsOfTheCallerComeBack(t *testing.T) {
	cause := errors.New("no room")
	refuse := func(*column.Batch) error { return cause }
	if _, err := Read(strings.NewReader("a=1"), Options{}, refuse); !errors.Is(err, cause) {
		t.Errorf("Read gave %v", err)
	}
	if _, err := ReadPoints(strings.NewReader("cpu f=1"), PointOptions{}, refuse); !errors.Is(err, cause) {
		t.Errorf("ReadPoints gave %v", err)
	}
	for format, text := range samples {
		broken := io.MultiReader(strings.NewReader(strings.Repeat(text, 10000)), iotest.ErrReader(cause))
		_, err := Read(broken, Options{}, discard)
		if _, ok := errors.AsType[*InputError](err); !ok || !errors.Is(err, cause) {
			t.Errorf("a broken stream of %s gave %v", format, err)
		}
	}
}

func TestKeysThatNeverRepeat(t *testing.T) {
	var body []byte
	for i := range 20000 {
		body = fmt.Appendf(body, `{"ts":%d,"n":%d,"id%d":true}`+"\n", 1777888800+i, i, i)
	}
	seen := 0
	_, err := Read(bytes.NewReader(body), Options{}, func(b *column.Batch) error {
		for row := 0; row < b.Len(); row += 1000 {
			n := b.Field("n").Values.At(row).Int()
			own, err := b.Column(t.Context(), fmt.Sprint("id", n))
			if err != nil || n != int64(seen+row) || !own.At(row).IsTrue() {
				t.Errorf("row %d has n=%d, or lacks its own key: %v", seen+row, n, err)
			}
		}
		seen += b.Len()
		return nil
	})
	if err != nil || seen != 20000 {
		t.Errorf("got %d rows, %v", seen, err)
	}
}

func TestManySourcesAreEmittedOnTheWay(t *testing.T) {
	const sources = 30000
	var text []byte
	for i := range sources {
		text = fmt.Appendf(text, "m%d f=%di\n", i, i)
	}
	body, emitted, early := bytes.NewReader(text), 0, 0
	_, err := ReadPoints(body, PointOptions{}, func(b *column.Batch) error {
		if want := fmt.Sprint("m", b.Field("f").Values.At(0)); b.Source != want || b.Len() != 1 {
			t.Fatalf("%s has the rows of %s", b.Source, want)
		}
		emitted, early = emitted+1, early+min(body.Len(), 1)
		return nil
	})
	if err != nil || emitted != sources || early == 0 {
		t.Errorf("emitted %d sources, %d before the end: %v", emitted, early, err)
	}
}

func TestJSONRowsDoNotAllocate(t *testing.T) {
	const rows = 8000
	body := generate("", layouts[0].row, layouts[0].clock, rows)
	// The bound leaves room for a workspace that the pool has dropped.
	if allocs := testing.AllocsPerRun(3, func() { _, _ = Read(bytes.NewReader(body), Options{}, discard) }); allocs > rows/8 {
		t.Errorf("%d rows took %.0f allocations", rows, allocs)
	}
}

func TestPublicSets(t *testing.T) {
	for name, want := range map[string]string{
		"logs/apache_access.log":     `(?m)^access: 10000 accepted, 1 malformed\nline 8899: .*\n\z`,
		"logs/nginx_status.ndjson":   `(?s)^2015-10-30T23:58:19.322Z .* server_zones.hg.nginx.org.responses.2xx=179026 .*json: 100 accepted, 0 malformed\n$`,
		"lineproto/air_and_water.lp": `(?s)^h2o_temperature 2019-09-17T21:36:00Z bottom_degrees=50.4 #location=.*points: 12 accepted, 0 malformed\n$`,
		"lineproto/metrics.lp":       `points: 1000 accepted, 0 malformed\n$`,
		"lineproto/prometheus.lp":    `points: 554 accepted, 0 malformed\n$`,
	} {
		t.Run(name, func(t *testing.T) {
			file, err := os.Open(testenv.Set(t, name))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			var got string
			if strings.HasSuffix(name, ".lp") {
				got = dumpPoints(file, PointOptions{})
			} else {
				got = dump(file, Options{})
			}
			if !regexp.MustCompile(want).MatchString(got) {
				t.Errorf("got %.200s … %s", got, got[max(0, len(got)-200):])
			}
		})
	}
}
