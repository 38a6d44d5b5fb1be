package suite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"
	"unique"

	"github.com/weirdb/weir/bench/answer"
)

// soakViews holds each materialized view, and what a row adds to it.
var soakViews = []struct {
	name, query string
	share       func(modelRow) (key string, amount float64)
}{
	{"bytes_by_service", "SELECT service, sum(bytes) FROM logs WHERE index = 'default' GROUP BY service",
		func(row modelRow) (string, float64) { return row.service.Value(), float64(row.bytes) }},
	{"errors_by_host", "SELECT host, count(*) FROM logs WHERE index = 'default' AND status >= 500 GROUP BY host",
		func(row modelRow) (string, float64) {
			if row.status < 500 {
				return "", 0
			}
			return row.host.Value(), 1
		}},
}

type modelRow struct {
	time          int64
	service, host unique.Handle[string]
	status, bytes int32
}

// soakModel is what the store and its views should hold. Views go on counting a row that has expired, but not one that is deleted.
type soakModel struct {
	rows   []modelRow
	totals map[string]map[string]float64
}

func newestFirst(a, b modelRow) int { return cmp.Compare(b.time, a.time) }

// write takes in the lines of a request. Any that were not accepted had expired, and so are the oldest.
func (m *soakModel) write(lines []byte, accepted int) error {
	var rows []modelRow
	for line := range bytes.Lines(lines) {
		var row struct {
			Time          time.Time
			Service, Host string
			Status, Bytes int32
		}
		if err := json.Unmarshal(line, &row); err != nil {
			return err
		}
		rows = append(rows, modelRow{row.Time.UnixMilli(), unique.Make(row.Service), unique.Make(row.Host), row.Status, row.Bytes})
	}
	slices.SortFunc(rows, newestFirst)
	rows = rows[:min(accepted, len(rows))]
	m.rows = append(m.rows, rows...)
	m.count(rows, 1)
	return nil
}

// remove takes out a host's rows from a time on, of which the server deleted so many, and counts them. Any others had expired.
func (m *soakModel) remove(host string, since int64, deleted int) int {
	var removed []modelRow
	wanted := unique.Make(host)
	m.rows = slices.DeleteFunc(m.rows, func(row modelRow) bool {
		matches := row.host == wanted && row.time >= since
		if matches {
			removed = append(removed, row)
		}
		return matches
	})
	slices.SortFunc(removed, newestFirst)
	m.count(removed[:min(deleted, len(removed))], -1)
	return len(removed)
}

// expire forgets the rows before a time, and counts those that are left, and those among them that are after another.
func (m *soakModel) expire(before, after int64) (left, later int) {
	m.rows = slices.DeleteFunc(m.rows, func(row modelRow) bool { return row.time < before })
	for _, row := range m.rows {
		if row.time > after {
			later++
		}
	}
	return len(m.rows), later
}

func (m *soakModel) count(rows []modelRow, sign float64) {
	for _, view := range soakViews {
		if m.totals[view.name] == nil {
			m.totals[view.name] = map[string]float64{}
		}
		for _, row := range rows {
			key, amount := view.share(row)
			m.totals[view.name][key] += sign * amount
		}
	}
}

func (m *soakModel) view(name string) (want answer.Answer) {
	for key, total := range m.totals[name] {
		if total != 0 {
			want.Cells = append(want.Cells, answer.Cell{Key: key, Value: total})
		}
	}
	return want
}
