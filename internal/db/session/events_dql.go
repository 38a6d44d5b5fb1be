package session

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

// DQLAnswer is the result of a DQL query, which holds memory until Release.
type DQLAnswer struct {
	*dql.Result
	Accelerated bool
	RowsScanned int64
	Release     func()
}

// describedRange stands in for bounds that are parameters, while the columns of dql() are described.
const describedRange = time.Hour

// openBounds are the start and the end that mean the same as none.
var openBounds = [...]int64{calendar.Past, calendar.Future}

// eventFunctions offers dql(query [, start, end [, step]]).
func (r *resolver) eventFunctions(name string) []*sql.Function {
	if name != "dql" {
		return nil
	}
	args := []types.Column{
		{Name: "query", Type: types.Text}, {Name: "start", Type: types.TimestampTZ}, {Name: "end", Type: types.TimestampTZ}, {Name: "step", Type: types.Interval},
	}
	return []*sql.Function{{Kind: sql.TableFunction, Name: name, Args: args, Optional: len(args) - 1, BindTable: r.bindDQL}}
}

// bindDQL runs the query, since only its result tells its columns and their types. That
// is before the statement takes its own turn among the readers, so it never holds two.
func (r *resolver) bindDQL(args []column.Value) ([]types.Column, *plan.External, error) {
	request, err := r.dqlRequest(append(args, make([]column.Value, 4-len(args))...))
	if err != nil {
		return nil, nil, err
	}
	settings := &r.session.settings
	answer, err := r.engine.options.QueryDQL(r.ctx, request, settings.values["streaming_aggregation"] == "on", settings.timeout)
	if err != nil {
		return nil, nil, dqlError(err)
	}
	if r.events.answers = append(r.events.answers, answer); answer.Truncated {
		return nil, nil, &types.Error{
			Code: types.ProgramLimitExceeded, Message: "dql() would give only the first " + strconv.Itoa(dql.DefaultRowLimit) + " rows of a series",
			Hint: "Say how many are wanted, with LIMIT in the DQL query.",
		}
	}
	for _, warning := range answer.Warnings {
		r.events.notice("dql(): %s", warning)
	}
	rows, err := newDQLRows(answer.Result)
	if err != nil {
		return nil, nil, err
	}
	return rows.columns, &plan.External{Label: "dql " + strconv.Quote(request.Text), Produce: rows.produce}, nil
}

// dqlRequest reads all four arguments. A null is one that is not given.
func (r *resolver) dqlRequest(args []column.Value) (request dql.Request, _ error) {
	request = dql.Request{Text: args[0].Text(), Zone: r.session.settings.zone, Now: r.session.Now(), Functions: r.engine.DQLFunctions(r.ctx)}
	if args[0] == sql.Undescribed {
		return request, types.Errorf(types.FeatureNotSupported, "the query of dql() cannot be a parameter, since it decides the columns")
	} else if args[0].IsNull() {
		return request, types.Errorf(types.InvalidParameterValue, "the query of dql() must not be null")
	} else if block := r.session.block; block != nil {
		request.Now = block.started
	}
	for i, bound := range []*time.Time{&request.Start, &request.End} {
		if v := args[1+i]; v.Kind() == column.Int && v.Int() != openBounds[i] {
			// Rows lie within these, and the year 1 would be taken for no bound.
			*bound = time.UnixMicro(min(max(v.Int(), column.MinTime/1000-1), column.MaxTime/1000+1))
		}
	}
	if args[1] == sql.Undescribed || args[2] == sql.Undescribed {
		request.Start, request.End = request.Now.Add(-describedRange), request.Now
	}
	if step := args[3]; step == sql.Undescribed {
		request.Interval = describedRange
	} else if !step.IsNull() {
		var fixed bool
		if request.Interval, fixed = types.ToGo(types.Interval, step).(time.Duration); types.IntervalOf(step).Sign() <= 0 {
			return request, types.Errorf(types.InvalidParameterValue, "the step of dql() must be greater than zero")
		} else if !fixed {
			return request, types.Errorf(types.InvalidParameterValue, "the step of dql() cannot contain months or years, or be longer than 10 years")
		}
	}
	return request, nil
}

func dqlError(err error) error {
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return types.Errorf(types.SyntaxError, "in dql(): %v", mistake)
	} else if mistake, ok := errors.AsType[*dql.RequestError](err); ok {
		return types.Errorf(types.InvalidParameterValue, "in dql(): %v", mistake)
	}
	return AsError(err)
}

// dqlRows is a result as a table: its time, its keys and then its values.
type dqlRows struct {
	*dql.Result
	columns []types.Column
	// values holds places in Vectors, and readers what gives each its type.
	values  []int
	readers []*expr.Expr
}

func newDQLRows(result *dql.Result) (*dqlRows, error) {
	rows := &dqlRows{Result: result}
	if !result.Timeless {
		rows.columns = append(rows.columns, types.Column{Name: column.TimeName, Type: types.TimestampTZ})
	}
	for _, name := range result.GroupBy {
		rows.columns = append(rows.columns, types.Column{Name: name, Type: types.Text})
	}
	for at := 1; at < len(result.Columns); at++ {
		if slices.Contains(result.GroupBy, result.Columns[at]) {
			continue
		}
		t := rows.typeOf(result.Vectors[at])
		reader, err := builtin.ReadField(expr.Column("value"), t)
		if err != nil {
			return nil, err
		}
		rows.columns = append(rows.columns, types.Column{Name: result.Columns[at], Type: t})
		rows.values, rows.readers = append(rows.values, at), append(rows.readers, reader)
	}
	return rows, nil
}

// typeOf makes all numbers floats where that loses nothing, so that a column keeps its type from one range to the next.
func (d *dqlRows) typeOf(values *column.Vector) types.Type {
	var kinds column.KindSet
	large := false
	for _, series := range d.Series {
		for row := series.Start; row < series.End; row++ {
			v := values.At(row)
			kinds, large = kinds.With(v.Kind()), large || (v.Kind() == column.Int || v.Kind() == column.Uint) && optimize.Extreme.Has(v)
		}
	}
	switch kinds &^= optimize.KindsOf(column.Null); {
	case kinds == optimize.KindsOf(column.Bool):
		return types.Bool
	case kinds == optimize.KindsOf(column.JSON):
		return types.JSONB
	case kinds&^numberKinds != 0:
		return types.Text
	case large && !kinds.Has(column.Float):
		return types.Numeric
	}
	return types.Float8
}

func (d *dqlRows) produce(ctx context.Context, emit func(*column.Changes) error) error {
	batch := column.NewChanges(len(d.columns))
	flush := func() error {
		if err := ctx.Err(); err != nil || batch.Rows == 0 {
			return err
		}
		err := emit(batch)
		batch.Reset()
		return err
	}
	var scratch expr.Scratch
	for _, series := range d.Series {
		for row := series.Start; row < series.End; row++ {
			if d.appendRow(batch, series, row, &scratch); batch.Rows == column.MaxRows {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	return flush()
}

func (d *dqlRows) appendRow(batch *column.Changes, series dql.Series, row int, scratch *expr.Scratch) {
	next := 0
	add := func(v column.Value) {
		batch.Vectors[next].Append(v)
		next++
	}
	if batch.Rows++; !d.Timeless {
		add(column.IntValue(d.Vectors[0].At(row).Int() * 1000))
	}
	for _, tag := range series.Tags {
		if tag == "" {
			add(column.Value{})
		} else {
			add(column.StringValue(tag))
		}
	}
	for i, at := range d.values {
		add(d.readers[i].Kernel().Unary(d.Vectors[at].At(row), scratch))
	}
}

// endEvents gives back what the statement's calls of dql() hold.
func (x *execution) endEvents() {
	for _, answer := range x.resolver.events.answers {
		x.outcome.Accelerated, x.outcome.RowsScanned = x.outcome.Accelerated || answer.Accelerated, x.outcome.RowsScanned+answer.RowsScanned
		answer.Release()
	}
	x.resolver.events.answers = nil
}
