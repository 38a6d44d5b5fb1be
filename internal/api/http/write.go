package httpapi

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/api/batches"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/table"
)

const (
	maxSourceBytes = 255
	maxKeyBytes    = 255
	// maxReceiptBytes bounds the reply to a write with a key, which is stored for a day.
	maxReceiptBytes = 4 << 10
	// prefetchBytes of a body are awaited before the write takes a turn, so that a slow small write delays nobody.
	prefetchBytes = 32 << 10
)

var prefetchers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, prefetchBytes) }}

// categories maps those of /v1/write to their namespace and the tag that names a point's source.
var categories = map[string]struct{ namespace, sourceTag string }{
	"metric": {"M", ""}, "metrics": {"M", ""}, "logging": {"L", ""}, "tracing": {"T", "service"},
	"rum": {"R", ""}, "network": {"N", ""}, "keyevent": {"E", ""}, "object": {"O", ""},
	"custom_object": {"CO", ""}, "security": {"S", "category"}, "profiling": {"P", "service"},
}

// write is a request to store the rows of a body.
type write struct {
	to          table.ID
	compression string
	dry         bool
	parse       func(body io.Reader, emit func(*column.Batch) error) (ingest.Report, error)
}

// CheckSource reports whether a name can be a source's.
func CheckSource(name string) error {
	switch {
	case len(name) > maxSourceBytes:
		return badRequest("the source name %.40q... is longer than the limit of %d bytes", name, maxSourceBytes)
	case name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return badRequest("the source name %q must be UTF-8 text without control characters", name)
	}
	return nil
}

func (h *Handler) serveIngest(x *exchange) error {
	p := parseParameters(x.request.URL.RawQuery)
	source := x.request.PathValue("source")
	namespace, err := dql.FindNamespace(cmp.Or(p.text("namespace"), "L"))
	if err != nil {
		p.fail("%v", err)
	}
	w := write{to: table.ID{Namespace: namespace.Table, Index: cmp.Or(p.text("index"), dql.DefaultIndex)}}
	switch x.contentType() {
	case "multipart/form-data":
		return unsupportedType("a multipart form is not read; send the file itself as the body, as curl's --data-binary @FILE does")
	case batches.ContentType:
		w.parse = func(body io.Reader, emit func(*column.Batch) error) (ingest.Report, error) {
			return batches.Read(body, source, emit)
		}
	default:
		options := ingest.Options{
			Source: source, Format: p.text("format"), TimeField: p.text("time_field"), Zone: p.zone(), DateOrder: p.text("date_order"),
			Decimal: p.text("decimal"), Encoding: p.text("encoding"), Now: x.db.Now(), MaxBytes: ingest.MaxRequestBytes,
		}
		w.parse = func(body io.Reader, emit func(*column.Batch) error) (ingest.Report, error) {
			return ingest.Read(body, options, emit)
		}
	}
	if err := cmp.Or(p.closeStrictly(), CheckSource(source)); err != nil {
		return err
	}
	return h.store(x, w)
}

// serveWrite ignores parameters that it does not know, because agents send their own.
func (h *Handler) serveWrite(x *exchange) error {
	name := x.request.PathValue("category")
	category, ok := categories[name]
	if !ok {
		return refusal(http.StatusNotFound, "not_found", "unknown category %.40q; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(categories)), ", "))
	}
	switch contentType := x.contentType(); contentType {
	case "application/json", "application/pbjson", "application/protobuf", "application/x-protobuf":
		return unsupportedType(`this version reads only line protocol here, not ` + contentType +
			`; in DataKit set content_encoding = "v1", or send JSON rows to /v1/ingest/{source}`)
	}
	p := parseParameters(x.request.URL.RawQuery)
	options := ingest.PointOptions{Precision: p.text("precision"), Now: x.db.Now(), MaxBytes: ingest.MaxRequestBytes, SourceTag: category.sourceTag}
	index := cmp.Or(p.text("storage_index"), x.request.Header.Get("X-Storage-Index-Name"), dql.DefaultIndex)
	w := write{to: table.ID{Namespace: category.namespace, Index: index}, compression: p.text("encoding"), dry: p.flag("dry")}
	if p.err != nil {
		return p.err
	}
	w.parse = func(body io.Reader, emit func(*column.Batch) error) (ingest.Report, error) {
		report, err := ingest.ReadPoints(body, options, func(b *column.Batch) error {
			if err := CheckSource(b.Source); err != nil {
				return err
			}
			return emit(b)
		})
		if err == nil && report.Malformed > 0 {
			err = badLines(report)
		}
		return report, err
	}
	return h.store(x, w)
}

func unsupportedType(message string) error {
	return refusal(http.StatusUnsupportedMediaType, "unsupported_media_type", "%s", message)
}

func badLines(report ingest.Report) error {
	first := report.Errors[0]
	e := refusal(http.StatusBadRequest, "invalid_input", "line %d: %s; nothing was stored", first.Line, first.Message)
	if report.Malformed > 1 {
		e.Message += fmt.Sprintf(" (%d lines are bad)", report.Malformed)
	}
	e.Line, e.Errors = first.Line, report.Errors
	return e
}

func (h *Handler) store(x *exchange, w write) error {
	key := x.request.Header.Get("Idempotency-Key")
	if err := w.to.Validate(); err != nil {
		return badRequest("%v", err)
	} else if len(key) > maxKeyBytes {
		return badRequest("the Idempotency-Key is longer than the limit of %d bytes", maxKeyBytes)
	} else if x.request.ContentLength > ingest.MaxRequestBytes {
		return tooLarge("request size", ingest.MaxRequestBytes)
	}
	if w.dry {
		key = ""
	}
	body := prefetchers.Get().(*bufio.Reader)
	body.Reset(x)
	defer func() {
		body.Reset(nil)
		prefetchers.Put(body)
	}()
	_, _ = body.Peek(prefetchBytes) // The exchange repeats its error to the next read.

	var report ingest.Report
	var reply []byte
	ack, err := x.db.Write(x.request.Context(), w.to, key, func(emit func(*column.Batch) error) ([]byte, error) {
		plain, err := ingest.Decompress(body, cmp.Or(x.request.Header.Get("Content-Encoding"), w.compression))
		if err != nil {
			return nil, err
		}
		defer plain.Close()
		if w.dry {
			emit = func(*column.Batch) error { return nil }
		}
		if report, err = w.parse(plain, emit); err != nil {
			return nil, err
		}
		if key == "" {
			reply, err = marshal(report)
			return nil, err
		}
		reply, err = receipt(report)
		return reply, err
	})
	switch {
	case err != nil:
		return err
	case ack.Repeated:
		x.Header().Set("Idempotent-Replayed", "true")
		reply = ack.Receipt
	case !w.dry:
		h.metrics.rowsWritten.Add(float64(report.Accepted))
		h.metrics.rowsMalformed.Add(float64(report.Malformed))
	}
	return x.reply(http.StatusOK, reply)
}

// receipt encodes a report, listing fewer errors and then fewer notes until it is small.
func receipt(report ingest.Report) ([]byte, error) {
	for {
		encoded, err := marshal(report)
		switch {
		case err != nil || len(encoded) <= maxReceiptBytes:
			return encoded, err
		case len(report.Errors) > 0:
			report.Errors = report.Errors[:len(report.Errors)*3/4]
		default:
			report.Notes = report.Notes[:len(report.Notes)/2]
		}
	}
}
