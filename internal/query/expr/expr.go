// Package expr is the one expression tree and the one evaluator that every query
// language, summary and view uses. It knows logic and CASE; every other function
// is a Function supplied by the caller.
//
// Invariants:
//   - An Expr is immutable, and deterministic: equal rows give equal values.
//   - Two expressions with the same String mean the same. Construction folds
//     constants and orders the operands of AND and OR, so that many which mean the
//     same also have the same String.
package expr

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// maxTextBytes bounds an expression, which aliases could otherwise inflate far beyond its query.
const maxTextBytes = 8 << 20

// costlyCost is that of a Costly function, where any other's is one.
const costlyCost = 100

// Expr is a column, a literal or a call.
type Expr struct {
	text      string
	columns   []string // sorted names of every column it reads
	value     column.Value
	fn        *Function
	args      []*Expr
	kernel    Kernel
	cost      int
	terms     int
	transient bool
	mayFail   bool
	checks    bool
}

// Function defines a scalar function.
type Function struct {
	// Name is stored in summaries, so a change of meaning needs a new name.
	Name             string
	MinArgs, MaxArgs int // MaxArgs is negative for any number
	// Costly puts the function after cheap ones in a conjunction.
	Costly bool
	// NamesValues says that it tests its first argument against a list or a pattern, as a dashboard's variable does.
	NamesValues bool
	// MayFail says that it can make a column.Failure. Every function hands on one that it is given and needs.
	MayFail bool
	// Bind prepares one call, for instance by compiling a literal pattern.
	Bind func(args []*Expr) (Kernel, error)
}

// Kernel computes one bound call. It is shared by all workers. Either Unary or Row is set.
type Kernel struct {
	// Unary takes the first argument only; Bind has consumed the rest.
	Unary func(v column.Value, s *Scratch) column.Value
	Row   func(args []column.Value, s *Scratch) column.Value
	// Vector is an optional faster form. Its arguments are flat or constant. It
	// returns one of them, or out after filling it, or nil to decline.
	Vector func(args []*column.Vector, out *column.Vector) *column.Vector
	// MayBeTrue, if set, lets a scan skip blocks when the first argument is a column.
	MayBeTrue func(ctx context.Context, block column.Block, field string) (bool, error)
	// Equivalent, if set, returns the same call made of library functions, once the values that it waits for are known.
	Equivalent func() *Expr
	// Slow says that one row may take long enough to look for cancellation after it.
	Slow bool
	// Texts, unless nil, lists the only strings for which Unary is true; nor is it true for null.
	Texts []string
	// Lookup, if set, finds among many calls of the function those that may be true of a value.
	Lookup *Lookup
}

// Lookup indexes a test of one value. The test is true only of values whose key is among its Keys, or that have none.
type Lookup struct {
	Keys func() []uint64
	// KeyOf is the same for every Lookup.
	KeyOf func(v column.Value) (key uint64, ok bool)
}

// Custom returns a function for one use. No library has it, so it must not reach a stored expression.
func Custom(name string, kernel Kernel) *Function {
	return &Function{Name: name, MinArgs: 1, MaxArgs: -1, Bind: func([]*Expr) (Kernel, error) { return kernel, nil }}
}

// Scratch is working space for a kernel. A result may point into it until the next row.
type Scratch struct {
	Text   []byte
	Hashes []uint64
	// Err, once set by a kernel, fails the evaluation.
	Err error
}

// Column refers to a column by name.
func Column(name string) *Expr {
	text := name
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && r != '#' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
		text = strconv.Quote(name)
	}
	return &Expr{text: "$" + text, columns: []string{name}, terms: 1}
}

// Literal is a constant.
func Literal(v column.Value) *Expr {
	return &Expr{text: v.String(), value: v.Clone(), mayFail: v.Failed()}
}

// Transient is a constant, such as the current time, that will be different when the query is repeated.
func Transient(v column.Value) *Expr {
	e := Literal(v)
	e.transient = true
	return e
}

// IsTransient reports whether e was built from a Transient, so that keeping its results is useless.
func (e *Expr) IsTransient() bool { return e != nil && e.transient }

// Call applies fn to args. A call that reads no column becomes a literal.
func Call(fn *Function, args ...*Expr) (*Expr, error) {
	if len(args) < fn.MinArgs || fn.MaxArgs >= 0 && len(args) > fn.MaxArgs {
		return nil, fmt.Errorf("it takes %s, not %d", fn.arity(), len(args))
	}
	size := 0
	for _, arg := range args {
		size += len(arg.text)
	}
	if size > maxTextBytes {
		return nil, fmt.Errorf("the expression is larger than %d MiB once its aliases are expanded", maxTextBytes>>20)
	}
	if fn == AndFunc || fn == OrFunc {
		return connect(fn, args), nil
	}
	kernel, err := fn.Bind(args)
	if err != nil {
		return nil, err
	}
	return newCall(fn, kernel, args)
}

func newCall(fn *Function, kernel Kernel, args []*Expr) (*Expr, error) {
	e := &Expr{fn: fn, args: args, kernel: kernel, cost: 1, terms: 1, mayFail: fn.MayFail}
	if fn.Costly {
		e.cost = costlyCost
	}
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i], e.columns = arg.text, append(e.columns, arg.columns...)
		e.cost, e.terms, e.transient = e.cost+arg.cost, e.terms+arg.terms, e.transient || arg.transient
		e.mayFail = (e.mayFail || arg.mayFail) && fn != CheckFunc
		e.checks = e.checks || arg.checks || fn == CheckFunc
	}
	if len(e.columns) == 0 {
		return fold(e)
	}
	slices.Sort(e.columns)
	e.columns, e.text = slices.Compact(e.columns), fn.Name+"("+strings.Join(texts, ", ")+")"
	return e, nil
}

func fold(e *Expr) (*Expr, error) {
	values := make([]column.Value, len(e.args))
	for i, arg := range e.args {
		values[i] = arg.value
	}
	var s Scratch
	var result *Expr
	if e.kernel.Unary != nil {
		result = Literal(e.kernel.Unary(values[0], &s))
	} else {
		result = Literal(e.kernel.Row(values, &s))
	}
	result.transient = e.transient
	return result, s.Err
}

func (f *Function) arity() string {
	switch {
	case f.MaxArgs < 0:
		return fmt.Sprintf("%d or more arguments", f.MinArgs)
	case f.MinArgs != f.MaxArgs:
		return fmt.Sprintf("%d to %d arguments", f.MinArgs, f.MaxArgs)
	case f.MinArgs == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.MinArgs)
}

// String is the canonical text. A nil Expr is the condition "true".
func (e *Expr) String() string {
	if e == nil {
		return "true"
	}
	return e.text
}

// Columns returns the sorted names of the columns that e reads. Do not change them.
func (e *Expr) Columns() []string {
	if e == nil {
		return nil
	}
	return e.columns
}

// Terms is the number of calls and column references in e.
func (e *Expr) Terms() int { return e.terms }

// AsColumn returns the name if e is a column.
func (e *Expr) AsColumn() (string, bool) {
	if e.fn != nil || len(e.columns) == 0 {
		return "", false
	}
	return e.columns[0], true
}

// AsLiteral returns the value if e is a literal.
func (e *Expr) AsLiteral() (column.Value, bool) { return e.value, len(e.columns) == 0 }

// AsCall returns the function and arguments of a call, and otherwise nil.
func (e *Expr) AsCall() (*Function, []*Expr) { return e.fn, e.args }

// AsLookup returns the field and its Lookup if e is such a test of a column, and otherwise no name.
func (e *Expr) AsLookup() (field string, _ *Lookup) {
	if e.kernel.Lookup != nil {
		field, _ = e.args[0].AsColumn()
	}
	return field, e.kernel.Lookup
}

// CostlyCalls is about how many calls of Costly functions e makes.
func (e *Expr) CostlyCalls() int { return e.cost / costlyCost }

// Kernel returns what computes a call.
func (e *Expr) Kernel() Kernel { return e.kernel }

// Same reports whether two expressions are known to mean the same.
func Same(a, b *Expr) bool { return a.String() == b.String() }

// Join spells a list of expressions.
func Join(list []*Expr) string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = e.text
	}
	return strings.Join(texts, ", ")
}
