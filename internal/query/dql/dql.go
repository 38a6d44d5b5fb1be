// Package dql is the DQL front end. It lowers a parsed query to the logical plan,
// and shapes the plan's rows into series.
//
// Invariants:
//   - DQL's loose rules for nulls and types become explicit functions in the plan.
//   - Every error in a query is a *syntax.Error that points at its place, or a
//     *RequestError that names the option.
//   - A query within another is a plan of its own, whose result is given to the next.
//     All of them run at one snapshot.
//   - What parses but cannot run is refused, never ignored.
package dql

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/spelling"
)

const (
	// MaxPoints bounds the buckets of one series.
	MaxPoints = 100_000
	// DefaultRowLimit caps the raw rows of each series when nothing else does.
	DefaultRowLimit = 1000
	// maxTerms bounds the operators and field references of a query, each of which costs every worker a buffer.
	maxTerms = 2000
)

// Request is a query and its options. Zero values mean "not given".
type Request struct {
	Text string
	// Conditions is a further where list.
	Conditions string
	// Indexes are read if the text names none.
	Indexes []string

	Now        time.Time
	Start, End time.Time
	Interval   time.Duration
	MaxPoints  int
	AlignTime  bool
	Zone       *time.Location

	// These override the text.
	Limit, Offset, SLimit, SOffset int
	OrderBy, SOrderBy              []Ordering

	Cursor Cursor

	// Functions, if set, returns the overloads of a name that is not built in.
	Functions func(name string) ([]UserFunction, error)

	MaxDuration  time.Duration
	SingleColumn bool

	// only, unless empty, holds the times of the raw rows wanted.
	only column.Range
}

// Ordering names a column to sort by.
type Ordering struct {
	Column string
	Desc   bool
}

// RequestError is a mistake in a request's options.
type RequestError struct{ Message string }

func (e *RequestError) Error() string { return e.Message }

// Extent returns the smallest range that holds the stored rows a scan might read.
type Extent func(*plan.Scan) (column.Range, error)

// producer makes a result whose times are in nanoseconds.
type producer func(ctx context.Context, run *exec.Run) (*Result, error)

// Query is a compiled query.
type Query struct {
	// Plan holds every plan that will run.
	Plan plan.Node
	// Times is the range read; an end that was not given is at the limit of time.
	Times column.Range
	// Step is the distance between points, and Window the time that each covers.
	Step, Window time.Duration

	produce producer
	// extent returns the smallest range that holds the rows read.
	extent func() column.Range
	// These describe the result. Columns is nil if they depend on the rows.
	name             string
	columns, groupBy []string
	// joined says that it is a join, and raw that its rows are stored ones.
	joined, raw bool

	compiler *compiler // of the whole statement
}

// Compile parses and plans a request. It calls extent only if the request has no range and needs one.
func Compile(request Request, extent Extent) (q *Query, err error) {
	statement, err := syntax.Parse(request.Text)
	if err != nil {
		return nil, err
	}
	if request.Zone == nil {
		request.Zone = time.UTC
	}
	c := &compiler{request: request, text: request.Text, extent: extent}
	defer catchRefusal(&err)
	q = c.statement(statement)
	q.compiler = c
	return q, nil
}

// refusal carries an error up through the recursion of lowering, to Compile.
type refusal struct{ error }

func catchRefusal(err *error) {
	switch failure := recover().(type) {
	case nil:
	case refusal:
		*err = failure.error
	default:
		panic(failure)
	}
}

// compiler holds what lowering one query needs.
type compiler struct {
	request Request
	extent  Extent
	// text is what the nodes being lowered point into; option names it if it is not the query.
	text, option string

	// parent compiles the query that this one is within.
	parent *compiler

	query      *syntax.Query
	namespace  Namespace
	onlySource string
	rollup     aggregate
	times      column.Range
	// sliding is the query's own sliding range, and window one that window() gives the first query within it that makes points.
	sliding, window *syntax.Duration
	// isSource says that another query reads this one's rows, and seriesWanted that it needs their series.
	isSource, seriesWanted bool
	// probing says that only the extent of the rows is wanted, which extents remembers.
	probing bool
	extents map[reading]column.Range
	// shift is how much earlier the part being lowered reads.
	shift int64

	// derive is set if the query reads the result of another, which it compiles for each reading.
	derive      func(Request) *Query
	derivations map[reading]*Query
	// computed holds expressions that such a query has already computed.
	computed map[syntax.Expr]*expr.Expr

	// steps run before the plan. They include those of filterPlans, which give lists of values.
	steps       []func(context.Context, *exec.Run) error
	filterPlans []plan.Node

	// These are kept by the outermost compiler.
	terms         int
	warnings      []string
	namedSources  []namedSource
	whyExact      string
	userFunctions map[string][]UserFunction
}

// warn notes something that is valid but probably not what was meant.
func (c *compiler) warn(message string) {
	if c = c.root(); !slices.Contains(c.warnings, message) {
		c.warnings = append(c.warnings, message)
	}
}

func (c *compiler) errorAt(at syntax.Node, message, hint string) error {
	if c.option != "" {
		message = "in " + c.option + ": " + message
	}
	return syntax.NewError(c.text, at.Pos(), message, hint)
}

func (c *compiler) fail(at syntax.Node, message, hint string) {
	panic(refusal{c.errorAt(at, message, hint)})
}

func (c *compiler) failRequest(format string, args ...any) {
	panic(refusal{&RequestError{fmt.Sprintf(format, args...)}})
}

func (c *compiler) unsupported(at syntax.Node, what string) {
	c.fail(at, "this version of Weir does not support "+what, "")
}

// within lowers nodes that were parsed from a request option rather than from the query.
func (c *compiler) within(option, text string, lower func()) {
	outerText, outerOption := c.text, c.option
	c.text, c.option = text, option
	lower()
	c.text, c.option = outerText, outerOption
}

func didYouMean(word string, candidates []string) string {
	if nearest := spelling.Suggest(word, candidates); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return ""
}
