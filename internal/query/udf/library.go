package udf

import (
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const (
	// conversionPrefix and the name of a type name the conversion of a loose value to it.
	conversionPrefix = "loose."
	// looseSuffix follows the hash in the name of a function whose result is loose.
	looseSuffix = "_loose"
	// maxArgs is beyond what any declaration has.
	maxArgs = 1000
)

// Library finds the functions and states that summaries name, if they still mean the same.
// The zero Library has a stand-in for every name, with which a summary can be decoded but not used.
type Library struct {
	// Scope has the present definitions.
	Scope sql.Scope
}

// overloads returns the functions that may have made a name.
func (l Library) overloads(name string) []*sql.Function {
	name = strings.TrimPrefix(name, namePrefix)
	functions, _ := l.Scope.Catalog.Functions("public", name[:max(0, strings.LastIndexByte(name, '.'))])
	return functions // One that no longer compiles is lost like one that was dropped.
}

// Function is an expr.Library.
func (l Library) Function(name string) *expr.Function {
	if typeName, ok := strings.CutPrefix(name, conversionPrefix); ok {
		for _, t := range types.All() {
			if t.Name() == typeName {
				return conversionTo(t)
			}
		}
	}
	if !strings.HasPrefix(name, namePrefix) {
		return nil
	} else if l.Scope.Catalog == nil {
		return expr.Custom(name, expr.Kernel{Row: func([]column.Value, *expr.Scratch) column.Value { return column.Value{} }})
	}
	for _, f := range l.overloads(name) {
		if f.Scalar != nil && f.Scalar.Name == name {
			return f.Scalar
		} else if f.Kind != sql.ScalarFunction {
			continue
		} else if loose, err := ForDQL(f, l.Scope); err == nil && loose.Scalar.Name == name {
			return loose.Scalar
		}
	}
	return nil
}

// State returns a type of state, or nil.
func (l Library) State(name string) *agg.Type {
	args, err := strconv.Atoi(name[strings.LastIndexByte(name, '/')+1:])
	if !strings.HasPrefix(name, namePrefix) || err != nil || args < 0 || args > maxArgs {
		return nil
	} else if l.Scope.Catalog == nil {
		return stateType(name, args, new(Fold))
	}
	for _, f := range l.overloads(name) {
		if f.Aggregate != nil && f.Aggregate.State.Name == name {
			return f.Aggregate.State
		}
	}
	return nil
}
