package flow

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	left  = 0
	right = 1
)

// join keeps the rows of each side in a bag for each key. A change to one side meets the other's bag.
//
// Without a condition, a row has a match if the other bag is not empty. With one, a record for each
// row of a tracked side counts its copies and its matches.
type join struct {
	crew[joiner]
	node  *node
	plan  *plan.Join
	sides [2]joinSide
	// pairs says that matching rows are put out together, and counted that tracked rows have records.
	pairs, counted bool
}

type joinSide struct {
	router *router
	// names are the columns that are stored, and places where they are in the input.
	names  []string
	places []int
	// outputs says where each is in the output, or -1.
	outputs []int
	// tracked says that the output depends on whether a row of this side has any match.
	tracked       bool
	rows, matches *state.Table
}

func newJoin(n *node, p *plan.Join) *join {
	j := &join{node: n, plan: p, pairs: p.Kind <= plan.FullJoin}
	j.hire = j.newJoiner
	j.sides[left].tracked = p.Kind != plan.InnerJoin && p.Kind != plan.RightJoin
	j.sides[right].tracked = p.Kind == plan.RightJoin || p.Kind == plan.FullJoin
	j.counted = p.Condition != nil || n.once() && j.sides[right].tracked
	for at, input := range p.Inputs() {
		side, all := &j.sides[at], plan.Columns(input)
		var keys []*expr.Expr
		for _, key := range p.Keys {
			keys = append(keys, [...]*expr.Expr{key.Left, key.Right}[at])
		}
		side.names = slices.DeleteFunc(slices.Clone(all), func(name string) bool {
			return !slices.Contains(p.Keep, name) && !slices.Contains(p.Condition.Columns(), name)
		})
		side.router, side.places, side.outputs = n.newRouter(keys), places(side.names, all), places(side.names, p.Keep)
		if side.rows = n.newTable(); side.tracked && j.counted {
			side.matches = n.newTable()
		}
	}
	return j
}

func (j *join) push(ctx context.Context, input int, b *batch) error {
	return j.sides[input].router.route(ctx, b, func(worker int, picked []uint16) error {
		return j.get(worker).take(ctx, input, b, listed(picked, b))
	})
}

// flush ends a query that runs once with the right rows that nothing matched.
func (j *join) flush(ctx context.Context) error {
	if !j.node.once() || j.workers[0] == nil {
		return nil
	}
	w := j.workers[0]
	for partition := range w.waiting.len() {
		key := w.waiting.at(partition)
		for _, e := range w.waiting.entries(nil, partition) {
			if _, matches := w.counts(right, key, e.Bytes); matches == 0 {
				if err := w.alone(ctx, right, e, false); err != nil {
					return err
				}
			}
		}
	}
	return w.singles.flush(ctx)
}

// joiner is one worker of a join.
type joiner struct {
	*join
	worker int
	bags   [2]*state.Bags
	pairer

	// singles takes the rows that are put out without a partner. A side's values go to its vectors, and nulls to its pads.
	singles       *output
	vectors, pads [2][]*column.Vector
	mark          *column.Vector
	// waiting holds the tracked right rows of a query that runs once.
	waiting partitions

	// The rows of a batch are taken a key at a time: those of key i are byKey[runStarts[i]:runStarts[i+1]].
	distinct     keySet
	runOf, byKey []uint16
	runStarts    []int

	stored         []*column.Vector
	entries        []state.Entry
	entry, longKey []byte
	record         []byte
}

func (j *join) newJoiner(worker int) *joiner {
	w := &joiner{join: j, worker: worker, singles: j.node.newOutput(worker)}
	w.condition = j.node.newCondition(j.plan.Condition)
	if at := slices.Index(j.plan.Keep, j.plan.Mark); at >= 0 {
		w.mark = w.singles.vectors[at]
	}
	for at, side := range j.sides {
		w.bags[at], w.decoded[at] = state.NewBags(side.rows), newVectors(len(side.names))
		w.vectors[at] = make([]*column.Vector, len(side.names))
		for i, place := range side.outputs {
			if place >= 0 {
				w.vectors[at][i] = w.singles.vectors[place]
				w.pads[1-at] = append(w.pads[1-at], w.singles.vectors[place])
			}
		}
	}
	return w
}

func (w *joiner) take(ctx context.Context, input int, b *batch, rows []uint16) (err error) {
	side, other := &w.sides[input], &w.sides[1-input]
	w.stored = w.stored[:0]
	for _, place := range side.places {
		w.stored = append(w.stored, b.Vectors[place])
	}
	w.begin(input, b)
	if err := w.sortByKey(ctx, input, rows); err != nil {
		return err
	}
	for run := range w.distinct.len() {
		w.distinct.prefetchFrom(run, other.rows)
		w.distinct.prefetchFrom(run, side.rows)
		if err := w.takeRun(ctx, input, w.distinct.at(run), w.byKey[w.runStarts[run]:w.runStarts[run+1]]); err != nil {
			return err
		}
	}
	if err := w.sendPairs(ctx); err != nil {
		return err
	}
	for i := 0; i < len(rows) && side.tracked && w.counted && err == nil; i++ {
		err = w.countRow(ctx, input, int(rows[i]))
	}
	if _, full := w.node.hold(w.worker, 0, w.waiting.bytes()); err != nil || full != nil {
		return cmp.Or(err, full)
	}
	return w.singles.flush(ctx)
}

func (w *joiner) neverMatches(input, row int) bool {
	for k, v := range w.sides[input].router.values {
		if !w.plan.Keys[k].NullsMatch && v.At(row).IsNull() {
			return true
		}
	}
	return false
}

func (w *joiner) encode(row int) state.Entry {
	w.entry = column.AppendRow(w.entry[:0], w.stored, row)
	return state.Entry{Bytes: w.entry, Weight: w.input.Weight(row)}
}

// sortByKey also settles the rows that cannot match.
func (w *joiner) sortByKey(ctx context.Context, input int, rows []uint16) error {
	side := &w.sides[input]
	w.distinct.reset()
	w.runOf, w.runStarts = column.Resize(w.runOf, w.input.Rows), append(w.runStarts[:0], 0, 0)
	mayLackKeys := slices.ContainsFunc(side.router.values, func(v *column.Vector) bool { return v.Dict != nil || v.Kinds != nil || v.Kind == column.Null })
	for _, row := range rows {
		if mayLackKeys && w.neverMatches(input, int(row)) {
			if w.matches[row] = -1; !side.tracked {
				continue
			} else if err := w.alone(ctx, input, w.encode(int(row)), false); err != nil {
				return err
			}
			continue
		}
		run := int(w.distinct.add(side.router.keys.at(int(row))))
		if w.runOf[row] = uint16(run); run+2 == len(w.runStarts) {
			w.runStarts = append(w.runStarts, 0)
		}
		w.runStarts[run+2]++
	}
	for i := 2; i < len(w.runStarts); i++ {
		w.runStarts[i] += w.runStarts[i-1]
	}
	w.byKey = column.Resize(w.byKey, len(rows))
	for _, row := range rows {
		if w.matches[row] == 0 {
			next := &w.runStarts[w.runOf[row]+1]
			w.byKey[*next] = row
			*next++
		}
	}
	return nil
}

// takeRun stores the rows of one key, and shows them to the other side's.
func (w *joiner) takeRun(ctx context.Context, input int, key state.Key, rows []uint16) (err error) {
	side, other := &w.sides[input], &w.sides[1-input]
	keeps, change := !w.node.once() || input == right, int64(0)
	w.entry, w.entries = w.entry[:0], w.entries[:0]
	for i := 0; i < len(rows) && (keeps || side.tracked && !w.counted); i++ {
		start, weight := len(w.entry), w.input.Weight(int(rows[i]))
		w.entry = column.AppendRow(w.entry, w.stored, int(rows[i]))
		w.entries, change = append(w.entries, state.Entry{Bytes: w.entry[start:], Weight: weight}), change+weight
	}
	// A bag that becomes empty, or stops being so, changes whether all of the other's rows have a match.
	flips, filled := false, false
	if keeps {
		total := w.bags[input].Add(key, w.entries...)
		flips, filled = other.tracked && !w.counted && (total == 0) != (total == change), total > 0
	}
	visit := func(partner state.Entry) bool {
		if w.pairs || w.counted {
			err = w.addPairs(ctx, rows, partner)
		}
		if flips && err == nil {
			err = w.flip(ctx, 1-input, partner, filled)
		}
		return err == nil
	}
	var partners int64
	switch {
	case other.tracked && w.counted:
		w.bags[1-input].Ascend(key, nil, visit) // Each row's record must change only once.
	case w.pairs || w.counted || flips:
		partners = w.bags[1-input].Each(key, visit)
	case side.tracked:
		partners = w.bags[1-input].Total(key)
	}
	for i := 0; i < len(rows) && side.tracked && !w.counted && err == nil; i++ {
		err = w.alone(ctx, input, w.entries[i], partners > 0)
	}
	return err
}

// counts returns the copies of a tracked row and the matches of each. It leaves the key of their record in longKey.
func (w *joiner) counts(side int, key state.Key, row []byte) (copies, matches int64) {
	w.longKey = append(append(w.longKey[:0], key.Bytes...), row...)
	record, _ := w.sides[side].matches.Of(key).Get(state.KeyOf(w.longKey))
	copies, size := binary.Varint(record)
	matches, _ = binary.Varint(record[max(size, 0):])
	return copies, matches
}

// setCounts changes the record that counts last looked for.
func (w *joiner) setCounts(side int, key state.Key, copies, matches int64) {
	if records := w.sides[side].matches.Of(key); copies == 0 {
		records.Delete(state.KeyOf(w.longKey))
	} else {
		w.record = binary.AppendVarint(binary.AppendVarint(w.record[:0], copies), matches)
		records.Put(state.KeyOf(w.longKey), w.record)
	}
}

// countRow records a tracked row of the batch, once all its pairs have been tested.
func (w *joiner) countRow(ctx context.Context, input, row int) error {
	matches := w.matches[row]
	if matches < 0 {
		return nil
	}
	key, entry := w.sides[input].router.keys.at(row), w.encode(row)
	if !w.node.once() || input == right {
		copies, _ := w.counts(input, key, entry.Bytes)
		w.setCounts(input, key, copies+entry.Weight, matches)
	}
	if w.node.once() && input == right {
		partition, start := w.waiting.open(key), len(w.waiting.data)
		w.waiting.data = append(w.waiting.data, entry.Bytes...)
		w.waiting.keep(partition, start, entry.Weight)
		return nil
	}
	return w.alone(ctx, input, entry, matches > 0)
}

// addMatches changes the number of matches of a stored row.
func (w *joiner) addMatches(ctx context.Context, side int, key state.Key, row []byte, change int64) error {
	copies, before := w.counts(side, key, row)
	if w.setCounts(side, key, copies, before+change); (before == 0) == (before+change == 0) || w.node.once() {
		return nil
	}
	return w.flip(ctx, side, state.Entry{Bytes: row, Weight: copies}, before == 0)
}

// flip sends the change for a row that has gained its first match or lost its last.
func (w *joiner) flip(ctx context.Context, side int, row state.Entry, matched bool) error {
	if err := w.alone(ctx, side, state.Entry{Bytes: row.Bytes, Weight: -row.Weight}, !matched); err != nil {
		return err
	}
	return w.alone(ctx, side, row, matched)
}

// alone sends what a tracked row contributes apart from its pairs, if anything.
func (w *joiner) alone(ctx context.Context, side int, row state.Entry, matched bool) error {
	if w.plan.Kind != plan.MarkJoin && matched != (w.plan.Kind == plan.SemiJoin) {
		return nil
	}
	w.singles.read(row.Bytes, w.vectors[side])
	for _, v := range w.pads[side] {
		v.Append(column.Value{})
	}
	if w.mark != nil {
		w.mark.Append(column.BoolValue(matched))
	}
	return w.singles.end(ctx, row.Weight)
}
