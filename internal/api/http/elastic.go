package httpapi

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/bulk"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

// elasticVersion is one to which the agents of versions 8 and 9 agree to write.
const elasticVersion = "8.19.0"

// bulkIndex reads /_bulk, /{index}/_bulk and the older /{index}/{type}/_bulk, whose type means nothing.
func bulkIndex(path string) (index string, ok bool) {
	index, ok = strings.CutSuffix(path, "/_bulk")
	index, kind, _ := strings.Cut(strings.TrimPrefix(index, "/"), "/")
	isNative := index == "v1" && slices.Contains([]string{"ingest", "write", "summaries", "monitors", "dashboards", "changes"}, kind)
	return index, ok && !isNative && !strings.Contains(kind, "/")
}

// claimElastic adds the header without which Elastic's clients refuse a reply.
func claimElastic(x *exchange) { x.Header().Set("X-Elastic-Product", "Elasticsearch") }

func (h *Handler) serveBulk(x *exchange) error {
	started := time.Now()
	w, p := h.agentWrite(x, "elasticsearch", "L")
	options := bulk.Options{TimeField: p.text("time_field")}
	if options.Index, _ = bulkIndex(x.request.URL.Path); p.err != nil {
		return p.err
	}
	var items []bulk.Item
	w.decode = func(body []byte, out *records.Writer) { items = bulk.Read(body, options, out) }
	w.once, w.itemised, w.variant = true, true, options.TimeField
	w.mayRecur = func() bool { return slices.ContainsFunc(items, bulk.Item.MayRecur) }
	result, err := h.store(x, w)
	if err != nil {
		return err
	}
	// Documents have no tags, and so no series: the store leaves out only those that are too old.
	for _, refusal := range result.ack.Refused {
		bulk.RefuseOldest(items, ingest.Refusal{Cause: refusal.Cause, Message: refusal.Message, Rows: refusal.Rows})
	}

	claimElastic(x)
	x.Header().Set("Content-Type", jsonType)
	out := bufio.NewWriterSize(x, 32<<10)
	failed := slices.ContainsFunc(items, func(item bulk.Item) bool { return item.Cause != "" })
	fmt.Fprintf(out, `{"took":%d,"errors":%t,"items":[`, time.Since(started).Milliseconds(), failed)
	for i := range items {
		text := out.AvailableBuffer()
		if i > 0 {
			text = append(text, ',')
		}
		if _, err := out.Write(appendItem(text, &items[i])); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]}\n") // Flush repeats its error.
	return out.Flush()
}

var itemErrors = map[string]string{
	records.Invalid: "document_parsing_exception", records.TooLarge: "document_parsing_exception", records.InvalidSource: "invalid_index_name_exception",
}

func appendItem(text []byte, item *bulk.Item) []byte {
	text = append(append(append(text, `{"`...), item.Action...), `":{"_index":`...)
	if text = column.AppendJSONString(text, item.Index); item.ID != "" {
		text = column.AppendJSONString(append(text, `,"_id":`...), item.ID)
	}
	if item.Cause == "" {
		return append(text, `,"result":"created","status":201}}`...)
	}
	text = append(append(text, `,"status":400,"error":{"type":"`...), cmp.Or(itemErrors[item.Cause], "illegal_argument_exception")...)
	return append(column.AppendJSONString(append(text, `","reason":`...), item.Fault), "}}}"...)
}

type object = map[string]any

// serveElasticRoot also lists the routes, for whoever tries curl.
func serveElasticRoot(x *exchange) error {
	claimElastic(x)
	tagline, routes, _ := strings.Cut(strings.TrimSpace(index), "\n\n")
	body, err := json.MarshalIndent(object{
		"name": "weir", "cluster_name": "weir", "cluster_uuid": "weir", "tagline": tagline, "routes": strings.Split(routes, "\n"),
		"version": object{
			"number": elasticVersion, "build_flavor": "default",
			"minimum_wire_compatibility_version": "7.17.0", "minimum_index_compatibility_version": "7.0.0",
		},
	}, "", "  ")
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, append(body, '\n'))
}

// serveElasticHandshake answers what agents ask before they write. Every template, policy, pipeline
// and data stream is said to exist, and one that is sent is discarded: sources need no declaring.
func serveElasticHandshake(x *exchange) error {
	claimElastic(x)
	api, rest, _ := strings.Cut(strings.Trim(x.request.URL.Path, "/"), "/")
	name := rest[strings.LastIndexByte(rest, '/')+1:]
	license := object{"uid": "weir", "type": "basic", "mode": "basic", "status": "active"}
	var reply object
	switch {
	case api == "_license", api == "_xpack" && rest == "license":
		reply = object{"license": license}
	case api == "_xpack" && rest == "":
		reply = object{"license": license, "features": object{"ilm": object{"available": true, "enabled": true}}}
	case api == "_cluster" && strings.HasPrefix(rest, "health"):
		reply = object{"cluster_name": "weir", "status": "green", "timed_out": false, "number_of_nodes": 1, "number_of_data_nodes": 1}
	case api == "_nodes":
		reply = object{"cluster_name": "weir", "nodes": object{}}
	case api == "_cat" && strings.HasPrefix(rest, "templates"):
		return x.replyAs(http.StatusOK, textType, []byte(name+"\n"))
	case api == "_ilm" && strings.HasPrefix(rest, "policy"), api == "_ingest" && strings.HasPrefix(rest, "pipeline") && name != "_simulate",
		api == "_template", api == "_alias":
		reply = object{name: object{}}
	case api == "_index_template", api == "_component_template", api == "_data_stream":
		reply = object{api[1:] + "s": []object{{"name": name}}}
	default:
		return badRequest("%.80q is not supported; of Elasticsearch's API, Weir serves /_bulk and what agents call before it", x.request.URL.Path)
	}
	if x.request.Method == http.MethodPut || x.request.Method == http.MethodPost {
		// An agent may not read the reply until it has sent the whole template.
		if _, err := io.Copy(io.Discard, x); err != nil {
			return err
		}
		reply = object{"acknowledged": true}
	}
	return x.replyJSON(http.StatusOK, reply)
}

var elasticErrors = map[int]string{
	http.StatusBadRequest: "illegal_argument_exception", http.StatusUnauthorized: "security_exception", http.StatusForbidden: "security_exception",
}

func elasticError(x *exchange, e Error) error {
	claimElastic(x)
	status, cause := agentStatus(x, e), object{"type": cmp.Or(elasticErrors[e.Status], e.Code), "reason": e.Message}
	return x.replyJSON(status, object{"status": status, "error": object{"type": cause["type"], "reason": e.Message, "root_cause": []object{cause}}})
}
