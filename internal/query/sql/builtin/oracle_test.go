package builtin

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/testenv/pgtest"
)

// oracle asks a real PostgreSQL. An outcome is a type and a value's text, or an SQLSTATE.
type oracle struct {
	conn  *pgx.Conn
	env   Env
	cases []testCase
}

type testCase struct{ group, query, got string }

const oracleSetup = `
SET jit = off; SET client_min_messages = error;
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
	EXECUTE 'SELECT string_agg(pg_typeof(x) || '' '' || CASE WHEN x IS NULL THEN ''NULL'' ELSE format(''<%s>'', x) END, '';'') FROM (' || query || ' OFFSET 0) t(x)' INTO result;
	RETURN coalesce(result, '');
EXCEPTION WHEN OTHERS THEN RETURN 'error ' || SQLSTATE;
END $$`

func startOracle(t *testing.T) *oracle {
	config, err := pgx.ParseConfig(pgtest.Start(t))
	if err != nil {
		t.Fatal(err)
	}
	o := new(oracle)
	// Case follows Unicode, while order follows bytes.
	for _, setup := range []string{"CREATE DATABASE unicode TEMPLATE template0 LC_CTYPE 'C.UTF-8'", oracleSetup} {
		conn, err := pgx.ConnectConfig(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
		if _, err := conn.Exec(t.Context(), setup); err != nil {
			t.Fatal(err)
		}
		o.conn, config.Database = conn, "unicode"
	}
	return o
}

func (o *oracle) setZone(t *testing.T, name string) {
	var err error
	if o.env.Zone, err = types.LoadZone(name); err == nil {
		_, err = o.conn.Exec(t.Context(), "SET TIME ZONE "+quote(name))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (o *oracle) expect(group, query, got string) {
	o.cases = append(o.cases, testCase{group, query, got})
}

// check runs the cases that have gathered, and reports the first few differences in each group.
func (o *oracle) check(t *testing.T) {
	t.Helper()
	queries := make([]string, len(o.cases))
	for i, c := range o.cases {
		queries[i] = c.query
	}
	var wants []string
	if err := o.conn.QueryRow(t.Context(), "SELECT array_agg(outcome(q)) FROM unnest($1::text[]) q", queries).Scan(&wants); err != nil {
		t.Fatal(err)
	}
	reported := map[string]int{}
	for i, c := range o.cases {
		if strings.TrimSuffix(c.got, refusedEarly) != wants[i] && !o.isKnownDifference(c, wants[i]) {
			if reported[c.group]++; reported[c.group] <= 3 {
				t.Errorf("%.300s\n\t got %.200q\n\twant %.200q", c.query, c.got, wants[i])
			}
		}
	}
	t.Logf("%d cases", len(o.cases))
	o.cases = nil
}

func errorOutcome(err error) string { return "error " + types.AsError(err).Code }

func (o *oracle) outcome(t types.Type, v value) string {
	if v.Failed() {
		return errorOutcome(v.Err())
	} else if v.IsNull() {
		return t.Base().String() + " NULL"
	}
	return fmt.Sprintf("%s <%s>", t.Base(), types.AppendText(nil, t, v, o.env.Zone))
}

func (o *oracle) literals(t *testing.T, samples []sample) []Typed {
	args := make([]Typed, len(samples))
	for i, s := range samples {
		v, err := types.Parse(s.t, s.text, o.env.Zone)
		if s.isNull {
			v = null
		} else if err != nil {
			t.Fatalf("%s: %v", s, err)
		}
		args[i] = literal(v, s.t)
	}
	return args
}

// rows is columns named by their places.
type rows []*column.Vector

func (r rows) Len() int                                     { return r[0].Len() }
func (r rows) FieldNames(context.Context) ([]string, error) { return nil, nil }
func (r rows) Column(_ context.Context, name string) (*column.Vector, error) {
	return r[name[0]-'0'], nil
}

// evaluate builds a call on literals. It requires the same outcome when some or all of them are
// columns, with a row of nulls beside them, and after the expression has been stored.
func (o *oracle) evaluate(t *testing.T, samples []sample, build func(args []Typed) (Typed, error)) string {
	t.Helper()
	args := o.literals(t, samples)
	var want string
	folded, foldErr := build(args)
	if foldErr != nil {
		want = errorOutcome(foldErr)
	} else {
		v, _ := folded.Expr.AsLiteral()
		want = o.outcome(folded.Type, v)
	}
	early := ""
	for _, columns := range []int{-1, 1, 2} {
		mixed, data := append([]Typed(nil), args...), make(rows, len(args))
		for i, arg := range args {
			v, _ := arg.Expr.AsLiteral()
			if data[i] = column.Of(v, null); columns < 0 {
				data[i] = column.Of(v)
			}
			if columns>>i&1 != 0 && arg.Type != types.Unknown {
				mixed[i] = input(i, arg.Type)
			}
		}
		built, err := build(mixed)
		if err != nil || len(args) == 0 {
			continue // A bad literal is an error even beside a null.
		}
		if foldErr != nil && columns < 0 {
			early = refusedEarly
		}
		reader := codec.NewReader(expr.Append(nil, built.Expr))
		stored := expr.Read(reader, Lookup)
		if v, _ := built.Expr.AsLiteral(); v.Failed() || strings.Contains(built.Expr.String(), "failure") {
			stored = built.Expr
		} else if reader.Close() != nil || !expr.Same(stored, built.Expr) {
			t.Fatalf("%s was stored as %s: %v", built.Expr, stored, reader.Err())
		}
		result, err := expr.Compile(stored).Eval(t.Context(), expr.All(data))
		if err != nil {
			t.Fatal(err)
		}
		if got := o.outcome(built.Type, result.At(0)); got != want && (!strings.HasPrefix(want, "error") || !isAbsent(result.At(0))) {
			t.Errorf("%s on %v is %s, but %s on literals", stored, samples, got, want)
		} else if result.Err() != nil && !stored.MayFail() {
			t.Errorf("%s on %v fails, though it says that it cannot", stored, samples)
		}
	}
	return want + early
}

// refusedEarly follows the outcome of a call that could not be built because of the value of a literal.
const refusedEarly = " early"

var floatOutcome = regexp.MustCompile(`^(?:double precision|real) <(.*)>$`)

// isClose reports whether two outcomes are floats that differ by less than a share of their size or of floor.
func isClose(got, want string, share, floor float64) bool {
	a, b := floatOutcome.FindStringSubmatch(got), floatOutcome.FindStringSubmatch(want)
	if a == nil || b == nil {
		return false
	}
	x, _ := strconv.ParseFloat(a[1], 64)
	y, _ := strconv.ParseFloat(b[1], 64)
	return math.Abs(x-y) <= share*max(math.Abs(y), floor)
}
