// Package answer puts the replies of different systems into one form, and compares them.
package answer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirdb/weir/bench/workload"
)

// Record is one decoded row of a reply. It holds "time" in Unix milliseconds,
// and either the query's group field and "value", or all the fields of a log row.
// Numbers are float64s or strings, as the system sent them.
type Record map[string]any

// Cell is one value of an answer. For a log row, the key is its fields and the value its time.
type Cell struct {
	Key   string
	Value float64
}

// Answer holds a reply's cells in the order they came.
type Answer struct {
	Cells []Cell
	// Descending says that the values must come largest first.
	Descending bool
}

// New builds the answer to a query from the records of a reply.
func New(query workload.Query, records []Record) (Answer, error) {
	answer := Answer{Descending: query.Kind == workload.Top || query.Kind == workload.Newest}
	var keyFields []string
	valueField := "value"
	if query.Stepped {
		keyFields = append(keyFields, "time")
	}
	if query.By != "" {
		keyFields = append(keyFields, query.By)
	}
	if query.Kind == workload.Newest {
		keyFields, valueField = workload.Fields, "time"
	}
	for _, record := range records {
		value, err := strconv.ParseFloat(text(record[valueField]), 64)
		if err != nil {
			return answer, fmt.Errorf("%s is not a number in %v", valueField, record)
		}
		var key []string
		for _, field := range keyFields {
			key = append(key, field+"="+text(record[field]))
		}
		answer.Cells = append(answer.Cells, Cell{strings.Join(key, " "), value})
	}
	return answer, nil
}

// FromLines is New for a reply that has a JSON object for each record.
func FromLines(query workload.Query, lines []byte) (Answer, error) {
	var records []Record
	for line := range bytes.Lines(lines) {
		var record Record
		if err := json.Unmarshal(line, &record); err != nil {
			return Answer{}, fmt.Errorf("%w in %q", err, line)
		}
		records = append(records, record)
	}
	return New(query, records)
}

// Sum adds up the values.
func (a Answer) Sum() (sum float64) {
	for _, cell := range a.Cells {
		sum += cell.Value
	}
	return sum
}

// text spells 12.5 and "12.50" alike, since VictoriaLogs returns every field as it was written.
func text(value any) string {
	switch v := value.(type) {
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case string:
		if number, err := strconv.ParseFloat(v, 64); err == nil && strings.Contains(v, ".") {
			return text(number)
		}
	}
	return fmt.Sprint(value)
}
