package system

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/workload"
)

// The values of Reply.Datasource.
const (
	FromRows      = "raw"
	FromSummaries = "streaming_aggregation"
)

// Reply is Weir's answer, and how it was made.
type Reply struct {
	answer.Answer
	Elapsed      time.Duration
	Datasource   string
	RowsScanned  int64
	StatesMerged int64
}

// Forms implements System, with streaming aggregation and sampling off.
func (w *Weir) Forms(query workload.Query) []Form {
	tolerance := answer.Exact(query.Kind)
	switch query.Kind {
	case workload.Quantile:
		tolerance.Error = 0.01
	case workload.Distinct:
		tolerance.Error = 0.03
	}
	return []Form{{Tolerance: tolerance, Ask: func(ctx context.Context, times workload.Range) (answer.Answer, time.Duration, error) {
		reply, err := w.Scan(ctx, query, times)
		return reply.Answer, reply.Elapsed, err
	}}}
}

// Ask sends a query as a dashboard would, with every option at its default.
func (w *Weir) Ask(ctx context.Context, query workload.Query, times workload.Range) (Reply, error) {
	return w.query(ctx, query, times, false, false)
}

// Scan answers a query from all of its rows.
func (w *Weir) Scan(ctx context.Context, query workload.Query, times workload.Range) (Reply, error) {
	reply, err := w.query(ctx, query, times, true, true)
	if err == nil && reply.Datasource != FromRows {
		err = fmt.Errorf("asked for a full scan, but the datasource is %q", reply.Datasource)
	}
	return reply, err
}

func (w *Weir) query(ctx context.Context, query workload.Query, times workload.Range, noSummaries, noSampling bool) (Reply, error) {
	queries := []workload.Query{query}
	body, elapsed, err := w.post(ctx, queries, times, noSummaries, noSampling)
	if err != nil {
		return Reply{}, err
	}
	replies, err := decodeReplies(body, queries)
	if err != nil {
		return Reply{}, err
	}
	replies[0].Elapsed = elapsed
	return replies[0], nil
}

func (w *Weir) post(ctx context.Context, queries []workload.Query, times workload.Range, noSummaries, noSampling bool) ([]byte, time.Duration, error) {
	var list []map[string]any
	for _, query := range queries {
		list = append(list, map[string]any{
			"query": query.DQL, "time_range": []int64{times.Start, times.End},
			"disable_streaming_aggregation": noSummaries, "disable_sampling": noSampling,
		})
	}
	request, err := json.Marshal(map[string]any{"queries": list})
	if err != nil {
		return nil, 0, err
	}
	return w.call(ctx, http.MethodPost, "/v1/query/raw", "application/json", request)
}

func decodeReplies(body []byte, queries []workload.Query) (replies []Reply, _ error) {
	var response struct{ Content []weirResult }
	if err := json.Unmarshal(body, &response); err != nil {
		return nil, err
	}
	if len(response.Content) != len(queries) {
		return nil, fmt.Errorf("want %d results, got %.200s", len(queries), body)
	}
	for i, result := range response.Content {
		parsed, err := answer.New(queries[i], result.records(queries[i]))
		if err != nil {
			return nil, err
		}
		replies = append(replies, Reply{Answer: parsed, Datasource: result.Datasource, RowsScanned: result.Stats.RowsScanned, StatesMerged: result.Stats.StatesMerged})
	}
	return replies, nil
}

type weirResult struct {
	Series []struct {
		Tags    map[string]string
		Columns []string
		Values  [][]any
	}
	Datasource string
	Stats      struct {
		RowsScanned  int64 `json:"rows_scanned"`
		StatesMerged int64 `json:"states_merged"`
	}
}

func (r weirResult) records(query workload.Query) (records []answer.Record) {
	for _, series := range r.Series {
		columns := series.Columns
		if query.Kind != workload.Newest {
			columns = []string{"time", "value"}
		}
		for _, values := range series.Values {
			record := answer.Record{}
			for name, tag := range series.Tags {
				record[name] = tag
			}
			for i, value := range values[:min(len(values), len(columns))] {
				record[columns[i]] = value
			}
			// Weir gives an empty bucket a null, where the peers give it no row.
			if !query.Stepped || record["value"] != nil {
				records = append(records, record)
			}
		}
	}
	return records
}
