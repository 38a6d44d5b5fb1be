package summary

import (
	"context"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
)

const reasonTooEarly = "the summary is still being built, and lacks more rows than a sample reads"

// find returns the summaries that a query is to use.
func (m *Manager) find(ctx context.Context, uses []*Use, sampling *exec.Sampling) (map[string]*summary, error) {
	if early, err := m.tooEarly(ctx, uses, sampling); err != nil || early {
		return nil, err
	}
	return m.await(ctx, uses), nil
}

// tooEarly reports whether a query that may be sampled should pass its summaries by: none is ready,
// and one is so far from it that to wait, or to scan what it lacks, would be slower than having no summary.
func (m *Manager) tooEarly(ctx context.Context, uses []*Use, sampling *exec.Sampling) (bool, error) {
	if sampling == nil || sampling.Refusal != "" {
		return false, nil
	}
	unbuilt := m.unbuilt(uses)
	if len(unbuilt) == 0 {
		return false, nil
	}
	snapshot := m.store.Snapshot()
	defer snapshot.Release()
	run := exec.Run{Sources: m.options.Sources.Live(snapshot)}
	for use, piece := range unbuilt {
		if far, err := run.Exceeds(ctx, use.node.Input.(*plan.Scan), []*exec.Piece{piece}, sampling.Rows); err != nil || far {
			use.Reason = reasonTooEarly
			return true, err
		}
	}
	return false, nil
}

// unbuilt returns what each use whose summary is being built still lacks, or nil if any lacks nothing.
func (m *Manager) unbuilt(uses []*Use) map[*Use]*exec.Piece {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	pieces := map[*Use]*exec.Piece{}
	for _, use := range uses {
		if !use.usable {
			continue
		}
		s := m.serverOf(use, m.options.Now())
		if s == nil {
			continue
		}
		lacking := column.Ranges{use.times}
		if containsAll(s.status.states, use.states) {
			lacking = lacking.Subtract(s.status.covered)
		}
		if len(lacking) == 0 {
			return nil
		} else if s.isBuilding(use) {
			pieces[use] = &exec.Piece{Times: lacking}
		}
	}
	return pieces
}
