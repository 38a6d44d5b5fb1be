package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/api/render"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

// maxAnswerBytes bounds the rows of one answer, which is held whole so that an error can have its status.
const maxAnswerBytes = 64 << 20

var errNoCopy = types.Errorf(types.FeatureNotSupported, "COPY needs a PostgreSQL client, such as psql")

// sqlRequest is one or more statements. Only a lone one may have parameters.
type sqlRequest struct {
	Query  string            `json:"query"`
	Params []json.RawMessage `json:"params"`
}

func (h *Handler) readSQL(x *exchange, p *parameters) (request sqlRequest, err error) {
	body, err := h.readWholeBody(x)
	if request.Query = p.text("q"); err != nil {
		return request, err
	}
	switch trimmed := bytes.TrimSpace(body); {
	case len(trimmed) > 0 && request.Query != "":
		return request, badRequest("give the SQL as q or as the body, not both")
	case bytes.HasPrefix(trimmed, []byte("{")):
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil || decoder.More() {
			return request, badRequest(`the body is not one object such as {"query": "SELECT $1", "params": [1]}: %v`, err)
		}
	case bytes.HasPrefix(trimmed, []byte("q=")):
		return request, badRequest("this route takes no form; send the SQL itself as the body")
	case len(trimmed) > 0:
		request.Query = strings.TrimPrefix(string(body), "\uFEFF")
	}
	if strings.TrimSpace(request.Query) == "" {
		return request, badRequest("give SQL as the body, or as q")
	}
	return request, nil
}

func (h *Handler) serveSQL(x *exchange) error {
	p := parseParameters(x.request.URL.RawQuery)
	request, err := h.readSQL(x, p)
	format, zone, scan := cmp.Or(p.text("format"), "json"), p.zone(), p.flag("disable_streaming_aggregation")
	if err := cmp.Or(p.closeStrictly(), err); err != nil {
		return err
	}
	write, contentType := render.SQLJSON, jsonType
	switch format {
	case "json":
	case "table":
		write, contentType = render.SQLTable, textType
	case "csv":
		write, contentType = render.SQLCSV, csvType
	default:
		return unknownFormat(format)
	}
	a := &sqlAnswer{session: x.db.SQL.NewSession(), account: x.db.OpenQueryAccount(), started: time.Now()}
	defer a.account.Close()
	defer a.session.Close()
	readOnly := x.request.Method != http.MethodPost
	for name, value := range map[string]any{"timezone": zoneSetting(zone), "default_transaction_read_only": readOnly, "streaming_aggregation": !scan} {
		err = cmp.Or(err, a.session.Configure(name, fmt.Sprint(value)))
	}
	if err == nil {
		err = a.run(x.request.Context(), request, readOnly)
	}
	if err != nil {
		return &sqlError{request.Query, err}
	}
	x.Header().Set("Content-Type", contentType)
	for _, s := range a.statements {
		h.metrics.rowsScanned.Add(float64(s.RowsScanned))
		if format == "csv" {
			x.Header()[WarningHeader] = append(x.Header()[WarningHeader], s.Notices...)
		}
	}
	return write(x, a.statements)
}

// zoneSetting spells a zone for SQL, where an offset after a name has the opposite sign.
func zoneSetting(zone *time.Location) string {
	now := time.Now().In(zone)
	if start, end := now.ZoneBounds(); zone != time.UTC && start.IsZero() && end.IsZero() {
		_, offset := now.Zone()
		zone = calendar.FixedZone(int64(offset))
	}
	return zone.String()
}

// sqlAnswer is the session.Client of one request.
type sqlAnswer struct {
	session    *session.Session
	account    *memory.Account
	statements []*render.Statement
	current    render.Statement
	started    time.Time
}

func (a *sqlAnswer) run(ctx context.Context, request sqlRequest, readOnly bool) error {
	var err error
	if readOnly || request.Params != nil {
		err = a.runOne(ctx, request, readOnly)
	} else {
		err = a.session.Script(ctx, request.Query, a, a.finish)
	}
	if err == nil && a.session.Status() != 'I' {
		return types.Errorf(types.ActiveTransaction, "the transaction was rolled back, because the request ended without COMMIT")
	}
	return err
}

func (a *sqlAnswer) runOne(ctx context.Context, request sqlRequest, readOnly bool) error {
	parsed, err := sql.Parse(request.Query)
	if err != nil {
		return err
	} else if len(parsed) != 1 {
		return types.Errorf(types.SyntaxError, "a GET, or a request with params, takes one statement")
	}
	wanted, columns, err := a.session.Describe(ctx, parsed[0], nil)
	if err != nil {
		return err
	} else if readOnly && columns == nil {
		return types.Errorf(types.ReadOnlyTransaction, "a GET takes only a query; send this with POST")
	} else if len(wanted) != len(request.Params) {
		return types.Errorf(types.UndefinedParameter, "the statement takes %s, not %d", render.Count(len(wanted), "parameter"), len(request.Params))
	}
	params := make([]sql.Param, len(wanted))
	for i, t := range wanted {
		v, err := a.param(t, request.Params[i])
		if params[i] = (sql.Param{Type: t, Value: v}); err != nil {
			return types.Errorf(types.AsError(err).Code, "%v in parameter $%d", err, i+1)
		}
	}
	outcome, err := a.session.Execute(ctx, parsed[0], params, a)
	if err != nil {
		return err
	}
	return a.finish(outcome)
}

// param reads a jsonb as it stands, and any other type from its text or from a JSON array.
func (a *sqlAnswer) param(t types.Type, raw json.RawMessage) (column.Value, error) {
	element, isArray := t.Element()
	var text string
	var items []json.RawMessage
	switch {
	case string(raw) == "null":
		return column.Value{}, nil
	case isArray && json.Unmarshal(raw, &items) == nil:
		elements := make([]column.Value, len(items))
		for i, item := range items {
			var err error
			if elements[i], err = a.param(element, item); err != nil {
				return column.Value{}, err
			}
		}
		return types.Array(elements), nil
	case t.OID == types.JSONB.OID || json.Unmarshal(raw, &text) != nil:
		text = string(raw)
	}
	return types.Parse(t, text, a.session.Zone())
}

func (a *sqlAnswer) Begin(result session.Result) error {
	if result.Copy != nil {
		return errNoCopy
	} else if result.Streams {
		return types.Errorf(types.FeatureNotSupported, "changes() never ends; follow the view at /v1/changes/{view}, or with a PostgreSQL client")
	}
	a.current.Columns = result.Columns
	return nil
}

func (a *sqlAnswer) Rows(rows *column.Changes) error {
	rows = rows.Clone()
	if a.account.Held()+rows.Bytes() > maxAnswerBytes {
		return &types.Error{
			Code: types.ProgramLimitExceeded, Message: "the answer is larger than " + memory.Size(maxAnswerBytes),
			Hint: "Add a LIMIT, or use a PostgreSQL client. If this was a lone write with RETURNING, it has been committed.",
		}
	}
	a.current.Batches = append(a.current.Batches, rows)
	return a.account.Grow(rows.Bytes())
}

func (*sqlAnswer) CopyIn(context.Context, []types.Column, sql.Options, flow.Emit) error {
	return errNoCopy
}

func (a *sqlAnswer) Notice(notice *types.Error) {
	a.current.Notices = append(a.current.Notices, notice.Message)
}

func (a *sqlAnswer) finish(outcome session.Outcome) error {
	done := a.current
	done.Outcome, done.Zone, done.Took = outcome, a.session.Zone(), time.Since(a.started)
	a.statements, a.current, a.started = append(a.statements, &done), render.Statement{}, time.Now()
	return nil
}
