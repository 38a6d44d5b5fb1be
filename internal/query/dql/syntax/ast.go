package syntax

import "time"

// Span is a range of byte offsets in the parsed text, with End exclusive.
// Parentheses around a node are outside its span.
type Span struct{ Start, End int }

// Pos returns the span itself, which makes every struct embedding it a Node.
func (s Span) Pos() Span { return s }

// Node is any part of a syntax tree.
type Node interface{ Pos() Span }

// Statement is a *Query, a *Show or an *Outer.
type Statement interface {
	Node
	statement()
}

// Expr is an expression. A *Query is one too, when it is a subquery.
type Expr interface {
	Node
	expr()
}

// Query reads rows. Omitted and empty parts are nil.
type Query struct {
	Span
	Namespace *Name // in the case it was written in
	Indexes   []*String
	Sources   []Expr // *Name, *String, *Star, *Regex or *Query
	Select    []*Item
	Where     []Expr // all must hold
	Time      *Time
	Shift     *Duration
	By        []*Item
	Having    []Expr // all must hold
	Paging
}

// Show is a call to a function whose name starts with show_.
type Show struct {
	Span
	Call  *Call
	Where []Expr
	Time  *Time
	Paging
}

// Outer is f(...).g(...), with the calls in written order. A quoted inner
// query stays a *String or a backquoted *Name, for the caller to parse.
type Outer struct {
	Span
	Calls []*Call
}

// Paging holds the ordering and limiting clauses. Counts are never negative.
type Paging struct {
	OrderBy  []*SortKey
	Limit    *Int
	Offset   *Int
	SOrderBy []*SortKey
	SLimit   *Int
	SOffset  *Int
}

// SortKey is one key of ORDER BY or SORDER BY.
type SortKey struct {
	Span
	Expr Expr
	Desc bool
}

// Item is one entry of a select list or of BY.
type Item struct {
	Span
	Expr  Expr
	Alias *Name // an alias written as a string counts as Quoted
}

// Time is the bracketed time clause. Empty slots are nil.
type Time struct {
	Span
	Preset   Preset // excludes From, To, Sliding and Rollup
	From, To Expr   // *Duration (ago), *Int (an epoch of unstated unit) or *Date
	Step     *Duration
	AutoStep bool // excludes Step
	Sliding  *Duration
	Rollup   *Call // its arguments are positional numbers
}

// Preset is a named time range, spelt as in DQL, or "" for none.
type Preset string

// The presets.
const (
	Today     Preset = "today"
	Yesterday Preset = "yesterday"
	ThisWeek  Preset = "this week"
	LastWeek  Preset = "last week"
	ThisMonth Preset = "this month"
	LastMonth Preset = "last month"
)

// Name is a field, source, alias, namespace or function name.
type Name struct {
	Span
	Text   string
	Quoted bool // written in backquotes or as identifier("...")
}

// Star is * or `*`.
type Star struct{ Span }

// Nil is nil or null.
type Nil struct{ Span }

// Bool is true or false.
type Bool struct {
	Span
	Value bool
}

// Int is an integer literal. A minus sign before any number is part of it.
type Int struct {
	Span
	Value int64
}

// Uint is an integer literal above the range of int64.
type Uint struct {
	Span
	Value uint64
}

// Float is a finite literal with a fraction or exponent, or an integer too
// large for 64 bits.
type Float struct {
	Span
	Value float64
}

// Duration is a literal such as 1h30m. It may be zero but not negative.
type Duration struct {
	Span
	Value time.Duration
}

// Date is a calendar date with an optional clock time, found only in a Time.
type Date struct {
	Span
	Value    time.Time // in UTC: the instant if Absolute, else the written wall-clock reading
	Absolute bool      // Z or an offset was written
}

// String is a string literal, with escapes or base64 decoded.
type String struct {
	Span
	Value string
}

// Regex is re'...', or re('...') as a source; in an expression re(...) is a
// Call. The pattern has not been compiled.
type Regex struct {
	Span
	Pattern string
}

// List is [a, b, ...].
type List struct {
	Span
	Items []Expr
}

// Call is a function call.
type Call struct {
	Span
	Func *Name // in lower case
	Args []*Arg
}

// Arg is one argument, [Name =] Value [AS Alias]. The argument of f(a = 1) is
// named, while those of f((a = 1)) and f(a = 1 AND b) are conditions.
type Arg struct {
	Span
	Name  *Name
	Value Expr
	Alias *Name
}

// Unary applies OpNot, OpSub or OpAdd to one operand.
type Unary struct {
	Span
	Op      Op
	Operand Expr
}

// Binary is arithmetic, a comparison or a membership test.
type Binary struct {
	Span
	Op          Op
	Left, Right Expr
}

// Logical joins two or more operands with OpAnd or OpOr.
type Logical struct {
	Span
	Op       Op
	Operands []Expr
}

// Shift is "Expr SHIFT By".
type Shift struct {
	Span
	Expr Expr
	By   *Duration
}

// Case is CASE WHEN ... THEN ... [ELSE ...] END.
type Case struct {
	Span
	Whens []*When
	Else  Expr
}

// When is one branch of a Case.
type When struct {
	Span
	Condition, Result Expr
}

// Op is an operator, in its canonical spelling.
type Op string

// The operators.
const (
	OpOr       Op = "OR"
	OpAnd      Op = "AND"
	OpNot      Op = "NOT"
	OpEq       Op = "="
	OpNe       Op = "!="
	OpLt       Op = "<"
	OpLe       Op = "<="
	OpGt       Op = ">"
	OpGe       Op = ">="
	OpMatch    Op = "=~"
	OpNotMatch Op = "!~"
	OpIn       Op = "IN"
	OpNotIn    Op = "NOT IN"
	OpAdd      Op = "+"
	OpSub      Op = "-"
	OpMul      Op = "*"
	OpDiv      Op = "/"
	OpMod      Op = "%"
	OpPow      Op = "^"
)

func (*Query) statement() {}
func (*Show) statement()  {}
func (*Outer) statement() {}

func (*Query) expr()    {}
func (*Name) expr()     {}
func (*Star) expr()     {}
func (*Nil) expr()      {}
func (*Bool) expr()     {}
func (*Int) expr()      {}
func (*Uint) expr()     {}
func (*Float) expr()    {}
func (*Duration) expr() {}
func (*Date) expr()     {}
func (*String) expr()   {}
func (*Regex) expr()    {}
func (*List) expr()     {}
func (*Call) expr()     {}
func (*Unary) expr()    {}
func (*Binary) expr()   {}
func (*Logical) expr()  {}
func (*Shift) expr()    {}
func (*Case) expr()     {}
