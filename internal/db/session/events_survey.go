package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/warehouse"
)

const (
	// maxFields keeps SELECT * within the columns that a result may have.
	maxFields = 1500
	// spanGrain keeps the span of the rows from changing with each write.
	spanGrain = 32 * plan.Day
)

var numberKinds = optimize.KindsOf(column.Int, column.Uint, column.Float)

// eventFields remembers which fields the event tables have. A token that cannot read them all has surveys of its own.
type eventFields struct {
	mu      sync.Mutex
	surveys map[surveyKey]*survey
}

type surveyKey struct {
	namespace string
	grant     *access.Grant
	// index, unless empty, is the only one of a survey that is made for another shard.
	index string
}

func (e *eventFields) of(at int, options *Options, grant *access.Grant) *survey {
	key := surveyKey{namespace: eventNamespaces[at]}
	if grant.Need(access.Inspect) != nil {
		key.grant = grant
	}
	return e.named(key, options)
}

func (e *eventFields) named(key surveyKey, options *Options) *survey {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.surveys == nil {
		e.surveys = map[surveyKey]*survey{}
	}
	if e.surveys[key] == nil {
		e.surveys[key] = &survey{surveyKey: key, store: options.Events, warehouse: options.Warehouse, turn: make(chan struct{}, 1), probes: map[probeKey]*probe{}}
		if key.index == "" {
			e.surveys[key].network = options.Network
		}
	}
	return e.surveys[key]
}

// survey follows one namespace. It looks only at the rows after the last that it saw, and starts again after a delete.
type survey struct {
	surveyKey
	store     *table.Store
	warehouse *warehouse.Warehouse
	network   peer.Network

	// turn is a lock that a cancelled statement need not wait for. It guards the rest.
	turn            chan struct{}
	seq, lastDelete uint64
	kinds           map[string]column.KindSet
	bounds          column.Bounds
	overflows       bool
	probes          map[probeKey]*probe
	others          otherShards
	// list is nil until the first look.
	list *fieldList
}

// look returns the fields as of now, the sequence number of now, and that of the last delete.
func (s *survey) look(ctx context.Context) (list *fieldList, seq, lastDelete uint64, err error) {
	err = s.current(ctx, func(*table.Snapshot) error {
		list, seq, lastDelete = s.list, s.seq, s.lastDelete
		return nil
	})
	return list, seq, lastDelete, err
}

// current calls use, in turn, once the survey has caught up with a new snapshot.
func (s *survey) current(ctx context.Context, use func(*table.Snapshot) error) error {
	others, err := s.askOthers(ctx)
	if err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	snapshot := s.store.Snapshot()
	defer snapshot.Release()
	if s.others = others; s.list == nil || s.seq != snapshot.Seq() || others.shards > 1 {
		if err := s.catchUp(ctx, snapshot); err != nil {
			return err
		}
	}
	return use(snapshot)
}

func (s *survey) catchUp(ctx context.Context, snapshot *table.Snapshot) error {
	deletes, complete := snapshot.DeletesAfter(s.seq)
	if s.list == nil || !complete || s.list.otherDeletes != s.others.deletes || slices.ContainsFunc(deletes, func(d table.Delete) bool { return d.Table.Namespace == s.namespace }) {
		s.list, s.seq, s.lastDelete = nil, 0, snapshot.Seq()
		s.kinds, s.bounds, s.overflows = map[string]column.KindSet{}, column.Bounds{}, false
		maps.DeleteFunc(s.probes, func(_ probeKey, p *probe) bool { return p.found })
	}
	s.noteOthers()
	var buffer column.Vector
	err := s.eachBlock(ctx, snapshot, column.Selection{Times: column.Ranges{column.AllTime}, AfterSeq: s.seq}, func(block column.Block) (bool, error) {
		s.bounds = s.bounds.Union(block.Bounds())
		return true, s.noteFields(ctx, block, &buffer)
	})
	if err == nil {
		err = s.eachOffloaded(snapshot, column.Selection{Times: column.Ranges{column.AllTime}, AfterSeq: s.seq}, s.noteOffloaded)
	}
	if err == nil {
		err = s.relist(ctx, snapshot)
	}
	if err == nil {
		s.seq = snapshot.Seq()
	}
	return err
}

func (s *survey) tables(snapshot *table.Snapshot) (tables []plan.Table) {
	for _, id := range snapshot.Tables() {
		if id.Namespace == s.namespace && s.reads(id.Index) {
			tables = append(tables, plan.Table(id))
		}
	}
	return tables
}

func (s *survey) reads(index string) bool {
	return (s.index == "" || s.index == index) && s.grant.Check(access.Read, access.Index, index) == nil
}

// eachBlock stops when visit returns false.
func (s *survey) eachBlock(ctx context.Context, snapshot *table.Snapshot, selection column.Selection, visit func(column.Block) (bool, error)) error {
	for _, t := range s.tables(snapshot) {
		blocks, err := snapshot.Blocks(ctx, table.ID(t), selection)
		if err != nil {
			return err
		}
		for i, block := range blocks {
			blocks[i] = nil // A block keeps its decoded dictionaries.
			if more, err := visit(block); !more || err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
		}
	}
	return nil
}

// eachOffloaded visits the tables of which the warehouse may hold selected rows. What the loader
// noted of them stands in for those rows, so that binding a statement never waits for a scan there.
func (s *survey) eachOffloaded(snapshot *table.Snapshot, selection column.Selection, visit func(*table.Offloaded, warehouse.Contents)) error {
	for _, t := range s.tables(snapshot) {
		if o := snapshot.Offloaded(table.ID(t)); o != nil && o.Through > selection.AfterSeq && !o.Times.Empty() && len(selection.Times.Overlapping(o.Times)) > 0 {
			contents, err := s.warehouse.Contents(o)
			if err != nil {
				return err
			}
			visit(o, contents)
		}
	}
	return nil
}

func (s *survey) noteOffloaded(o *table.Offloaded, contents warehouse.Contents) {
	s.bounds = s.bounds.Union(column.Bounds{Rows: 1, MinTime: o.Times.Start, MaxTime: o.Times.End - 1})
	names, more := contents.Fields()
	s.overflows = s.overflows || more
	for _, name := range names {
		values, _ := contents.Specimens(name)
		for _, v := range values {
			s.note(name, v.Kind())
		}
	}
}

func (s *survey) note(name string, kind column.Kind) {
	switch known, listed := s.kinds[name]; {
	case kind == column.Null || known.Has(kind):
	case !listed && len(s.kinds) == maxFields:
		s.overflows = true
	default:
		s.kinds[strings.Clone(name)] = known.With(kind)
	}
}

// noteFields reads a column only if its statistics, which may overstate, have a kind not seen yet.
func (s *survey) noteFields(ctx context.Context, block column.Block, buffer *column.Vector) error {
	names, err := block.FieldNames(ctx)
	if err != nil {
		return err
	}
	rare, err := s.noteOverflow(ctx, block)
	if err != nil {
		return err
	}
	for _, name := range names {
		known, listed := s.kinds[name]
		if _, isRare := slices.BinarySearch(rare, name); isRare || !listed && s.overflows || block.Stats(name).Kinds&^known.With(column.Null) == 0 {
			continue
		}
		values, err := column.Borrow(ctx, block, name, buffer)
		if err != nil {
			return err
		}
		rows := values.Len()
		if values.All(values.Kind) || values.Dict != nil && values.Dict.All(values.Dict.Kind) {
			rows = 1
		}
		known = known.With(column.Null)
		for row := range rows {
			if kind := values.At(row).Kind(); !known.Has(kind) {
				known = known.With(kind)
				s.note(name, kind)
			}
		}
	}
	return nil
}

// noteOverflow returns the names that a block keeps in its overflow column, which would be slow to read one by one.
func (s *survey) noteOverflow(ctx context.Context, block column.Block) ([]string, error) {
	overflow, err := block.Column(ctx, column.RareName)
	if err != nil || overflow.IsConstant() && overflow.At(0).IsNull() {
		return nil, err
	}
	for row := range overflow.Len() {
		if err := column.ScanRare(overflow.At(row).Text(), func(name string, _ bool, v column.Value) { s.note(name, v.Kind()) }); err != nil {
			return nil, err
		}
	}
	return column.WithRareNames(nil, overflow)
}
