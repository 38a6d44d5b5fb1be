package httpapi

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/datakit"
	"github.com/weirdb/weir/internal/query/column"
)

// categories maps those of /v1/write to their namespace and the tag that names a point's source.
var categories = map[string]struct{ namespace, sourceTag string }{
	"metric": {"M", ""}, "metrics": {"M", ""}, "logging": {"L", ""}, "tracing": {"T", "service"},
	"rum": {"R", ""}, "network": {"N", ""}, "keyevent": {"E", ""}, "object": {"O", ""},
	"custom_object": {"CO", ""}, "security": {"S", "category"}, "profiling": {"P", "service"},
}

func (h *Handler) serveWrite(x *exchange) error {
	name := x.request.PathValue("category")
	category, ok := categories[name]
	if !ok {
		return refusal(http.StatusNotFound, "not_found", "unknown category %.40q; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(categories)), ", "))
	}
	w, p := h.agentWrite(x, "datakit", category.namespace)
	w.to.Index = cmp.Or(p.text("storage_index"), x.request.Header.Get("X-Storage-Index-Name"), w.to.Index)
	w.compression, w.dry, w.strict = p.text("encoding"), p.flag("dry"), p.flag("strict")
	precision := p.text("precision")
	unit, err := ingest.ParsePrecision(precision)
	if err := cmp.Or(p.err, err); err != nil {
		return err
	}
	points := datakit.Options{Unit: unit, SourceTag: category.sourceTag}
	switch x.contentType() {
	case jsonType:
		w.decode = points.ReadJSON
	case "application/pbjson":
		w.decode = points.ReadProtobufJSON
	case protobufType, "application/protobuf":
		w.decode = points.ReadProtobuf
	default:
		options := ingest.PointOptions{
			Precision: precision, Now: x.db.Now(), MaxBytes: ingest.MaxRequestBytes, SourceTag: category.sourceTag, Extract: w.extract, Hold: x.hold,
		}
		w.strict, w.parse = true, func(body io.Reader, emit func(*column.Batch) error) (ingest.Report, error) {
			return ingest.ReadPoints(body, options, emit)
		}
	}
	return h.storeAndReport(x, w)
}

func serveClock(x *exchange) error {
	return x.replyJSON(http.StatusOK, map[string]int64{"timestamp_sec": x.db.Now().Unix()})
}

func (h *Handler) serveTokenCheck(x *exchange) error {
	if err := h.authorize(x, x.request.PathValue("token")); err != nil {
		return err
	}
	return x.replyJSON(http.StatusOK, map[string]any{"code": http.StatusOK, "errorCode": "", "message": ""})
}

// servePull says that there are no remote filters or pipelines, and when to ask again.
func servePull(x *exchange) error {
	return x.replyJSON(http.StatusOK, map[string]any{"filters": struct{}{}, "pull_interval": 5 * time.Minute})
}

// serveUsage discards a report that exists for billing.
func serveUsage(x *exchange) error { return x.replyJSON(http.StatusOK, struct{}{}) }
