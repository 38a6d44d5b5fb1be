package weir

import (
	"crypto/rand"
	"errors"
	"strings"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/udf/native"
)

// Function is a Go function that queries can call, once it is given to WithFunctions.
//
// It must give equal results for equal arguments, and be safe for concurrent use. Its SQL types follow
// from its Go types. It is not called with a null for an argument that cannot be nil: the result is
// then null, or no rows, or an unchanged state. It may return an error after its result. That, or
// a panic, fails a query; a materialized view counts it, takes null and goes on.
type Function struct {
	name, version string
	build         func(name, source string) (*sql.Function, error)
}

// ScalarFunc makes a scalar function of a func such as func(price float64, rating int) float64.
func ScalarFunc(name string, fn any) Function {
	return Function{name: name, build: func(name, source string) (*sql.Function, error) { return native.Scalar(name, source, fn) }}
}

// TableFunc makes a table function of a func that returns a slice or an iter.Seq. If its
// elements are structs their fields are the columns, named as for Insert.
func TableFunc(name string, fn any) Function {
	return Function{name: name, build: func(name, source string) (*sql.Function, error) { return native.Table(name, source, fn) }}
}

// Aggregate describes an aggregate whose state has the type S, and starts as its zero value. A state that is a
// struct or a map is stored as JSON. The order in which rows are added and states are merged must not matter.
type Aggregate[S any] struct {
	// Add is a func(S, arguments...) S that takes in a row.
	Add any
	// Merge returns the state of the rows of two others.
	Merge func(a, b S) S
	// Retract, if set, is the inverse of Add. Without it a view computes a group again when that loses a row.
	Retract any
	// Result, if set, is a func(S) R. Without it the result is the state.
	Result any
}

// AggregateFunc makes an aggregate function.
func AggregateFunc[S any](name string, a Aggregate[S]) Function {
	return Function{name: name, build: func(name, source string) (*sql.Function, error) {
		return native.Aggregate(name, source, a.Add, a.Merge, a.Retract, a.Result)
	}}
}

// Version promises that the function computes the same for as long as it has this version. The views and summaries
// that use it are then restored at Open. Without one they are computed again, since its code may have changed.
func (f Function) Version(version string) Function {
	f.version = version
	return f
}

func (f Function) compile() (*sql.Function, error) {
	if f.name == "" || f.name != strings.ToLower(f.name) {
		return nil, errors.New("it needs a name in lower case, to which SQL folds names")
	} else if f.version == "" {
		return f.build(f.name, "unversioned "+rand.Text())
	}
	return f.build(f.name, "version "+f.version)
}
