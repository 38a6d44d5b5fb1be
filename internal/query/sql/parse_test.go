package sql

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func codeOf(err error) string {
	if cause, ok := errors.AsType[*types.Error](err); ok {
		return cause.Code
	}
	return fmt.Sprint(err)
}

func TestSplitting(t *testing.T) {
	want := []string{
		`select ';', ";", $a$;$a$, e'\';', $2`,
		"insert into t values (1, ';')",
		"create function f(int) returns int begin atomic select case when true then $1 end; end",
		"select t.case, 1 as case, atomic from t",
		"select /* ; /* ; */ ; */ 1",
	}
	parsed, err := Parse(" ;" + strings.Join(want, "; -- ;\n") + ";;")
	if got := mapList(parsed, func(p *Parsed) string { return p.Text }); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	if got := mapList(parsed, func(p *Parsed) int { return p.Params }); !slices.Equal(got, []int{2, 0, 0, 0, 0}) {
		t.Errorf("parameters: %v", got)
	}
	for text, position := range map[string]int{"select 'é'; select é from from": 27, "select 1; insert into t values ('é'), ('é') on x": 48, "select 1; /* a": 11} {
		if _, err := Parse(text); codeOf(err) != types.SyntaxError || types.AsError(err).Position != position {
			t.Errorf("%s: %+v", text, types.AsError(err))
		}
	}
}

func TestLimits(t *testing.T) {
	db := newDatabase()
	nested := func(open, middle, end string, n int) string {
		return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
	}
	for _, shape := range [][3]string{
		{"1+", "1", ""}, {"- ", "1", ""}, {"not ", "true", ""}, {"abs(", "1", ")"}, {"(select ", "1", ")"}, {"", "1", "::int"}, {"(", "1", " is null)"},
		{"case when true and true then ", "1", " end"}, {"1, 2 union all select ", "1, 2", ""}, {"* from (select ", "1", ") s"},
		{"(", "true", " between true and true is null)"}, {"coalesce(1, ", "1", ", 1)"},
	} {
		// All that the limit lets through must be safe to parse.
		deepest := 0
		for step := 4096; step > 0; step /= 2 {
			if _, err := split(&lexer{text: "select " + nested(shape[0], shape[1], shape[2], deepest+step)}); err == nil {
				deepest += step
			}
		}
		if _, err := Parse("select " + nested(shape[0], shape[1], shape[2], deepest)); err != nil || deepest < 100 || deepest > maxDepth {
			t.Errorf("%q, %d deep: %v", shape, deepest, err)
		}
		if _, err := db.bind("select " + nested(shape[0], shape[1], shape[2], 10_000)); codeOf(err) != types.StatementTooComplex {
			t.Errorf("%q: %v", shape, err)
		}
	}
	if _, err := db.bind("select from logs where " + nested("status = 1 or ", "false", "", 5000)); err != nil {
		t.Errorf("a long list is not deep: %v", err)
	}
	for text, code := range map[string]string{
		"select '" + strings.Repeat("a", maxTextBytes) + "'":                      types.ProgramLimitExceeded,
		"insert into t values (f('" + strings.Repeat("a", maxParsedBytes) + "'))": types.ProgramLimitExceeded,
		"insert into t values ('" + strings.Repeat("a", maxParsedBytes) + "')":    "<nil>",
		"select 1\x00 + 1": types.CharacterNotInRepertoire,
		"select '\xff'":    types.CharacterNotInRepertoire,
	} {
		if _, err := Parse(text); codeOf(err) != code {
			t.Errorf("%.30q: %v", text, err)
		}
	}
	db.relations["v0"] = &Relation{Kind: View, Name: "v0", Query: "select 1", Columns: []Column{{Name: "n"}}}
	for i := 1; i <= 40; i++ {
		name := fmt.Sprint("v", i)
		db.relations[name] = &Relation{Kind: View, Name: name, Query: fmt.Sprintf("select a.n from v%d a, v%[1]d b", i-1), Columns: []Column{{Name: "n"}}}
	}
	if _, err := db.bind("table v40"); codeOf(err) != types.StatementTooComplex {
		t.Errorf("views that double: %v", err)
	}
}

func TestParametersAreLiterals(t *testing.T) {
	db := sampleDatabase(t)
	statement, err := db.bind("select x from r3 where x > $1 and y = $2 limit $3",
		Param{types.Unknown, column.StringValue("1")}, Param{types.Int8, column.IntValue(2)}, Param{Type: types.Unknown})
	if err != nil {
		t.Fatal(err)
	}
	if rows, err := db.run(planOf(statement)); err != nil || fmt.Sprint(rows) != "[[2]]" {
		t.Errorf("got %v, %v", rows, err)
	}
	args := must(db.bind("execute p('7', 1.6)")).(*Execute).Args
	if cast, err := CastParams(args, []types.Type{types.Int8, types.Int4}, db.scope()); err != nil || cast[0].Value.Int() != 7 || cast[1].Value.Int() != 2 {
		t.Errorf("got %v, %v", cast, err)
	}
}

func TestStandaloneExpressions(t *testing.T) {
	db := sampleDatabase(t)
	columns := []types.Column{{Name: "a", Type: types.Int4}, {Name: "b", Type: types.Int4}}
	e, to, err := BindExpr("twice(b) + a", db.scope(), columns, types.Text)
	if err != nil || to != types.Text || evaluate(exprsOf([]typed{{Expr: e}}), row{column.IntValue(1), column.IntValue(3)}, nil)[0].Text() != "7" {
		t.Errorf("got %v, %v, %v", e, to, err)
	}
	for text, code := range map[string]string{"(select 1)": types.FeatureNotSupported, "random()": types.FeatureNotSupported, "a from r1": types.SyntaxError} {
		if _, _, err := BindExpr(text, db.scope(), columns, types.Unknown); codeOf(err) != code {
			t.Errorf("%s: %v", text, err)
		}
	}
	if e, err = BindFunction(db.functions["twice"][0], db.scope()); err != nil || !slices.Equal(e.Columns(), []string{RowColumn(0)}) {
		t.Errorf("got %v, %v", e, err)
	}
	if _, err = BindFunction(db.functions["dept_name"][0], db.scope()); codeOf(err) != types.FeatureNotSupported {
		t.Errorf("a function with a query: %v", err)
	}
}

func sampleDatabase(t testing.TB) *database {
	db := newDatabase()
	for _, line := range linesOf(t, "testdata/postgres/0-tables.sql") {
		if _, _, err := db.execute(line); err != nil {
			t.Fatal(line, err)
		}
	}
	return db
}

// FuzzBind checks that any text gives a sound plan or an error of its own.
func FuzzBind(f *testing.F) {
	paths, _ := filepath.Glob("testdata/postgres/*.sql")
	for _, path := range paths {
		for _, line := range linesOf(f, path) {
			f.Add(line)
		}
	}
	db := sampleDatabase(f)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := Parse(text)
		for _, p := range parsed {
			statement, err := Bind(p, db.scope())
			_, _, describing := Describe(p, db.scope(), nil)
			_, maintaining := BindView(p.Text, db.scope())
			for _, err := range []error{err, describing, maintaining} {
				if err != nil && types.AsError(err).Code == types.InternalError {
					t.Fatal(err)
				}
			}
			if root := planOf(statement); root != nil && checkPlan(root) != nil {
				t.Fatal(checkPlan(root))
			}
		}
	})
}

func BenchmarkQuery(b *testing.B) {
	db := sampleDatabase(b)
	const query = "select d.name, count(*), sum(pay) from emp e join dept d on d.id = e.dept where score > %d group by 1 order by 2 desc limit 10"
	b.Run("parse", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			must(Parse(fmt.Sprintf(query, i)))
		}
	})
	b.Run("parse again", func(b *testing.B) {
		for b.Loop() {
			must(Parse(fmt.Sprintf(query, 0)))
		}
	})
	b.Run("bind", func(b *testing.B) {
		for p := must(Parse(fmt.Sprintf(query, 0)))[0]; b.Loop(); {
			must(Bind(p, db.scope()))
		}
	})
}

// BenchmarkInsert parses and binds 10,000 rows. A cast in the last sends them all through the parser.
func BenchmarkInsert(b *testing.B) {
	db := sampleDatabase(b)
	rows := "insert into emp (id, name, dept, hired) values " + strings.Repeat("(123456, 'some name', 12, '2020-01-01'), ", 9999)
	for _, last := range []string{"null", "null::date"} {
		b.Run(last, func(b *testing.B) {
			text := rows + "(1, 'a', 1, " + last + ")"
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				must(db.bind(text))
			}
		})
	}
}
