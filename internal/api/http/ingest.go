package httpapi

import (
	"cmp"
	"io"
	"net/http"

	"github.com/weirdb/weir/internal/api/batches"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/table"
)

// CheckSource reports whether a name can be a source's.
func CheckSource(name string) error {
	if fault := records.SourceFault(name); fault != "" {
		return badRequest("%s", fault)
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
	w := write{protocol: "ingest", to: table.ID{Namespace: namespace.Table, Index: cmp.Or(p.text("index"), dql.DefaultIndex)}}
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
			Decimal: p.text("decimal"), Encoding: p.text("encoding"), Now: x.db.Now(), MaxBytes: ingest.MaxRequestBytes, Hold: x.hold,
		}
		w.parse = func(body io.Reader, emit func(*column.Batch) error) (ingest.Report, error) {
			return ingest.Read(body, options, emit)
		}
	}
	if err := cmp.Or(p.closeStrictly(), CheckSource(source)); err != nil {
		return err
	}
	return h.storeAndReport(x, w)
}

func (h *Handler) storeAndReport(x *exchange, w write) error {
	result, err := h.store(x, w)
	if err != nil {
		return err
	}
	return x.replyJSON(http.StatusOK, result.Report)
}
