package httpapi

import (
	"mime"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/loki"
	"github.com/weirdb/weir/internal/ingest/remotewrite"
)

const (
	protobufType  = "application/x-protobuf"
	remoteWriteV1 = "prometheus.WriteRequest"
	remoteWriteV2 = "io.prometheus.write.v2.Request"
)

func (h *Handler) serveRemoteWrite(x *exchange) error {
	w, p := h.agentWrite(x, "prometheus", "M")
	if p.err != nil {
		return p.err
	}
	w.once, w.compression = true, ingest.Snappy
	name, options, _ := mime.ParseMediaType(x.request.Header.Get("Content-Type"))
	switch message := options["proto"]; {
	case name != protobufType && name != "", message != "" && message != remoteWriteV1 && message != remoteWriteV2:
		return unsupportedType("the Content-Type must be " + protobufType + ", with proto=" + remoteWriteV1 + " or proto=" + remoteWriteV2)
	case message == remoteWriteV2:
		w.decode = remotewrite.ReadV2
	default:
		w.decode = remotewrite.ReadV1
	}
	result, err := h.store(x, w)
	// A sender counts what is missing here as failed, which a staleness marker has not.
	written := result.Accepted + result.Skipped
	if err != nil {
		written = 0
	}
	x.Header().Set("X-Prometheus-Remote-Write-Samples-Written", strconv.Itoa(written))
	x.Header().Set("X-Prometheus-Remote-Write-Histograms-Written", "0")
	x.Header().Set("X-Prometheus-Remote-Write-Exemplars-Written", "0")
	if err != nil {
		return err
	}
	return noContent(x, result)
}

func (h *Handler) serveLoki(x *exchange) error {
	w, p := h.agentWrite(x, "loki", "L")
	if p.err != nil {
		return p.err
	}
	w.once, w.decode = true, loki.ReadJSON
	if x.contentType() != jsonType {
		w.decode = loki.ReadProtobuf
		// Protobuf is always snappy, whether or not the header says so, and may be compressed again.
		w.unwrap = func(body []byte) (_ []byte, err error) {
			if outer := x.request.Header.Get("Content-Encoding"); outer != "" && !strings.EqualFold(outer, ingest.Snappy) {
				if body, err = ingest.Expand(body, outer, x.hold); err != nil {
					return nil, err
				}
			}
			return ingest.Expand(body, ingest.Snappy, x.hold)
		}
	}
	result, err := h.store(x, w)
	if err != nil {
		return err
	}
	return noContent(x, result)
}
