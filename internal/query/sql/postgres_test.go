package sql

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/testenv/pgtest"
)

// pair runs each statement both here and in PostgreSQL.
type pair struct {
	weir     *database
	postgres *pgconn.PgConn
}

// TestAgainstPostgres compares names, types, rows and errors for each line of testdata/postgres, and for random queries.
// Order counts where a line has ORDER BY in capitals. The place of an error counts unless the line ends in "-- anywhere".
func TestAgainstPostgres(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), pgtest.Start(t, "jit=off"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	p := pair{newDatabase(), conn}
	paths, _ := filepath.Glob("testdata/postgres/*.sql")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			for _, line := range linesOf(t, path) {
				p.compare(t, line)
			}
		})
	}
	t.Run("random", func(t *testing.T) {
		answered := 0
		for seed := range *randomQueries {
			if p.compare(t, randomQuery(uint64(seed))) {
				answered++
			}
		}
		if answered < *randomQueries*9/10 {
			t.Errorf("only %d of %d queries had an answer", answered, *randomQueries)
		}
	})
}

func linesOf(t testing.TB, path string) []string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Split(string(data), "\n"), func(line string) bool { return line == "" || strings.HasPrefix(line, "--") })
}

// compare reports whether PostgreSQL gave no error.
func (p pair) compare(t *testing.T, statement string) bool {
	t.Helper()
	spell := func(header, rows []string) string {
		if !strings.Contains(statement, "ORDER BY") {
			slices.Sort(rows)
		}
		return strings.Join(header, " ") + "\n" + strings.Join(rows, "\n")
	}
	failure := func(code string, position int) string {
		if strings.HasSuffix(statement, "-- anywhere") {
			position = 0
		}
		return fmt.Sprintf("error %s at %d", code, position)
	}
	reader := p.postgres.ExecParams(t.Context(), statement, nil, nil, nil, nil)
	header := mapList(reader.FieldDescriptions(), func(f pgconn.FieldDescription) string { return fmt.Sprint(f.Name, ":", f.DataTypeOID) })
	result := reader.Read()
	want := spell(header, mapList(result.Rows, func(r [][]byte) string {
		return strings.Join(mapList(r, func(cell []byte) string {
			if cell == nil {
				return "NULL"
			}
			return string(cell)
		}), "|")
	}))
	if cause, ok := errors.AsType[*pgconn.PgError](result.Err); ok {
		want = failure(cause.Code, int(cause.Position))
	} else if result.Err != nil {
		t.Fatal(result.Err)
	}

	columns, rows, err := p.weir.execute(statement)
	got := spell(mapList(columns, func(c types.Column) string { return fmt.Sprint(c.Name, ":", c.Type.OID) }), rows)
	if err != nil {
		got = failure(types.AsError(err).Code, types.AsError(err).Position)
	}
	if got != want {
		t.Errorf("%s\nWeir (%v):\n%s\nPostgreSQL (%v):\n%s", statement, err, got, result.Err, want)
		if bound, _ := p.weir.bind(statement); testing.Verbose() && planOf(bound) != nil {
			t.Log(strings.Join(plan.Explain(planOf(bound)), "\n"))
		}
	}
	return result.Err == nil
}
