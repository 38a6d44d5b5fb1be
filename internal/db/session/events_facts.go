package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
)

// eventFacts is what one statement has been told of an event table. It remembers what the
// plan rests on, since rows may arrive between binding it and taking its snapshot.
type eventFacts struct {
	*fieldList
	ctx    context.Context
	survey *survey
	// seq is that of the snapshot which fieldList describes.
	seq      uint64
	lacked   []question
	usedSpan bool
	// err is the first that kept a question from being answered.
	err error
}

func (r *resolver) factsOf(table int) (*eventFacts, error) {
	s := r.engine.fields.of(table, &r.engine.options, access.From(r.ctx))
	if known := r.events.seen[s.namespace]; known != nil {
		return known, nil
	}
	list, seq, _, err := s.look(r.ctx)
	if err != nil {
		return nil, err
	}
	facts := &eventFacts{fieldList: list, ctx: r.ctx, survey: s, seq: seq}
	r.events.seen[s.namespace] = facts
	return facts, nil
}

// Span implements optimize.Facts.
func (f *eventFacts) Span() column.Range {
	f.usedSpan = true
	return f.span
}

// Lacks implements optimize.Facts.
func (f *eventFacts) Lacks(scan *plan.Scan, field string, trait *optimize.Trait) bool {
	if field == column.TableName {
		return trait == optimize.Empty || trait == optimize.Missing
	} else if f.Kinds(field).With(column.Null)&trait.Kinds == 0 {
		return true
	}
	q := question{field: field, trait: trait, sources: scan.Sources, times: scan.Times}
	found, err := f.survey.finds(f.ctx, q)
	if f.err = cmp.Or(f.err, err); found || err != nil {
		return false
	}
	f.lacked = append(f.lacked, q)
	return true
}

func (f *eventFacts) lacksAnywhere(field string, trait *optimize.Trait) bool {
	return f.Lacks(&plan.Scan{Times: column.AllTime}, field, trait)
}

// confirm returns errFieldsChanged unless all that a plan rests on is still so at a later sequence number.
func (f *eventFacts) confirm(ctx context.Context, root plan.Node, seq uint64) error {
	changed := false
	for _, q := range f.lacked {
		found, err := f.survey.finds(ctx, q)
		if changed = changed || found; err != nil {
			return err
		}
	}
	now, _, lastDelete, err := f.survey.look(ctx)
	if err != nil {
		return err
	}
	plan.Walk(root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && len(scan.Tables) > 0 && scan.Tables[0].Namespace == f.survey.namespace {
			changed = changed || slices.ContainsFunc(scan.Columns, func(name string) bool {
				return now.Kinds(name) != f.Kinds(name) || now.byName[name].t != f.byName[name].t
			})
		}
	})
	// The survey may be ahead of the snapshot, and would then miss rows that have since been deleted.
	if changed || lastDelete > seq || now.otherDeletes != f.otherDeletes || !slices.Equal(now.tables, f.tables) || f.usedSpan && now.span != f.span {
		return errFieldsChanged
	}
	return nil
}
