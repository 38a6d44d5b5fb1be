// Package pgcatalog shows Weir's definitions as pg_catalog and information_schema, as far as psql, Grafana and drivers read them.
//
// Invariants:
//   - Nothing is stored. One statement sees one catalog, through all of its tables and functions.
//   - Tables and columns have PostgreSQL 15's names. Those of features that Weir lacks are empty.
//   - A relation or function keeps its oid until it is dropped.
package pgcatalog

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// The one user and the one database share a name.
const weir = "weir"

const (
	system      = "pg_catalog"
	public      = "public"
	information = "information_schema"
)

// Oids below firstObjectOID. Those of schemas and the like are the ones that clients know.
const (
	userOID, databaseOID, tablespaceOID = 10, 5, 1663
	heapOID, btreeOID, eventsOID        = 2, 403, 9000
	firstBuiltinOID                     = 5000
	firstSystemTableOID                 = 12000
	firstEventTableOID                  = 16000
	firstObjectOID                      = 16384
	// firstCheckOID starts the numbers of CHECK constraints, which hold for one catalog only.
	firstCheckOID = 1 << 30
)

var schemaOIDs = map[string]int64{system: 11, public: 2200, information: 13000}

// Source is the rest of the database, as one statement sees it.
type Source struct {
	Objects *catalog.Catalog
	// EventTables are in the schema public, and StatusTables in pg_catalog. Columns is asked only for those.
	EventTables, StatusTables []string
	Columns                   func(name string) ([]sql.Column, error)
	// Size estimates a table or materialized view.
	Size func(*catalog.Object) (rows, bytes int64)
	// Settings has their names as they are shown.
	Settings []string
	Setting  func(name string) (string, error)
}

// Catalog is the system tables and functions over a Source.
type Catalog struct {
	Source
	model func() *model
}

// New does no work until something is read.
func New(source Source) *Catalog {
	c := &Catalog{Source: source}
	c.model = sync.OnceValue(c.newModel)
	return c
}

// row has the values that differ from their columns' defaults, as types.FromGo takes them.
type row map[string]any

// table is a system table.
type table struct {
	schema, name string
	columns      []sql.Column
	defaults     []column.Value
	// rows is nil if there never are any.
	rows func(c *Catalog, add func(row)) error
}

// tables is in the order of declaration, which gives them their oids.
var tables []*table

// declare adds a table. Its columns are listed as "name type" or "name type=default", and are otherwise null.
func declare(schema, name, columns string, rows func(*Catalog, func(row)) error) {
	t := &table{schema: schema, name: name, rows: rows}
	for declaration := range strings.SplitSeq(columns, ",") {
		declaration, text, hasDefault := strings.Cut(strings.TrimSpace(declaration), "=")
		name, typeName, _ := strings.Cut(declaration, " ")
		of, v := must(types.Named(typeName, nil)), column.Value{}
		if hasDefault {
			v = must(types.Parse(of, text, nil))
		}
		t.columns, t.defaults = append(t.columns, sql.Column{Name: name, Type: of}), append(t.defaults, v)
	}
	tables = append(tables, t)
}

// must is for the declarations in this package.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixed(rows ...row) func(*Catalog, func(row)) error {
	return func(_ *Catalog, add func(row)) error {
		for _, r := range rows {
			add(r)
		}
		return nil
	}
}

// Relation returns a system table, or nil.
func (c *Catalog) Relation(schema, name string) *sql.Relation {
	for _, t := range tables {
		if t.name == name && (t.schema == schema || schema == "" && t.schema == system) {
			produce := func(_ context.Context, emit func(*column.Changes) error) error { return t.produce(c, emit) }
			return &sql.Relation{Kind: sql.SystemTable, Schema: t.schema, Name: name, Columns: t.columns, Produce: produce}
		}
	}
	return nil
}

func (t *table) produce(c *Catalog, emit func(*column.Changes) error) (err error) {
	if t.rows == nil {
		return nil
	}
	batch := column.NewChanges(len(t.columns))
	failure := t.rows(c, func(r row) {
		if err == nil && batch.Rows == column.MaxRows {
			err = emit(batch)
			batch.Reset()
		}
		if err == nil {
			err = t.add(batch, r)
		}
	})
	if failure != nil {
		return failure
	} else if err != nil || batch.Rows == 0 {
		return err
	}
	return emit(batch)
}

func (t *table) add(batch *column.Changes, r row) (err error) {
	used := 0
	for at, c := range t.columns {
		v := t.defaults[at]
		if given, ok := r[c.Name]; ok {
			if v, err = types.FromGo(c.Type, given); err != nil {
				return fmt.Errorf("%s.%s: %w", t.name, c.Name, err)
			}
			used++
		}
		batch.Vectors[at].Append(v)
	}
	if batch.Rows++; used != len(r) {
		return fmt.Errorf("%s lacks a column of %v", t.name, r)
	}
	return nil
}

// when returns value, or null.
func when(condition bool, value any) any {
	if !condition {
		return nil
	}
	return value
}

// either returns the first value if the condition holds, and otherwise the second.
func either[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}
