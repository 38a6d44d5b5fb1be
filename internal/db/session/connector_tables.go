package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/stream/feed"
	"github.com/weirdb/weir/internal/stream/sink"
)

// jobColumns end the tables of feeds and of sinks.
var jobColumns = []sql.Column{
	{Name: "notice", Type: types.Text}, {Name: "failures", Type: types.Int8}, {Name: "failure", Type: types.Text}, {Name: "failed_at", Type: types.TimestampTZ},
}

var feedsTable = statusTable{rows: feedRows, columns: append([]sql.Column{
	{Name: "name", Type: types.Text}, {Name: "state", Type: types.Text}, {Name: "target", Type: types.Text},
	{Name: "topic", Type: types.Text}, {Name: "brokers", Type: types.Text}, {Name: "format", Type: types.Text},
	{Name: "offsets", Type: types.JSONB}, {Name: "lag", Type: types.Int8}, {Name: "records", Type: types.Int8}, {Name: "rows", Type: types.Int8},
	{Name: "rejected", Type: types.Int8}, {Name: "refused", Type: types.Int8}, {Name: "lost", Type: types.Int8},
}, jobColumns...)}

var sinksTable = statusTable{rows: sinkRows, columns: append([]sql.Column{
	{Name: "name", Type: types.Text}, {Name: "state", Type: types.Text}, {Name: "view", Type: types.Text},
	{Name: "target", Type: types.Text}, {Name: "address", Type: types.Text}, {Name: "format", Type: types.Text},
	{Name: "position", Type: types.Int8}, {Name: "lag_ms", Type: types.Float8}, {Name: "pending", Type: types.Int8},
	{Name: "records", Type: types.Int8}, {Name: "refused", Type: types.Int8},
}, jobColumns...)}

var topicsTable = statusTable{gather: topicRows, columns: []sql.Column{
	{Name: "topic", Type: types.Text}, {Name: "partition", Type: types.Int4}, {Name: "start_offset", Type: types.Int8},
	{Name: "end_offset", Type: types.Int8}, {Name: "bytes", Type: types.Int8}, {Name: "segments", Type: types.Int4}, {Name: "shard", Type: types.Int4},
}}

var consumersTable = statusTable{gather: consumerRows, columns: []sql.Column{
	{Name: "name", Type: types.Text}, {Name: "kind", Type: types.Text}, {Name: "topic", Type: types.Text}, {Name: "partition", Type: types.Int4},
	{Name: "next_offset", Type: types.Int8}, {Name: "end_offset", Type: types.Int8}, {Name: "lag", Type: types.Int8},
}}

// FeedStatus describes a feed.
type FeedStatus struct {
	JobStatus
	Stored feed.State
	// Lag counts offsets, and is negative until the topic has been seen.
	Lag int64

	object  *catalog.Object
	target  string
	options feedOptions
}

// Feeds describes them all.
func (e *Engine) Feeds() (all []FeedStatus) {
	for _, j := range e.jobs.list() {
		s := FeedStatus{JobStatus: j.snapshot(), Lag: -1, object: j.object, target: j.object.Text}
		if t, runs := j.task.(*feedTask); runs {
			if s.options = t.options; t.table != nil {
				s.target = t.table.Name
			}
			if s.Stored, s.Lag = t.Status(); s.options.remote == nil {
				s.Lag = e.localLag(&s)
			}
		}
		if j.object.Kind == catalog.Feed {
			all = append(all, s)
		}
	}
	return all
}

// localOffsets returns where a feed is in each partition of one of Weir's own topics, or nil.
func (e *Engine) localOffsets(s *FeedStatus) (offsets []topic.Offset) {
	t := e.options.Topics.Named(s.options.topic)
	if t == nil || s.options.remote != nil || s.Stored.Offsets == nil {
		return nil
	}
	for p := range t.Partitions {
		o := topic.Offset{Partition: topic.Partition{Topic: t.ID, Index: p}}
		if s.Stored.Topic == t.ID.String() && int(p) < len(s.Stored.Offsets) {
			o.Offset = s.Stored.Offsets[p]
		}
		offsets = append(offsets, o)
	}
	return offsets
}

// localLag is exact at any moment, also while the feed is stuck. For a topic that is spread it is what the feed last saw.
func (e *Engine) localLag(s *FeedStatus) (lag int64) {
	offsets := e.localOffsets(s)
	if offsets == nil {
		return -1
	}
	for _, o := range offsets {
		extent, err := e.options.Topics.Extent(o.Partition) // One that has just been deleted is empty.
		if errors.Is(err, topic.ErrElsewhere) {
			return s.Lag
		}
		lag += max(extent.End-o.Offset, 0)
	}
	return lag
}

// SinkStatus describes a sink.
type SinkStatus struct {
	JobStatus
	Stored sink.State
	Lag    time.Duration

	object *catalog.Object
}

// Sinks describes them all.
func (e *Engine) Sinks() (all []SinkStatus) {
	for _, j := range e.jobs.list() {
		s := SinkStatus{JobStatus: j.snapshot(), object: j.object}
		if t, runs := j.task.(*sink.Sink); runs {
			status := t.Status()
			if s.Stored = status.State; !status.Behind.IsZero() {
				s.Lag = e.options.Now().Sub(status.Behind)
			}
		}
		if j.object.Kind == catalog.Sink {
			all = append(all, s)
		}
	}
	return all
}

func (s *JobStatus) row(notice string, middle ...column.Value) []column.Value {
	return slices.Concat(
		[]column.Value{column.StringValue(s.Name), column.StringValue(s.State)}, middle,
		[]column.Value{optionalText(notice), column.IntValue(s.Failures), errorText(s.Failure), optionalTime(s.FailedAt)},
	)
}

func feedRows(e *Engine) (rows [][]column.Value) {
	for _, s := range e.Feeds() {
		var offsets []string
		for _, offset := range s.Stored.Offsets {
			offsets = append(offsets, strconv.FormatInt(offset, 10))
		}
		var lag column.Value
		if s.Lag >= 0 {
			lag = column.IntValue(s.Lag)
		}
		rows = append(rows, s.row(s.Stored.Notice,
			optionalText(s.target), optionalText(s.options.topic), optionalText(s.object.Options["brokers"]), optionalText(s.options.format),
			column.JSONValue("["+strings.Join(offsets, ", ")+"]"), lag, column.IntValue(s.Stored.Records), column.IntValue(s.Stored.Rows),
			column.IntValue(s.Stored.Rejected), column.IntValue(s.Stored.Refused), column.IntValue(s.Stored.Lost),
		))
	}
	return rows
}

func sinkRows(e *Engine) (rows [][]column.Value) {
	for _, s := range e.Sinks() {
		options, source := s.object.Options, cmp.Or(e.Catalog().ByID(s.object.Uses[0]), new(catalog.Object))
		rows = append(rows, s.row(s.Stored.Notice,
			optionalText(source.Name), optionalText(cmp.Or(options["topic"], options["index"])),
			optionalText(cmp.Or(options["brokers"], options["elasticsearch"])), optionalText(strings.ToLower(cmp.Or(options["format"], "json"))),
			column.UintValue(s.Stored.Position), millis(s.Lag), column.IntValue(s.Stored.Pending),
			column.IntValue(s.Stored.Records), column.IntValue(s.Stored.Refused),
		))
	}
	return rows
}

// extents describes every partition of the cluster.
func (e *Engine) extents(ctx context.Context) (*topic.Definitions, map[topic.Partition]topic.Extent, error) {
	if err := e.options.Spread.Confirm(ctx); err != nil {
		return nil, nil, err
	}
	defined := e.options.Topics.Definitions()
	extents, err := e.options.Spread.Extents(ctx, defined.Topics...)
	return defined, extents, err
}

func topicRows(ctx context.Context, e *Engine) (rows [][]column.Value, _ error) {
	defined, extents, err := e.extents(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range defined.Topics {
		for p := range t.Partitions {
			if extent, found := extents[topic.Partition{Topic: t.ID, Index: p}]; found {
				rows = append(rows, []column.Value{
					column.StringValue(t.Name), column.IntValue(int64(p)), column.IntValue(extent.Start),
					column.IntValue(extent.End), column.IntValue(extent.Bytes), column.IntValue(int64(extent.Segments)), column.IntValue(int64(t.Home(p))),
				})
			}
		}
	}
	return rows, nil
}

func consumerRows(ctx context.Context, e *Engine) (rows [][]column.Value, _ error) {
	defined, extents, err := e.extents(ctx)
	if err != nil {
		return nil, err
	}
	topics := e.options.Topics
	add := func(name, kind string, o topic.Offset) {
		if extent, found := extents[o.Partition]; found {
			rows = append(rows, []column.Value{
				sqlText(name), column.StringValue(kind), column.StringValue(defined.ByID(o.Topic).Name), column.IntValue(int64(o.Index)),
				column.IntValue(o.Offset), column.IntValue(extent.End), column.IntValue(max(extent.End-max(o.Offset, extent.Start), 0)),
			})
		}
	}
	for _, group := range topics.Groups() {
		for _, o := range topics.Offsets(group) {
			add(group, "group", o)
		}
	}
	for _, s := range e.Feeds() {
		for _, o := range e.localOffsets(&s) {
			add(s.Name, "feed", o)
		}
	}
	return rows, nil
}
