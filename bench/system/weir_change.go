package system

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/workload"
)

// WriteTo stores JSON lines in an index, and counts those that retention let in.
func (w *Weir) WriteTo(ctx context.Context, index string, lines []byte) (accepted int, _ error) {
	var reply struct{ Accepted int }
	err := w.exchange(ctx, weirIngestPath+"?index="+index, "application/x-ndjson", lines, &reply)
	return reply.Accepted, err
}

// Delete removes the rows that a selector has in a range, and counts them.
func (w *Weir) Delete(ctx context.Context, selector string, times workload.Range) (deleted int, _ error) {
	var reply struct{ Deleted int }
	form := url.Values{"q": {selector}, "start": {fmt.Sprint(times.Start)}, "end": {fmt.Sprint(times.End)}}
	err := w.exchange(ctx, "/v1/delete", "application/x-www-form-urlencoded", []byte(form.Encode()), &reply)
	return reply.Deleted, err
}

// SQL runs a statement that gives no rows, or rows of a key and a number.
func (w *Weir) SQL(ctx context.Context, statement string) (result answer.Answer, _ error) {
	var reply struct{ Results []struct{ Rows [][2]any } }
	if err := w.exchange(ctx, "/v1/sql", "text/plain", []byte(statement), &reply); err != nil || len(reply.Results) == 0 {
		return result, err
	}
	for _, row := range reply.Results[0].Rows {
		value, isNumber := row[1].(float64)
		if !isNumber {
			return result, fmt.Errorf("%s gave the row %v", statement, row)
		}
		result.Cells = append(result.Cells, answer.Cell{Key: fmt.Sprint(row[0]), Value: value})
	}
	return result, nil
}

func (w *Weir) exchange(ctx context.Context, path, contentType string, body []byte, reply any) error {
	encoded, _, err := w.call(ctx, http.MethodPost, path, contentType, body)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, reply)
}
