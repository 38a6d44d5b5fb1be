package httpapi

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"math"
	"net/http"
	"strconv"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/api/render"
	"github.com/weirdb/weir/internal/db"
)

// apiKeyHeader carries the token in Guance's Open API, which its Grafana plugin speaks.
const apiKeyHeader = "Df-Api-Key"

// densities are the names that the Open API has for numbers of points.
var densities = map[string]int{"lower": 60, "low": 180, "medium": 360, "high": 720}

func (h *Handler) addOpenAPIRoutes() {
	methods := []string{http.MethodGet, http.MethodPost}
	h.add(openAPIError,
		route{"/api/v1/df/query_data_v1", methods, needs(access.Read), h.serveOpenQuery},
		route{"/api/v1/df/query_data", methods, needs(access.Read), h.serveOpenQuery},
		route{"/api/v1/const/check_ping", methods, needs(access.Any), func(x *exchange) error { return x.replyJSON(http.StatusOK, newEnvelope(http.StatusOK, "", "")) }},
	)
}

// envelope is what every reply of the Open API has.
type envelope struct {
	Code      int    `json:"code"`
	Success   bool   `json:"success"`
	ErrorCode string `json:"errorCode"`
	Message   string `json:"message"`
	TraceID   string `json:"traceId"`
}

func newEnvelope(status int, code, message string) envelope {
	return envelope{status, status == http.StatusOK, code, message, rand.Text()}
}

func openAPIError(x *exchange, e Error) error {
	return x.replyJSON(e.Status, newEnvelope(e.Status, e.Code, e.Message))
}

func (h *Handler) serveOpenQuery(x *exchange) error {
	body, err := h.readQueryBody(x)
	if err != nil {
		return err
	}
	var request keys
	if err := json.Unmarshal(unwrapQueries(x, body), &request.values); err != nil {
		return badRequest("the queries must be a JSON object such as %s: %v", openExample, err)
	}
	zone := request.text("tz")
	queries, err := request.queries(x, openExample, func(k *keys) db.Query {
		inner := keys{}
		if k.decode("query", "an object", &inner.values); inner.values == nil {
			k.fail("each query must have an object named query, as in %s", openExample)
			return db.Query{}
		}
		inner.values["qtype"] = k.values["qtype"]
		q := inner.openQuery(zone)
		k.err = cmp.Or(k.err, inner.err)
		return q
	})
	if err != nil {
		return err
	}
	return h.answer(x, queries, func(answers []*db.Answer) error {
		opening, err := json.Marshal(newEnvelope(http.StatusOK, "", ""))
		if err != nil {
			return err
		}
		x.Header().Set("Content-Type", jsonType)
		return render.JSONWithin(x, string(opening[:len(opening)-1])+`,"content":{"data":`, "}}", answers, x.setLength)
	})
}

const openExample = `{"queries": [{"qtype": "dql", "query": {"q": "L::*:(count(*))"}}]}`

// unwrapQueries finds the request that the older route takes as a string: in a parameter, a form or a JSON object.
func unwrapQueries(x *exchange, body []byte) []byte {
	var wrapper map[string]json.RawMessage
	form := x.request.URL.RawQuery
	if json.Unmarshal(body, &wrapper) != nil {
		form += "&" + string(body)
	}
	parameters := parseParameters(form)
	for _, name := range []string{"queries_body", "body"} {
		text := parameters.values.Get(name)
		if raw := wrapper[name]; raw != nil && json.Unmarshal(raw, &text) != nil {
			return raw
		} else if text != "" {
			return []byte(text)
		}
	}
	return body
}

// openQuery reads the keys that the Open API spells in its own way, and then those it shares with the raw API.
func (k *keys) openQuery(defaultZone string) db.Query {
	var seconds float64
	k.decode("interval", "a number of seconds", &seconds)
	points, density := k.count("maxPointCount"), k.text("density")
	if density != "" && densities[density] == 0 {
		k.fail("density must be lower, low, medium or high, not %.40q", density)
	}
	if k.timeRange("timeRange"); seconds < 0 {
		k.fail("interval cannot be negative")
	} else if seconds > 0 {
		seconds = max(seconds, 0.001)
	}
	k.values["query"], k.values["time_range"] = k.values["q"], k.values["timeRange"]
	k.values["interval"] = strconv.AppendFloat(nil, min(math.Round(seconds*1000), math.MaxFloat64), 'g', -1, 64)
	k.values["max_point"] = strconv.AppendInt(nil, int64(cmp.Or(points, densities[density])), 10)
	return k.query(defaultZone)
}
