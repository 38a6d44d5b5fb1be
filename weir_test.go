package weir_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir"
)

func open(t *testing.T, dir string, functions ...weir.Function) *weir.DB {
	t.Helper()
	db, err := weir.Open(dir, weir.WithFunctions(functions...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(db.Close()) })
	return db
}

func expect(t *testing.T, table weir.Table, want string) {
	t.Helper()
	rows, err := table.Collect(t.Context())
	var lines []string
	for _, row := range rows.Values {
		lines = append(lines, fmt.Sprint(row))
	}
	if slices.Sort(lines); err != nil || strings.Join(lines, "") != want {
		text, _ := table.SQL()
		t.Errorf("%s\ngot %v (%v), want %s", text, lines, err, want)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func second[T any](_ T, err error) error { return err }

func TestTablesGiveTheSameOnceAndAsViews(t *testing.T) {
	db, ctx := open(t, ""), t.Context()
	must(db.Exec(ctx, `CREATE TABLE a (id int, x int, at timestamptz); CREATE TABLE "B b" (id int, y text);
		INSERT INTO a SELECT n, n * 10, timestamptz '2026-01-01' + n * n * interval '1 min' FROM generate_series(1, 3) n;
		INSERT INTO "B b" VALUES (2, 'p'), (2, 'q'), (4, 'r')`))
	a, b := db.Table("a"), db.Table("B b").As("b")
	small, on := a.Where("x < $1 -- a comment", 25), "a.id = b.id"
	counts := func(w weir.Window) weir.Table { return small.Window(w).GroupBy("window_start").Select("count(*)") }
	for i, c := range []struct {
		table weir.Table
		want  string
	}{
		{small.Where("id = 1 OR id = 3").Select("x"), "[10]"},
		{small.Where("id = 2").Select("x AS y").Where("y > $1", -1).Select("y -$1 AS z", -1), "[21]"},
		{small.Join(b.Where("y <> $1", "p"), on).Select("x, y"), "[20 q]"},
		{small.LeftJoin(b.Where("y = 'p'"), on).Select("x, y"), "[10 <nil>][20 p]"},
		{small.FullJoin(b, on).Select("x, y"), "[10 <nil>][20 p][20 q][<nil> r]"},
		{a.SemiJoin(b, on).Select("x"), "[20]"},
		{a.AntiJoin(b, on+" AND y = $1", "p").Select("x"), "[10][30]"},
		{a.Join(b, on).Where("y = 'p'").Join(a.As("c"), "c.id > b.id").Select("a.x, c.x AS z"), "[20 30]"},
		{a.As("c").LeftJoin(a.Join(b, on), "c.id = a.id").Select("c.x, y"), "[10 <nil>][20 p][20 q][30 <nil>]"},
		{b.GroupBy("id").Select("id, count(*) AS n").Where("n > 1"), "[2 2]"},
		{a.OrderBy("x DESC").Limit(2).Where("x < 30").Select("x"), "[20]"},
		{a.OrderBy("x DESC").Select("id").Limit(2).OrderBy("id").Limit(1), "[2]"},
		{a.OrderBy("x DESC").Select("-x AS x").Limit(1), "[-30]"},
		{a.OrderBy("x").Select("count(*)"), "[3]"},
		{a.As("c").Window(weir.Session("c.at", time.Hour, "c.id")).Select("c.x"), "[10][20][30]"},
		{small.Window(weir.Tumble("a.at", time.Hour)).Select("a.x"), "[10][20]"},
		{small.Expand("generate_series($1, id) AS n", 1).Select("x, n"), "[10 1][20 1][20 2]"},
		{a.Window(weir.Tumble("at", 5*time.Minute)).GroupBy("window_start").Select("sum(a.x)"), "[30][30]"},
		{counts(weir.Hop("at", 2*time.Minute, 4*time.Minute)), "[1][1][1][1]"},
		{counts(weir.Session("at", 4*time.Minute)), "[2]"},
		{counts(weir.Count("at", 2, "id")), "[1][1]"},
	} {
		expect(t, c.table, c.want)
		view, err := c.table.Materialize(ctx, fmt.Sprint("View ", i))
		if err != nil {
			t.Fatal(i, err)
		}
		expect(t, view, c.want)
	}
	for condition, message := range map[string]string{
		"true) OR (true": "unexpected )", "true; SELECT 1": "unexpected ;", "x = 'a": "does not end", "true /* a": "does not end",
		"x = $2": "no argument for $2", "'$1' = ''": "$1 is given but not used", " ": "empty", "nothing = $1": "42703",
	} {
		expectError(t, second(a.Join(b.Where(condition, 1), on).Collect(ctx)), message)
	}
	expectError(t, second(a.Where("x = $1", make(chan int)).Collect(ctx)), "no type for a Go chan int")
	expectError(t, second(weir.Table{}.Collect(ctx)), "did not come from a DB")
}

func TestValuesSurviveEveryRoute(t *testing.T) {
	type row struct {
		UserID int64
		Text   string `weir:"the text"`
		Small  *int16
		Big    uint64
		Ratio  float64
		OK     bool
		At     time.Time
		Took   time.Duration
		Data   []byte
		Tags   []string
		Doc    map[string]int
		Note   string `weir:"-"`
	}
	want := []row{{
		math.MinInt64, `it's \' $1 -- "x"; /*`, new(int16(-3)), math.MaxUint64, math.Inf(-1), true, time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC),
		-90 * time.Minute, []byte{0, '\''}, []string{`a'"\`, "NULL", ""}, map[string]int{"k'": 1}, "",
	}, {At: time.Unix(0, 0).UTC()}}
	db, ctx := open(t, ""), t.Context()
	must(db.Exec(ctx, `CREATE TABLE t (user_id bigint PRIMARY KEY, "the text" text, small smallint, big numeric, ratio float8, ok boolean,
		at timestamptz, took interval, data bytea, tags text[], doc jsonb)`))
	check(db.Insert(ctx, "t", want))
	var got []row
	if check(must(db.Table("t").OrderBy("user_id").Collect(ctx)).Scan(&got)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	w := want[0]
	const same = `(user_id, "the text", small, big, ratio, ok, at, took, data, tags, doc) = ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`
	args := []any{w.UserID, w.Text, w.Small, w.Big, w.Ratio, w.OK, w.At, w.Took, w.Data, w.Tags, w.Doc}
	expect(t, db.Table("t").Where(same, args...).Select("count(*), $1 IS NULL", nil), "[1 true]")
	if n := must(db.Exec(ctx, "DELETE FROM t WHERE "+same, args...)); n != 1 {
		t.Errorf("parameters matched %d rows", n)
	}

	many := make([]struct{ UserID, Small int }, 10_000)
	for i := range many {
		many[i].UserID = i + 1
	}
	many[9000].Small = 1 << 20
	expectError(t, db.Insert(ctx, "t", many), "row 9000, column small")
	check(db.Insert(ctx, "t", many[:9000]))
	if e, ok := errors.AsType[*weir.Error](db.Insert(ctx, "t", many[:1])); !ok || e.Code != "23505" {
		t.Errorf("a duplicate gave %v", e)
	}
	expectError(t, db.Insert(ctx, "t", [][]any{{1}}), "1 values for 11 columns")
	check(db.Insert(ctx, "t", [][]any{{-1, "x", nil, "1.5", 2, false, "2026-01-01", "1h", nil, nil, json.RawMessage("[]")}}))
	expectError(t, second(db.Exec(ctx, "BEGIN; DELETE FROM t")), "rolled back")
	expect(t, db.Table("t").Select("count(*), sum(user_id)"), "[9002 40504499]")
	expectError(t, must(db.Query(ctx, "SELECT 300")).Scan(new([]int8)), "300 does not fit")
	expectError(t, must(db.Query(ctx, "SELECT NULL")).Scan(new([]string)), "cannot be null")
}

func TestGoFunctions(t *testing.T) {
	type piece struct {
		Index int
		Text  string
	}
	db, ctx := open(t, "",
		weir.ScalarFunc("inverse", func(n int) int { return 12 / n }),
		weir.ScalarFunc("checked", func(n *int) (string, error) {
			if n != nil && *n == 0 {
				return "", errors.New("zero is no good")
			}
			return fmt.Sprint(n == nil), nil
		}),
		weir.TableFunc("pieces", func(n int) iter.Seq[piece] {
			return func(yield func(piece) bool) {
				for i := 0; i != n && yield(piece{i, "p"}); i++ {
				}
				_ = 1 / (n - 3)
			}
		}),
		weir.AggregateFunc("seen", weir.Aggregate[map[int]bool]{
			Add: func(s map[int]bool, n int) map[int]bool { s[12/n] = true; return s },
			Merge: func(a, b map[int]bool) map[int]bool {
				for n := range b {
					a[n] = true
				}
				return a
			},
			Result: func(s map[int]bool) int { return len(s) },
		}),
	), t.Context()
	must(db.Exec(ctx, "CREATE TABLE t (n int); INSERT INTO t VALUES (0), (2), (3), (NULL)"))
	table := db.Table("t")
	for _, c := range []struct {
		table         weir.Table
		failure, want string
	}{
		{table.Select("inverse(n)"), "function inverse: panic: runtime error", "[4][6][<nil>][<nil>]"},
		{table.Select("checked(n)"), "function checked: zero is no good", "[<nil>][false][false][true]"},
		{table.Expand("pieces(n)"), "function pieces: panic", "[2 0 p][2 1 p]"},
		{table.Select("seen(n)"), "function seen: panic", "[<nil>]"},
	} {
		expectError(t, second(c.table.Collect(ctx)), c.failure)
		expect(t, must(c.table.Materialize(ctx, "v")), c.want)
	}
	must(db.Exec(ctx, "DELETE FROM t WHERE n = 0"))
	expect(t, db.Table("v"), "[2]")
	expectError(t, second(db.From("pieces(-1)").Collect(ctx)), "more than 100000 rows")
	expectError(t, second(db.Exec(ctx, "CREATE FUNCTION inverse(bigint) RETURNS int RETURN 1")), "written in Go")

	type hidden struct{ n int }
	same := weir.ScalarFunc("same", strings.ToLower)
	for message, functions := range map[string][]weir.Function{
		"must be a func":   {weir.ScalarFunc("f", 1)},
		"one result":       {weir.ScalarFunc("f", func() {})},
		"lower case":       {weir.ScalarFunc("F", strings.ToLower)},
		"built-in":         {weir.ScalarFunc("lower", strings.ToLower)},
		"already exists":   {same, same},
		"slice":            {weir.TableFunc("f", strings.ToLower)},
		"Merge":            {weir.AggregateFunc("f", weir.Aggregate[int]{Add: func(s, n int) int { return s }})},
		"Add":              {weir.AggregateFunc("f", weir.Aggregate[int]{Add: strings.ToLower})},
		"must be exported": {weir.AggregateFunc("f", weir.Aggregate[hidden]{Add: func(s hidden) int { return s.n }})},
	} {
		expectError(t, second(weir.Open("", weir.WithFunctions(functions...))), message)
	}
}

func TestViewsAcrossRestarts(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	var calls atomic.Int64
	times := func(by int) weir.Function {
		return weir.ScalarFunc("scaled", func(n int) int { calls.Add(1); return n * by })
	}
	materialize := func(db *weir.DB) weir.Table { return must(db.Table("t").Select("scaled(n)").Materialize(ctx, "v")) }
	commit := func(changes iter.Seq2[weir.Change, error]) (rows string, position uint64) {
		for change, err := range changes {
			check(err)
			var n int
			check(change.Scan(&n))
			if rows += fmt.Sprintf("[%+d %d]", change.Diff, n); change.Last {
				return rows, change.Position
			}
		}
		return rows, 0
	}

	db := open(t, dir, times(10).Version("1"))
	must(db.Exec(ctx, "CREATE TABLE t (n int); INSERT INTO t VALUES (1)"))
	_, position := commit(materialize(db).Subscribe(ctx))
	must(db.Exec(ctx, "UPDATE t SET n = 2"))
	expect(t, db.Table("v"), "[20]")
	check(db.Close())

	calls.Store(0)
	db = open(t, dir, times(10).Version("1"))
	if rows, _ := commit(materialize(db).SubscribeAfter(ctx, position)); rows != "[-1 10][+1 20]" || calls.Load() != 0 {
		t.Errorf("resuming gave %s, after %d calls", rows, calls.Load())
	}
	check(db.Close())

	db = open(t, dir)
	expectError(t, second(db.Table("v").Collect(ctx)), "scaled(integer) does not exist")
	must(db.Exec(ctx, "INSERT INTO t VALUES (3)"))
	check(db.Close())

	for _, by := range []int{100, 1000} {
		db = open(t, dir, times(by))
		expect(t, db.Table("v"), fmt.Sprintf("[%d][%d]", 2*by, 3*by))
		for _, err := range db.Table("v").SubscribeAfter(ctx, position) {
			expectError(t, err, "72000")
			break
		}
		check(db.Close())
	}
}

func TestSubscriptionsEnd(t *testing.T) {
	db := open(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	must(db.Exec(ctx, "CREATE TABLE t (n int); INSERT INTO t VALUES (1)"))
	view := must(db.Table("t").Materialize(ctx, "v"))
	end := func(changes iter.Seq2[weir.Change, error], then func()) (last error) {
		for _, last = range changes {
			then()
		}
		return last
	}
	expectError(t, end(view.Where("n > 0").Subscribe(ctx), func() {}), "Materialize first")
	expectError(t, end(db.Table("t").Subscribe(ctx), func() {}), "not a materialized view")
	if err := end(view.Subscribe(ctx), cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}
	if err := end(view.Subscribe(t.Context()), func() { check(db.Close()) }); !errors.Is(err, weir.ErrClosed) {
		t.Errorf("closing gave %v", err)
	}
	if _, err := view.Collect(t.Context()); !errors.Is(err, weir.ErrClosed) {
		t.Errorf("a query after Close gave %v", err)
	}
}
