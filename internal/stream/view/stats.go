package view

import (
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// Stats describes a view. Its counts of work are since its operators were last made.
type Stats struct {
	ID      uint64
	Name    string
	Phase   Phase
	Cause   error // of the last restart, while it lasts, or of the failure
	Workers int
	Plan    plan.Node

	// Progress is the share of its input that the backfill has read.
	Progress                     float64
	Position, CheckpointPosition uint64
	// Queued counts the commits that a live view has yet to apply, and Lag is the age of the oldest.
	Queued int64
	Lag    time.Duration

	Rows, Restarts int64
	// Errors counts the values that became null.
	Errors    int64
	LastError error

	// Operators has each after its inputs, and last the one that stores the rows.
	Operators []OperatorStats
}

// OperatorStats describes an operator.
type OperatorStats struct {
	flow.OperatorStats
	// DiskBytes has an estimate for each worker.
	DiskBytes []int64
}

// Stats describes every view, including those being built.
func (r *Runtime) Stats() (all []Stats) {
	queued, lag := r.queue.backlog()
	for _, v := range r.all() {
		s := Stats{ID: v.ID, Name: v.Name, Workers: int(v.workers.Load()), Plan: v.Plan, Progress: 1, Restarts: v.restarts.Load()}
		r.mu.Lock()
		s.Phase, s.Cause, s.Position = v.phase, v.cause, v.log.through.Load()
		if v.base != nil {
			s.CheckpointPosition = v.needs.Position
		}
		r.mu.Unlock()
		switch s.Phase {
		case dropped:
			continue
		case Live:
			s.Queued, s.Lag = int64(queued), lag
		case Backfilling:
			s.Progress = min(1, float64(v.rowsRead.Load())/float64(max(1, v.rowsToRead.Load())))
		}
		if graph := v.graph.Load(); graph != nil {
			s.Errors, s.LastError = graph.Failures()
			s.Errors, s.Rows = s.Errors+v.earlierErrs.Load(), graph.Rows()
			for _, operator := range graph.Stats() {
				s.Operators = append(s.Operators, OperatorStats{operator, r.diskBytes(operator, s.Workers)})
			}
		}
		all = append(all, s)
	}
	return all
}

func (r *Runtime) diskBytes(operator flow.OperatorStats, workers int) []int64 {
	sizes := make([]int64, len(operator.Workers))
	workers = min(workers, len(sizes))
	for _, prefix := range operator.Tables {
		if workers == 1 {
			sizes[0] += r.disk.Size(prefix, endOf(prefix))
			continue
		}
		for group := range state.Groups {
			start := append(slices.Clip(prefix), byte(group))
			sizes[group%workers] += r.disk.Size(start, endOf(start))
		}
	}
	return sizes
}

// Rows is about how many a view has.
func (r *Runtime) Rows(id uint64) int64 {
	if v := r.find(id); v != nil && v.graph.Load() != nil {
		return v.graph.Load().Rows()
	}
	return 0
}

// DiskBytes is about how much a view's rows and state take.
func (r *Runtime) DiskBytes(id uint64) (size int64) {
	if v := r.find(id); v != nil && v.graph.Load() != nil {
		for _, operator := range v.graph.Load().Stats() {
			for _, prefix := range operator.Tables {
				size += r.disk.Size(prefix, endOf(prefix))
			}
		}
	}
	return size
}

// Checkpoints describes the checkpoints since the start.
func (r *Runtime) Checkpoints() CheckpointStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.saved
}

// StateBytes is the memory that cached state holds.
func (r *Runtime) StateBytes() int64 { return r.pool.Bytes() }
