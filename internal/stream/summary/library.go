package summary

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/expr"
)

func (o *Options) stateNamed(name string) *agg.Type {
	if t := agg.TypeNamed(name); t != nil || o.States == nil {
		return t
	}
	return o.States(name)
}

// dropUndefined removes what uses a function that has since been dropped or replaced. No query can
// ask for that, since names tell definitions apart, but it would go on running for each new row.
func (m *Manager) dropUndefined(ctx context.Context) {
	if m.options.Definitions == nil {
		return
	}
	definitions := m.options.Definitions()
	if definitions == m.definitions {
		return
	}
	m.definitions = definitions
	undefined := func(list ...*expr.Expr) bool {
		return slices.ContainsFunc(list, func(e *expr.Expr) bool {
			r := codec.NewReader(expr.Append(nil, e))
			expr.Read(r, m.options.Library)
			return r.Err() != nil
		})
	}
	for _, s := range m.list() {
		if undefined(s.shape.sources, s.shape.filter) || undefined(s.shape.keys...) {
			m.remove(ctx, s)
			continue
		}
		m.mutex.Lock()
		states := slices.Concat(s.body.states, s.demand.states)
		m.mutex.Unlock()
		for i, state := range states {
			if state.In(states) == i && (m.options.stateNamed(state.Type.Name) == nil || undefined(state.Args...)) {
				m.dropState(ctx, s, state, sighting{})
			}
		}
	}
}
