// Package catalog is the definitions of SQL's tables, views, functions, subscriptions, feeds and sinks.
//
// Invariants:
//   - A Catalog and its objects never change. A statement is bound against one, and a change makes another.
//   - Each object is one entry of the tables' store, committed with whatever else its statement does.
//   - Views and functions are stored as their text. Whatever that names is in Uses, and cannot be dropped before it.
package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/relation"
)

const (
	version = 1
	// EntryPrefix starts the name of each object's entry.
	EntryPrefix = "catalog/"
)

// Kind is a kind of object.
type Kind string

// The kinds. The first three share one space of names, and so do the next two.
const (
	Table            Kind = "table"
	View             Kind = "view"
	MaterializedView Kind = "materialized view"
	Function         Kind = "function"
	Aggregate        Kind = "aggregate"
	Subscription     Kind = "subscription"
	Feed             Kind = "feed"
	Sink             Kind = "sink"
)

// IsRelation reports whether objects of this kind have rows.
func (k Kind) IsRelation() bool { return k == Table || k == View || k == MaterializedView }

// IsRoutine reports whether objects of this kind are called.
func (k Kind) IsRoutine() bool { return k == Function || k == Aggregate }

// IsJob reports whether objects of this kind run in the background.
func (k Kind) IsJob() bool { return k == Subscription || k == Feed || k == Sink }

// Object is one definition.
type Object struct {
	Version int    `json:"version"`
	ID      uint64 `json:"id"`
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	// Uses lists the objects that its definition names.
	Uses []uint64 `json:"uses,omitempty"`

	// Columns are those of a relation or a table function.
	Columns    []Column `json:"columns,omitempty"`
	PrimaryKey []int    `json:"primary_key,omitempty"`
	Checks     []Check  `json:"checks,omitempty"`
	AppendOnly bool     `json:"append_only,omitempty"`

	// Text is a view's query, a function's body, a subscription's connection string or a feed's event table.
	// It and Options may hold passwords, if they are a job's.
	Text    string      `json:"text,omitempty"`
	Options sql.Options `json:"options,omitempty"`

	// Instance is a materialized view's id in plans and in the runtime. It changes when the view is built anew.
	Instance uint64 `json:"instance,omitempty"`
	// Zone and Fields keep the meaning that a view had when it was made. Fields has the columns of event tables.
	Zone   string              `json:"zone,omitempty"`
	Fields map[string][]Column `json:"fields,omitempty"`
	// ChangesFrom is zero until someone asks for a materialized view's changes. No subscriber of this instance has an earlier position.
	ChangesFrom uint64 `json:"changes_from,omitempty"`

	// Publications are what a subscription follows. It Uses the tables that it fills.
	Publications []string `json:"publications,omitempty"`
	// A feed Uses the table of its rejects, and then any that it fills. A sink Uses its view. It keeps
	// a table under its own id, and at times another under Staged.
	Staged uint64 `json:"staged,omitempty"`

	// These are a routine's. A table function has no Result.
	Language string   `json:"language,omitempty"`
	Args     []Column `json:"args,omitempty"`
	Result   *Column  `json:"result,omitempty"`
	Strict   bool     `json:"strict,omitempty"`
}

// Column is a column, an argument or a result.
type Column struct {
	Name    string `json:"name,omitempty"`
	OID     uint32 `json:"oid"`
	Mod     int32  `json:"mod"`
	NotNull bool   `json:"not_null,omitempty"`
	Default string `json:"default,omitempty"`
	// These are for a text field of an event table. Mixed says that it has stored numbers, and Numbers is the OID under which a view reads it as one.
	Mixed   bool   `json:"mixed,omitempty"`
	Numbers uint32 `json:"numbers,omitempty"`
}

// Check is a condition that no row of a table may make false.
type Check struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Type returns the column's type.
func (c Column) Type() types.Type { return types.Type{OID: c.OID, Mod: c.Mod} }

// ColumnsOf converts columns to be stored.
func ColumnsOf(columns []types.Column) []Column {
	stored := make([]Column, len(columns))
	for i, c := range columns {
		stored[i] = Column{Name: c.Name, OID: c.Type.OID, Mod: c.Type.Mod}
	}
	return stored
}

// Typed is the inverse of ColumnsOf.
func Typed(stored []Column) []types.Column {
	columns := make([]types.Column, len(stored))
	for i, c := range stored {
		columns[i] = types.Column{Name: c.Name, Type: c.Type()}
	}
	return columns
}

// Entry returns the name of the object's entry.
func (o *Object) Entry() string { return EntryPrefix + strconv.FormatUint(o.ID, 10) }

// Encode returns the value of the object's entry.
func (o *Object) Encode() []byte {
	stored := *o
	stored.Version = version
	encoded, _ := json.Marshal(&stored) // It holds only numbers and text.
	return encoded
}

func (o *Object) String() string { return fmt.Sprintf("%s %s", o.Kind, o.Name) }

// Takes reports whether a routine has these types of argument.
func (o *Object) Takes(args []types.Type) bool {
	return slices.EqualFunc(o.Args, args, func(c Column, t types.Type) bool { return c.OID == t.OID })
}

// Catalog is every object at one moment.
type Catalog struct {
	byID   map[uint64]*Object
	byName map[string][]*Object
	// feeders has, for a table, the subscription that fills it.
	feeders map[uint64]*Object
}

// Load decodes the entries that start with EntryPrefix.
func Load(entries map[string][]byte) (*Catalog, error) {
	var objects []*Object
	for name, encoded := range entries {
		o := new(Object)
		if err := relation.DecodeVersioned(name, encoded, version, o); err != nil {
			return nil, err
		} else if err := o.validate(name); err != nil {
			return nil, objstore.Corrupt(name, "%w", err)
		}
		objects = append(objects, o)
	}
	return new(Catalog).With(objects, nil), nil
}

func (o *Object) validate(entry string) error {
	if o.Entry() != entry {
		return fmt.Errorf("it holds object %d", o.ID)
	}
	for _, c := range slices.Concat(o.Columns, o.Args) {
		if _, known := types.ByOID(c.OID); !known {
			return fmt.Errorf("column %q has the unknown type %d", c.Name, c.OID)
		}
	}
	if (o.Kind == Feed || o.Kind == Sink) && len(o.Uses) == 0 || o.Kind == Feed && o.Text == "" && len(o.Uses) < 2 {
		return fmt.Errorf("it uses %v", o.Uses)
	} else if slices.ContainsFunc(o.PrimaryKey, func(at int) bool { return at < 0 || at >= len(o.Columns) }) {
		return fmt.Errorf("its primary key is %v", o.PrimaryKey)
	}
	return nil
}

// With returns the catalog with some objects added or replaced, and others removed.
func (c *Catalog) With(set, removed []*Object) *Catalog {
	next := &Catalog{byID: map[uint64]*Object{}, byName: map[string][]*Object{}, feeders: map[uint64]*Object{}}
	maps.Copy(next.byID, c.byID)
	for _, o := range set {
		next.byID[o.ID] = o
	}
	for _, o := range removed {
		delete(next.byID, o.ID)
	}
	for _, o := range next.All() {
		next.byName[o.Name] = append(next.byName[o.Name], o)
		for i := 0; i < len(o.Uses) && o.Kind == Subscription; i++ {
			next.feeders[o.Uses[i]] = o
		}
	}
	return next
}

// All returns the objects in order of id.
func (c *Catalog) All() []*Object {
	return slices.SortedFunc(maps.Values(c.byID), func(a, b *Object) int { return cmp.Compare(a.ID, b.ID) })
}

// ByID returns an object, or nil.
func (c *Catalog) ByID(id uint64) *Object { return c.byID[id] }

// FeederOf returns the subscription that keeps a table in step, or nil.
func (c *Catalog) FeederOf(table uint64) *Object { return c.feeders[table] }

// Named returns the objects with a name whose kinds pass a test.
func (c *Catalog) Named(name string, test func(Kind) bool) []*Object {
	return slices.DeleteFunc(slices.Clone(c.byName[name]), func(o *Object) bool { return !test(o.Kind) })
}

// Relation returns the table or view with a name, or nil.
func (c *Catalog) Relation(name string) *Object {
	if found := c.Named(name, Kind.IsRelation); len(found) > 0 {
		return found[0]
	}
	return nil
}

// Dependents returns all that uses an object, directly or not, each after what it uses.
func (c *Catalog) Dependents(id uint64) (dependents []*Object) {
	depends := map[uint64]bool{id: true}
	var visit func(o *Object) bool
	visit = func(o *Object) bool {
		if answer, known := depends[o.ID]; known {
			return answer
		}
		depends[o.ID] = false
		for _, used := range o.Uses {
			if other := c.byID[used]; other != nil && visit(other) {
				depends[o.ID] = true
			}
		}
		if depends[o.ID] {
			dependents = append(dependents, o)
		}
		return depends[o.ID]
	}
	for _, o := range c.All() {
		visit(o)
	}
	return dependents
}
