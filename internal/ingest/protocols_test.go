package ingest

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/weirdb/weir/internal/ingest/bulk"
	"github.com/weirdb/weir/internal/ingest/datakit"
	"github.com/weirdb/weir/internal/ingest/loki"
	"github.com/weirdb/weir/internal/ingest/otlp"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/ingest/remotewrite"
	"github.com/weirdb/weir/internal/ingest/syslog"
	"github.com/weirdb/weir/internal/query/column"
)

var decoders = map[string]func([]byte, *records.Writer){
	"otlp-logs": otlp.Logs.ReadJSON, "otlp-metrics": otlp.Metrics.ReadJSON, "otlp-traces": otlp.Traces.ReadJSON,
	"otlp-logs-pb": otlp.Logs.ReadProtobuf, "otlp-metrics-pb": otlp.Metrics.ReadProtobuf, "otlp-traces-pb": otlp.Traces.ReadProtobuf,
	"remote-write-1": remotewrite.ReadV1, "remote-write-2": remotewrite.ReadV2,
	"loki": loki.ReadJSON, "loki-pb": loki.ReadProtobuf,
	"datakit": datakit.Options{}.ReadJSON, "datakit-pbjson": datakit.Options{SourceTag: "service"}.ReadProtobufJSON,
	"datakit-pb": datakit.Options{}.ReadProtobuf,
	"bulk":       func(body []byte, out *records.Writer) { bulk.Read(body, bulk.Options{}, out) },
	"syslog": func(body []byte, out *records.Writer) {
		for line := range strings.Lines(string(body)) {
			syslog.Read([]syslog.Message{{Text: line, Peer: "192.0.2.1", Arrived: testNow}}, time.FixedZone("", 3600), out)
		}
	},
}

func decode(protocol string, body []byte, extract bool, emit func(*column.Batch) error) (Report, error) {
	return records.Write(records.Options{Now: testNow, Extract: extract}, emit, func(out *records.Writer) { decoders[protocol](body, out) })
}

// field spells a short protobuf field that has a length.
func field(number byte, parts ...string) string {
	value := strings.Join(parts, "")
	return string([]byte{number<<3 | 2, byte(len(value))}) + value
}

// fuzzDecoders gives any bytes to some decoders, starting from the scripts' inputs and from seeds.
func fuzzDecoders(f *testing.F, script string, protocols []string, seeds ...string) {
	if script != "" {
		text, err := os.ReadFile("testdata/scripts/" + script)
		if err != nil {
			f.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?ms)^decode .*?\n(.*?)\n----`).FindAllStringSubmatch(string(text), -1) {
			seeds = append(seeds, expandBytes(match[1]))
		}
	}
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, protocol := range protocols {
			a := audit{t: t}
			a.finish(decode(protocol, body, true, a.emit))
		}
	})
}

const eightBytes = "\x00\x00\x00\x00\x00\x00\xf0\x17" // As a time, in 2024.

func FuzzOTLPJSON(f *testing.F) {
	fuzzDecoders(f, "otlp", []string{"otlp-logs", "otlp-metrics", "otlp-traces"})
}

func FuzzOTLPProtobuf(f *testing.F) {
	pair := field(1, "k") + field(2, field(6, field(1, field(1, "n"), field(2, field(5, field(1, "\x18\x07"))))))
	request := func(record ...string) string {
		return field(1, field(1, field(1, pair)), field(2, field(2, record...)))
	}
	fuzzDecoders(f, "", []string{"otlp-logs-pb", "otlp-metrics-pb", "otlp-traces-pb"},
		request("\x09", eightBytes, field(5, field(1, `{"a":1}`)), field(6, pair), field(9, "id")),
		request(field(1, "m"), field(9, field(1, "\x19", eightBytes, field(6, eightBytes, eightBytes), field(7, eightBytes)), "\x10\x01")),
		request(field(1, "m"), field(11, field(1, "\x19", eightBytes, field(6, "\x09", eightBytes))), field(5, field(1, "\x19", eightBytes, "\x21", eightBytes))),
		request(field(1, "id"), "\x39", eightBytes, field(11, field(2, "exception"), field(3, pair)), field(13, field(1, "id")), field(15, "\x18\x02")))
}

func FuzzRemoteWrite(f *testing.F) {
	sample := field(2, "\x09", eightBytes, "\x10\x01")
	fuzzDecoders(f, "", []string{"remote-write-1", "remote-write-2"},
		field(1, field(1, field(1, "__name__"), field(2, "up")), field(1, field(1, "a"), field(2, "b")), sample, field(4)),
		field(4)+field(4, "__name__")+field(4, "up")+field(5, field(1, "\x01\x02\x02\x02"), sample, field(3)))
}

func FuzzLoki(f *testing.F) {
	fuzzDecoders(f, "loki", []string{"loki", "loki-pb"},
		field(1, field(1, `{job="a\n", "b.c"="d"}`), field(2, field(1, "\x08\x01\x10\x01"), field(2, "a=1"), field(3, field(1, "k"), field(2, "v")))))
}

func FuzzDataKit(f *testing.F) {
	array := field(7, field(1, "type.googleapis.com/point.Array"), field(2, field(1, "\x08\x01"), field(1, field(6, "s"))))
	fuzzDecoders(f, "datakit", []string{"datakit", "datakit-pbjson", "datakit-pb"},
		field(1, field(1, "m"), field(2, field(1, "a"), array), field(2, field(1, "t"), field(11, "v"), "\x40\x01"), "\x18\x01"))
}

func FuzzBulk(f *testing.F)   { fuzzDecoders(f, "bulk", []string{"bulk"}) }
func FuzzSyslog(f *testing.F) { fuzzDecoders(f, "syslog", []string{"syslog"}) }

// FuzzExpand checks that the result is charged for, and that a budget is never passed.
func FuzzExpand(f *testing.F) {
	f.Add(snappy.Encode(nil, []byte(pointsSample)))
	f.Add([]byte("\xff\xff\xff\x7f\x00x"))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, encoding := range []string{"snappy", "x-snappy-framed", "br", "deflate", ""} {
			held := int64(cap(body))
			plain, err := Expand(body, encoding, func(bytes int64) error {
				if bytes > 0 && held+bytes > 1<<20 {
					return os.ErrInvalid
				}
				held += bytes
				return nil
			})
			if err == nil && held != int64(cap(plain)) {
				t.Errorf("%s: %d bytes are charged for %d", encoding, held, cap(plain))
			}
		}
	})
}
