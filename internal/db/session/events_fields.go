package session

import (
	"context"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/table"
)

// fieldList describes the rows of a namespace. It never changes.
type fieldList struct {
	tables []plan.Table
	// fields are in order of name.
	fields []catalog.Column
	byName map[string]field
	span   column.Range
	// overflows says that there are fields beyond maxFields.
	hasRows, overflows bool
	otherDeletes       string
}

type field struct {
	kinds column.KindSet
	t     types.Type
	read  *expr.Expr
}

// Kinds implements optimize.Facts.
func (l *fieldList) Kinds(name string) column.KindSet {
	if name == column.SourceName || name == column.TableName {
		return optimize.KindsOf(column.String)
	} else if field, listed := l.byName[name]; listed || !l.overflows {
		return field.kinds
	}
	return column.AllKinds &^ optimize.KindsOf(column.Null)
}

// fits reports whether every value of a field is of a type, in the one form that a column of that type would have.
func (l *fieldList) fits(name string, t types.Type) bool {
	own := l.byName[name].t
	return own == t || own == types.Int8 && t == types.Float8 || l.Kinds(name) == 0
}

// reader returns what reads a field as its own type, and otherwise nil.
func (l *fieldList) reader(name string, t types.Type) *expr.Expr {
	if field := l.byName[name]; field.t == t {
		return field.read
	}
	return nil
}

// relist replaces the list, unless nothing in it has changed.
func (s *survey) relist(ctx context.Context, snapshot *table.Snapshot) error {
	list := &fieldList{tables: s.withOthers(s.tables(snapshot)), hasRows: s.bounds.Rows > 0, overflows: s.overflows, otherDeletes: s.others.deletes}
	if list.tables == nil { // A scan needs one, and this one has no rows that the grant could read.
		list.tables = []plan.Table{{Namespace: s.namespace, Index: s.grant.SomeIndex(dql.DefaultIndex)}}
	}
	if list.hasRows {
		list.span = s.bounds.Times().RoundOut(spanGrain)
	}
	same := s.list != nil && len(s.list.byName) == len(s.kinds)
	for name, kinds := range s.kinds {
		t, err := s.typeOf(ctx, snapshot, name)
		if err != nil {
			return err
		}
		same = same && s.list.byName[name].kinds == kinds && s.list.byName[name].t == t
	}
	if same {
		list.fields, list.byName, s.list = s.list.fields, s.list.byName, list
		return nil
	}
	list.byName = make(map[string]field, len(s.kinds))
	for _, name := range slices.Sorted(maps.Keys(s.kinds)) {
		f := field{kinds: s.kinds[name]}
		var err error
		if f.t, err = s.typeOf(ctx, snapshot, name); err == nil {
			f.read, err = builtin.ReadField(expr.Column(name), f.t)
		}
		if err != nil {
			return err
		}
		list.byName[name] = f
		list.fields = append(list.fields, catalog.Column{Name: name, OID: f.t.OID, Mod: f.t.Mod, Mixed: f.t == types.Text && f.kinds&numberKinds != 0})
	}
	s.list = list
	return nil
}

// typeOf returns the type that holds all the values of a field.
func (s *survey) typeOf(ctx context.Context, snapshot *table.Snapshot, name string) (types.Type, error) {
	kinds := s.kinds[name]
	fractions := kinds.Has(column.Float)
	switch {
	case kinds == optimize.KindsOf(column.Bool):
		return types.Bool, nil
	case kinds == optimize.KindsOf(column.JSON):
		return types.JSONB, nil
	case kinds&numberKinds == 0 || kinds.Has(column.Bool) || kinds.Has(column.JSON):
		return types.Text, nil
	case kinds.Has(column.String):
		words, err := s.probe(ctx, snapshot, question{field: name, trait: optimize.Wordy, times: column.AllTime})
		if words || err != nil {
			return types.Text, err
		}
		if !fractions && !kinds.Has(column.Uint) {
			if fractions, err = s.probe(ctx, snapshot, question{field: name, trait: optimize.Fractional, times: column.AllTime}); err != nil {
				return types.Text, err
			}
		}
	}
	if fractions {
		return types.Float8, nil
	} else if kinds.Has(column.Uint) {
		return types.Numeric, nil
	}
	return types.Int8, nil
}
