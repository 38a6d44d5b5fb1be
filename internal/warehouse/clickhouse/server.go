package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/warehouse/driver"
)

// exactSettings undo what a user's profile may have traded for speed.
var exactSettings = map[string]any{
	"skip_unavailable_shards": 0, "use_query_cache": 0, "limit": 0, "offset": 0, "extremes": 0,
	"async_insert": 0, "replace_running_query": 0, "aggregate_functions_null_for_empty": 0,
}

// preferredSettings make room for the SQL of the longest query, and spell JSON as Weir does. A read-only user goes without.
var preferredSettings = map[string]any{
	"output_format_json_quote_64bit_integers": 0, "output_format_json_escape_forward_slashes": 0,
	"max_query_size": 16 << 20, "max_ast_elements": 4 << 20, "max_expanded_ast_elements": 16 << 20,
	"max_ast_depth": 4000, "max_parser_depth": 4000, "max_parser_backtracks": 64 << 20,
}

// server is one ClickHouse process.
type server struct {
	address string
	conn    Conn
	traits  atomic.Pointer[traits]
	// lastOutage is in Unix nanoseconds, and zero after an answer.
	lastOutage atomic.Int64
}

// traits is what differs between versions and users.
type traits struct {
	major    int
	defaults map[string]string // of every setting
}

func (s *server) learn(ctx context.Context) (*traits, error) {
	if t := s.traits.Load(); t != nil {
		return t, nil
	}
	t := &traits{defaults: map[string]string{}}
	sql := Statement{SQL: "SELECT name, value, version() FROM system.settings"}
	err := s.conn.Query(ctx, sql, []driver.Type{driver.Text, driver.Text, driver.Text}, func(b *driver.Block) (err error) {
		for i, name := range b.Columns[0].Texts {
			value := b.Columns[1].Texts[i]
			if strings.Contains(name, "overflow_mode") && (value == "break" || value == "any") {
				return fmt.Errorf("the user's setting %s is %q, which cuts answers short without a word: set it to \"throw\"", name, value)
			}
			t.defaults[name] = value
		}
		major, _, _ := strings.Cut(b.Columns[2].Texts[0], ".")
		t.major, err = strconv.Atoi(major)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.traits.Store(t)
	return t, nil
}

// send adds the usual settings to a statement, leaves out those that the server lacks, and names the server in an error.
func (s *server) send(ctx context.Context, statement Statement, do func(Statement) error) error {
	t, err := s.learn(ctx)
	if err != nil {
		return s.report(err)
	}
	settings := maps.Clone(exactSettings)
	if t.defaults["readonly"] != "1" {
		maps.Copy(settings, preferredSettings)
		if t.major < 20 { // It cannot sample the rows of a Distributed table's local shard otherwise.
			settings["prefer_localhost_replica"] = 0
		}
	}
	maps.Copy(settings, statement.Settings)
	maps.DeleteFunc(settings, func(name string, value any) bool {
		usual, known := t.defaults[name]
		return !known || usual == fmt.Sprint(value)
	})
	statement.Settings = settings
	return s.report(do(statement))
}

func (s *server) report(err error) error {
	if err == nil {
		s.lastOutage.Store(0)
		return nil
	}
	if errors.Is(err, driver.ErrUnavailable) {
		s.lastOutage.Store(time.Now().UnixNano())
		s.traits.Store(nil) // It may come back as another version.
	}
	return fmt.Errorf("ClickHouse at %s: %w", s.address, err)
}

func (s *server) exec(ctx context.Context, sql string, settings map[string]any) error {
	return s.send(ctx, Statement{SQL: sql, Settings: settings}, func(st Statement) error { return s.conn.Exec(ctx, st) })
}

func (s *server) query(ctx context.Context, sql string, types []driver.Type, visit func(*driver.Block) error) error {
	return s.send(ctx, Statement{SQL: sql}, func(st Statement) error { return s.conn.Query(ctx, st, types, visit) })
}

// texts returns the rows of a small result, each value as its text.
func (s *server) texts(ctx context.Context, from string, outputs ...string) (rows [][]string, err error) {
	sql := "SELECT toString(" + strings.Join(outputs, "), toString(") + ") FROM " + from
	err = s.query(ctx, sql, slices.Repeat([]driver.Type{driver.Text}, len(outputs)), func(b *driver.Block) error {
		for i := range b.Rows {
			row := make([]string, len(outputs))
			for j := range row {
				row[j] = b.Columns[j].Texts[i]
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

// has reports whether there is a row.
func (s *server) has(ctx context.Context, from string) (bool, error) {
	rows, err := s.texts(ctx, from+" LIMIT 1", "1")
	return len(rows) > 0, err
}

// byHealth puts the servers that have failed last.
func byHealth(a, b *server) int { return cmp.Compare(a.lastOutage.Load(), b.lastOutage.Load()) }

// onAny tries servers that can stand in for each other.
func onAny(servers []*server, do func(*server) error) (err error) {
	for _, s := range slices.SortedStableFunc(slices.Values(servers), byHealth) {
		failure := do(s)
		if !elsewhere(failure) {
			return failure
		}
		err = graver(err, failure)
	}
	return err
}

// graver prefers a refusal to an outage, and that to a missing table, which the server that is away may have.
func graver(first, second error) error {
	if first != nil && !elsewhere(first) || errors.Is(first, driver.ErrUnavailable) && elsewhere(second) {
		return first
	}
	return second
}
