// Package pgcapture follows tables of a PostgreSQL server: a snapshot, and then logical replication from the same instant.
//
// Invariants:
//   - The sink is given whole transactions, in the order of their commits, each with the position after it.
//   - The server is told of a position only once the sink has stored it, and what lies at or before the
//     stored one is skipped. So each change takes effect once.
//   - Values stay text, in ISO style. It knows nothing of SQL's types.
package pgcapture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	connectTimeout = 15 * time.Second
	// maxMessageBytes bounds one row.
	maxMessageBytes = 256 << 20

	undefinedObject = "42704"
	objectInUse     = "55006"
)

// Source is a server and what to take from it.
type Source struct {
	Connection   string
	Publications []string
	Slot         string
}

// Table is a published table.
type Table struct {
	Schema, Name string
	Columns      []Column
	// Key holds the places of the primary key's columns.
	Key []int
	// filter is the condition that the publications put on its rows.
	filter string
}

// Column is a published column.
type Column struct {
	Name string
	OID  uint32
	Mod  int32
}

// Unchanged stands in a row for a long value that an update left alone, and that the server does not send again.
var Unchanged = column.BoolValue(false)

// Change is one to the columns of a table that were asked for. With neither Old nor New it empties the table.
type Change struct {
	Table string
	// Old has at least the key of a row that was deleted, or whose key changed. Values are strings or null.
	Old, New []column.Value
}

func (s *Source) connect(ctx context.Context, replication bool) (*pgconn.PgConn, error) {
	if !strings.Contains(s.Connection, "host") && !strings.Contains(s.Connection, "://") {
		return nil, errors.New("the connection string must name a host")
	}
	config, err := pgconn.ParseConfig(s.Connection)
	if err != nil {
		return nil, errors.New("the connection string is not valid") // The cause may quote a password.
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	for name, value := range map[string]string{
		"client_encoding": "UTF8", "DateStyle": "ISO", "IntervalStyle": "postgres", "TimeZone": "UTC",
		"extra_float_digits": "3", "bytea_output": "hex", "standard_conforming_strings": "on", "application_name": "weir",
	} {
		config.RuntimeParams[name] = value
	}
	if replication {
		config.RuntimeParams["replication"] = "database"
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err == nil {
		conn.Frontend().SetMaxBodyLen(maxMessageBytes)
	}
	return conn, err
}

func disconnect(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed either way.
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func rowsOf(ctx context.Context, conn *pgconn.PgConn, query string) ([][][]byte, error) {
	results, err := conn.Exec(ctx, query).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// Describe lists the published tables, and checks that the server can send their changes.
func (s *Source) Describe(ctx context.Context) ([]*Table, error) {
	conn, err := s.connect(ctx, true)
	if err != nil {
		return nil, err
	}
	defer disconnect(conn)
	if rows, err := rowsOf(ctx, conn, "SHOW wal_level"); err != nil {
		return nil, err
	} else if level := string(rows[0][0]); level != "logical" {
		return nil, fmt.Errorf("the server's wal_level is %s, and must be logical", level)
	}
	return s.describe(ctx, conn)
}

// publishedColumns reads attnames and rowfilter through JSON, since servers before 15 lack them.
const publishedColumns = `
	SELECT p.schemaname, p.tablename, a.attname, a.atttypid, a.atttypmod, a.attnum = ANY (i.indkey), i.indnatts,
		to_jsonb(p) ->> 'rowfilter', c.relreplident
	FROM pg_catalog.pg_publication_tables p
	JOIN pg_catalog.pg_namespace n ON n.nspname = p.schemaname
	JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = p.tablename
	JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
	LEFT JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND i.indisprimary
	WHERE p.pubname = %s AND coalesce(nullif(to_jsonb(p) -> 'attnames', 'null') ? a.attname, true)
	ORDER BY 1, 2, a.attnum`

func (s *Source) describe(ctx context.Context, conn *pgconn.PgConn) (tables []*Table, _ error) {
	for _, publication := range s.Publications {
		rows, err := rowsOf(ctx, conn, fmt.Sprintf(publishedColumns, literal(publication)))
		if err != nil {
			return nil, err
		} else if len(rows) == 0 {
			return nil, fmt.Errorf("the publication %q does not exist, or has no tables", publication)
		}
		for len(rows) > 0 {
			var t *Table
			if t, rows, err = readTable(rows); err != nil {
				return nil, err
			}
			switch at := slices.IndexFunc(tables, func(other *Table) bool { return other.Name == t.Name }); {
			case at < 0:
				tables = append(tables, t)
			case tables[at].Schema != t.Schema:
				return nil, fmt.Errorf("both %s and %s have a published table named %s", tables[at].Schema, t.Schema, t.Name)
			default:
				tables[at].filter += " OR " + t.filter
			}
		}
	}
	return tables, nil
}

// readTable takes the first table's rows off the result of publishedColumns.
func readTable(rows [][][]byte) (*Table, [][][]byte, error) {
	first := rows[0]
	t := &Table{Schema: string(first[0]), Name: string(first[1]), filter: "true"}
	if first[7] != nil {
		t.filter = "(" + string(first[7]) + ")"
	}
	for ; len(rows) > 0 && string(rows[0][0]) == t.Schema && string(rows[0][1]) == t.Name; rows = rows[1:] {
		oid, _ := strconv.ParseUint(string(rows[0][3]), 10, 32)
		mod, _ := strconv.ParseInt(string(rows[0][4]), 10, 32)
		if string(rows[0][5]) == "t" {
			t.Key = append(t.Key, len(t.Columns))
		}
		t.Columns = append(t.Columns, Column{string(rows[0][2]), uint32(oid), int32(mod)})
	}
	if identity := string(first[8]); strconv.Itoa(len(t.Key)) != string(first[6]) || identity != "d" && identity != "f" {
		return nil, nil, fmt.Errorf("the table %s.%s needs a published primary key, and the replica identity DEFAULT or FULL", t.Schema, t.Name)
	}
	return t, rows, nil
}

func quoted(name ...string) string { return pgx.Identifier(name).Sanitize() }

// DropSlot lets the server forget the changes that it keeps for us.
func (s *Source) DropSlot(ctx context.Context) error {
	conn, err := s.connect(ctx, true)
	if err != nil {
		return err
	}
	defer disconnect(conn)
	return s.dropSlot(ctx, conn)
}

func (s *Source) dropSlot(ctx context.Context, conn *pgconn.PgConn) error {
	// The server may not yet have noticed that our last connection ended.
	const attempts, pause = 50, 100 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := pglogrepl.DropReplicationSlot(ctx, conn, s.Slot, pglogrepl.DropReplicationSlotOptions{})
		if hasCode(err, undefinedObject) {
			return nil
		} else if !hasCode(err, objectInUse) || attempt == attempts {
			return err
		}
		time.Sleep(pause)
	}
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}
