package session

import (
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// The options of a materialized view.
const (
	parallelismOption = "parallelism"
	ttlOption         = "ttl"
	ttlTablesOption   = "ttl_tables"
)

var viewOptionNames = []string{parallelismOption, ttlOption, ttlTablesOption}

// maxDefaultWorkers leaves each worker about a thousand rows of a batch.
const maxDefaultWorkers = 4

type viewOptions struct {
	workers   int
	ttl       time.Duration
	ttlTables []string
}

func unknownViewOption(name string) error {
	return types.Errorf(types.InvalidParameterValue, "unrecognized parameter %q; a materialized view has %s", name, strings.Join(viewOptionNames, ", "))
}

func parseViewOptions(given sql.Options) (options viewOptions, err error) {
	options.workers = min(runtime.GOMAXPROCS(0), maxDefaultWorkers)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch value := given[name]; name {
		case parallelismOption:
			if options.workers, err = strconv.Atoi(value); err != nil || options.workers < 1 || options.workers > flow.MaxWorkers {
				return options, types.Errorf(types.InvalidParameterValue, "parallelism must be from 1 to %d, not %q", flow.MaxWorkers, value)
			}
		case ttlOption:
			interval, err := types.Parse(types.Interval, value, time.UTC)
			if err == nil {
				options.ttl, _ = types.ToGo(types.Interval, interval).(time.Duration)
			}
			if options.ttl < time.Second {
				return options, types.Errorf(types.InvalidParameterValue, "ttl must be an interval of a second or more, without months or years, such as '6 hours', not %q", value)
			}
		case ttlTablesOption:
			options.ttlTables = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
		default:
			return options, unknownViewOption(name)
		}
	}
	if options.ttlTables != nil && options.ttl == 0 {
		return options, types.Errorf(types.InvalidParameterValue, "ttl_tables needs a ttl")
	}
	return options, nil
}

// expiring returns the inputs whose rows the ttl applies to. By default it spares those that
// look like reference data: views, and tables with a primary key. If there are no others, it spares none.
func (o *viewOptions) expiring(inputs []*sql.Relation) ([]*sql.Relation, error) {
	inputs = slices.DeleteFunc(slices.Clone(inputs), func(r *sql.Relation) bool { return r.Kind == sql.View })
	for _, name := range o.ttlTables {
		if !slices.ContainsFunc(inputs, func(r *sql.Relation) bool { return r.Name == name }) {
			return nil, types.Errorf(types.InvalidParameterValue, "ttl_tables names %q, which the view does not read", name)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(inputs), func(r *sql.Relation) bool {
		if o.ttlTables != nil {
			return !slices.Contains(o.ttlTables, r.Name)
		}
		return r.Kind == sql.MaterializedView || r.PrimaryKey != nil
	})
	if len(chosen) == 0 {
		return inputs, nil
	}
	return chosen, nil
}

// expire returns the plan of a view, in which rows leave once their ttl has passed.
func (o *viewOptions) expire(q *sql.Query) (plan.Node, error) {
	if o.ttl == 0 {
		return q.Plan, nil
	}
	inputs, err := o.expiring(q.All.Relations)
	if err != nil {
		return nil, err
	}
	return plan.ReplaceSources(q.Plan, func(source plan.Node) plan.Node {
		for _, input := range inputs {
			if whole := identified(source, input); whole != nil {
				return &plan.Expire{Input: whole, Clock: &plan.Clock{Name: "now"}, After: o.ttl.Microseconds(), Keep: plan.Columns(source)}
			}
		}
		return source
	}), nil
}

// identified returns a source of this relation with enough further columns to tell its rows apart, or nil for another source.
func identified(source plan.Node, input *sql.Relation) plan.Node {
	switch source := source.(type) {
	case *plan.Read:
		if source.Relation != input.ID {
			return nil
		}
		whole := *source
		for at := range input.Columns {
			if !slices.Contains(whole.Columns, at) && (input.PrimaryKey == nil || slices.Contains(input.PrimaryKey, at)) {
				whole.Columns, whole.Names = append(slices.Clip(whole.Columns), at), append(slices.Clip(whole.Names), sql.RowColumn(at))
			}
		}
		return &whole
	case *plan.Events:
		return source.Numbered(input.Tables)
	}
	return nil
}
