// Package optimize joins correlated subqueries to their outer rows, and makes plans over relations cheaper.
//
// Invariants:
//   - No node is changed once it is built.
//   - The same plan and Options give the same result.
//   - A condition that may fail meets no row that it would not have met. The exception is an equality that is a
//     join's only key, each side of which is then computed for all the rows of its input.
package optimize

import (
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Options tell about the relations that a plan reads.
type Options struct {
	Relations map[uint64]Relation
	// Events is by namespace, and only for a plan that runs once.
	Events map[string]Facts
	// Once says that the plan will run once, so that it may depend on sizes.
	Once bool
}

// Relation is a table or materialized view.
type Relation struct {
	Key  []KeyColumn
	Rows int64 // zero if unknown
}

// KeyColumn is a column of a primary key.
type KeyColumn struct {
	Place int
	Type  types.Type
}

// A pass returns a plan with the same rows, and the same columns in the same order.
type pass func(plan.Node, *Options) plan.Node

var passes = []pass{
	inlineShared,
	pruneColumns, // so that a window function that nothing uses does not hide a top N
	pushFilters,
	filterEvents,
	pruneColumns,
	makeThresholds,
	mergeProjects,
	pruneColumns,
	mergeProjects,
	lookUpKeys,
	computeInEvents,
	shareRepeats,
	inlineShared,
	mergeProjects,
	pickBuildSides,
}

// Plan returns a cheaper plan for the same rows. Any Join may have its equalities in its Condition.
func Plan(root plan.Node, options Options) (_ plan.Node, err error) {
	defer recoverInto(&err)
	for _, pass := range passes {
		root = pass(root, &options)
	}
	return root, nil
}

// failure carries an error from rebuilding an expression up to an exported function.
type failure struct{ error }

func must[T any](result T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return result
}

func recoverInto(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.error
	default:
		panic(r)
	}
}
