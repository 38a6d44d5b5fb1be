package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/table"
)

const (
	maxKeyBytes = 255
	// maxReceiptBytes bounds the report of a write with a key, which is stored with it.
	maxReceiptBytes = 4 << 10
	// prefetchBytes of a body are awaited before the write takes a turn, so that a slow small write delays nobody.
	prefetchBytes = 32 << 10
	// repeatLifetime outlasts the retries of agents with their usual settings.
	repeatLifetime = 15 * time.Minute
)

var prefetchers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, prefetchBytes) }}

// write is a request to store the rows of a body. It has either parse or decode.
type write struct {
	protocol    string // labels its metrics
	to          table.ID
	compression string // if there is no Content-Encoding
	dry         bool
	// strict stores nothing if any record is refused as it is read.
	strict bool

	// parse reads the body as it arrives.
	parse func(body io.Reader, emit func(*column.Batch) error) (ingest.Report, error)

	// decode reads a body that is held whole.
	decode func(body []byte, out *records.Writer)
	// unwrap, unless nil, takes the place of undoing the Content-Encoding.
	unwrap  func(body []byte) ([]byte, error)
	extract bool
	// once takes an identical request for a retry.
	once bool
	// mayRecur, unless nil, overrules once if it finds that the decoded rows could rightly be sent twice.
	mayRecur func() bool
	// itemised means that the reply is made from the body, so a key may be repeated only with the same request.
	itemised bool
	// variant spells any option of the protocol's own that decides the rows.
	variant string
}

// stored is the outcome of a write.
type stored struct {
	// Report counts all that was refused, whether as it was read or by the store.
	ingest.Report
	ack table.Ack
}

// receipt is what is kept with a key.
type receipt struct {
	*ingest.Report
	Digest []byte `json:"digest,omitempty"` // of an itemised request
}

type reading func(emit func(*column.Batch) error) (ingest.Report, error)

func (h *Handler) store(x *exchange, w write) (result stored, err error) {
	key := x.request.Header.Get("Idempotency-Key")
	if err := w.to.Validate(); err != nil {
		return result, badRequest("%v", err)
	} else if len(key) > maxKeyBytes {
		return result, badRequest("the Idempotency-Key is longer than the limit of %d bytes", maxKeyBytes)
	} else if x.request.ContentLength > ingest.MaxRequestBytes {
		return result, tooLarge("request size", ingest.MaxRequestBytes)
	}
	w.compression = cmp.Or(x.request.Header.Get("Content-Encoding"), w.compression)

	var read reading
	var lifetime time.Duration
	var digest []byte
	if w.decode == nil {
		body := prefetchers.Get().(*bufio.Reader)
		body.Reset(x)
		defer func() {
			body.Reset(nil)
			prefetchers.Put(body)
		}()
		_, _ = body.Peek(prefetchBytes) // The exchange repeats its error to the next read.
		read = w.streaming(body)
	} else {
		body, err := input.Hold(x.hold).ReadAll(x, x.request.ContentLength)
		if err != nil {
			return result, err
		}
		if key == "" && w.once {
			key, lifetime = w.fingerprint(x, body), repeatLifetime
		} else if key != "" && w.itemised {
			digest = []byte(w.fingerprint(x, body))
		}
		read = w.whole(x, body)
	}
	if w.dry {
		key = ""
	}

	keyed := &table.Write{Table: w.to, Key: key, KeyLifetime: lifetime}
	result.ack, err = x.db.WriteKeyed(x.request.Context(), x.writeAccount(), keyed, func(emit func(*column.Batch) error) (_ []byte, err error) {
		if w.dry {
			emit = func(*column.Batch) error { return nil }
		}
		switch result.Report, err = read(emit); {
		case err != nil:
			return nil, err
		case w.strict && len(result.Refused) > 0:
			return nil, strictRefusal(result.Report)
		case key == "", lifetime == repeatLifetime && w.mayRecur != nil && w.mayRecur():
			keyed.Key = ""
			return nil, nil
		}
		return receipt{&result.Report, digest}.encode()
	})
	if err != nil {
		return result, err
	}
	if result.ack.Repeated {
		result.Report = ingest.Report{}
		first := receipt{Report: &result.Report}
		if err = json.Unmarshal(result.ack.Receipt, &first); err == nil && digest != nil && !bytes.Equal(digest, first.Digest) {
			return result, refusal(http.StatusUnprocessableEntity, "key_reused",
				"the Idempotency-Key was used for a different request, so nothing was stored; send a new key")
		}
		x.Header().Set("Idempotent-Replayed", "true")
	}
	if db.Settle(&result.Report, result.ack); !result.ack.Repeated && !w.dry {
		h.CountRows(w.protocol, result.Report)
	}
	return result, err
}

func (w *write) streaming(body io.Reader) reading {
	return func(emit func(*column.Batch) error) (ingest.Report, error) {
		plain, err := ingest.Decompress(body, w.compression)
		if err != nil {
			return ingest.Report{}, err
		}
		defer plain.Close()
		return w.parse(plain, emit)
	}
}

func (w *write) whole(x *exchange, body []byte) reading {
	return func(emit func(*column.Batch) error) (report ingest.Report, err error) {
		var plain []byte
		if w.unwrap != nil {
			plain, err = w.unwrap(body)
		} else {
			plain, err = ingest.Expand(body, w.compression, x.hold)
		}
		if body = nil; errors.Is(err, ingest.ErrEncoding) {
			return report, unsupportedType(err.Error())
		} else if err != nil {
			return report, err
		}
		defer input.Hold(x.hold).Release(plain)
		options := records.Options{Now: x.db.Now(), Extract: w.extract, Hold: x.hold}
		return records.Write(options, emit, func(out *records.Writer) { w.decode(plain, out) })
	}
}

// fingerprint returns a key for all that decides a request's rows. No header can hold its first byte.
func (w *write) fingerprint(x *exchange, body []byte) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q %t %q\n", x.request.URL.Path, x.request.Header.Get("Content-Type"), w.compression, w.to, w.extract, w.variant)
	hash.Write(body)
	return string(hash.Sum([]byte{0}))
}

func unsupportedType(message string) error {
	return refusal(http.StatusUnsupportedMediaType, "unsupported_media_type", "%s", message)
}

func strictRefusal(report ingest.Report) error {
	if len(report.Errors) == 0 {
		return refusal(http.StatusBadRequest, "invalid_input", "%s; nothing was stored", report.Refusals())
	}
	first := report.Errors[0]
	e := refusal(http.StatusBadRequest, "invalid_input", "line %d: %s; nothing was stored", first.Line, first.Message)
	if report.Malformed > 1 {
		e.Message += fmt.Sprintf(" (%d lines are bad)", report.Malformed)
	}
	e.Line, e.Errors = first.Line, report.Errors
	return e
}

// encode cuts the report's errors and then its notes until the receipt is small.
func (r receipt) encode() ([]byte, error) {
	for report := r.Report; ; {
		encoded, err := marshal(r)
		switch {
		case err != nil || len(encoded) <= maxReceiptBytes || len(report.Errors)+len(report.Notes) == 0:
			return encoded, err
		case len(report.Errors) > 0:
			report.Errors = report.Errors[:len(report.Errors)*3/4]
		default:
			report.Notes = report.Notes[:len(report.Notes)/2]
		}
	}
}
