// Package workload defines what every system is given: a day of generated
// access logs, the queries over it, and the ranges and late rows that go with them.
package workload

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// Fields lists a row's fields other than its time.
var Fields = []string{
	"service", "host", "cluster", "status", "level", "method", "path", "user_id", "duration_ms", "bytes", "trace_id", "message",
}

// Range is a half-open interval of Unix milliseconds.
type Range struct{ Start, End int64 }

// Rounded moves both ends back to a multiple of grain, unless that is zero.
func (r Range) Rounded(grain time.Duration) Range {
	ms := max(1, grain.Milliseconds())
	return Range{r.Start - r.Start%ms, r.End - r.End%ms}
}

// Day holds every row.
var Day = Range{1798070400_000, 1798156800_000}

// MonthDays is the length of Month.
const MonthDays = 30

// Month ends with Day.
var Month = Range{Day.End - MonthDays*(Day.End-Day.Start), Day.End}

// Moving draws a start from the range's first hour and an end from its last.
func (r Range) Moving(random *rand.Rand) Range {
	hour := time.Hour.Milliseconds()
	return Range{r.Start + random.Int64N(hour), r.End - random.Int64N(hour)}
}

// MovingRange is Moving for Day.
func MovingRange(random *rand.Rand) Range { return Day.Moving(random) }

// Timestamp formats Unix milliseconds as the rows do.
func Timestamp(ms int64) string {
	return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}

// LateRow returns a JSON line, dated anywhere in the day, that passes the filter of every repeated query.
func LateRow(random *rand.Rand) []byte {
	const format = `{"time":%q,"service":%q,"host":"host-000","cluster":"us-east","status":500,"level":"error",` +
		`"method":"GET","path":"/api/v1/users/list","user_id":%d,"duration_ms":%.2f,"bytes":%d,` +
		`"trace_id":"%032x","message":"delivered late"}` + "\n"
	return fmt.Appendf(nil, format, Timestamp(Day.Start+random.Int64N(Day.End-Day.Start)), services[random.IntN(len(services))],
		1+random.IntN(2_000_000), 1000*random.Float64(), 1+random.IntN(10_000), random.Uint64())
}

// Dataset is a generated file of JSON lines.
type Dataset struct {
	Path        string
	Rows, Bytes int64
	// TraceID belongs to the row in the middle of the file.
	TraceID string
}

// Prepare returns the dataset with this many rows, generating it unless dir already holds it.
func Prepare(dir string, rows int64) (Dataset, error) {
	dataset := Dataset{Path: filepath.Join(dir, fmt.Sprintf("access-%d.jsonl", rows)), Rows: rows}
	if _, err := os.Stat(dataset.Path); errors.Is(err, fs.ErrNotExist) {
		if err := create(dataset.Path, rows); err != nil {
			return dataset, err
		}
	}
	file, err := os.Open(dataset.Path)
	if err != nil {
		return dataset, err
	}
	defer file.Close()
	// Reading it all spares the first system a cold file that the others find cached.
	if dataset.Bytes, err = io.Copy(io.Discard, file); err != nil {
		return dataset, err
	}
	middle := bufio.NewReader(io.NewSectionReader(file, dataset.Bytes/2, dataset.Bytes))
	if _, err := middle.ReadBytes('\n'); err != nil {
		return dataset, err
	}
	var row struct {
		TraceID string `json:"trace_id"`
	}
	err = json.NewDecoder(middle).Decode(&row)
	dataset.TraceID = row.TraceID
	return dataset, err
}

// create gives the file its name last, so that an interrupted one is never reused.
func create(path string, rows int64) error {
	file, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	if err := errors.Join(generate(file, rows), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
