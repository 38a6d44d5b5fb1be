package dql

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
)

// DefaultIndex is the index used when none is named.
const DefaultIndex = "default"

const maxSourceWarnings = 3

// anySourceField names the source in every namespace, metrics included.
const anySourceField = "__source"

// Namespace is a kind of data.
type Namespace struct {
	Name, LongName string
	// Table is the namespace that holds the rows. Objects share theirs with their history.
	Table string
	// SourceField is what queries call the source's name.
	SourceField string
	// latestOnly marks a view of each object's latest row.
	latestOnly bool
}

var namespaces = []Namespace{
	{"M", "metric", "M", anySourceField, false},
	{"L", "logging", "L", "source", false},
	{"T", "tracing", "T", "service", false},
	{"P", "profiling", "P", "service", false},
	{"R", "rum", "R", "source", false},
	{"N", "network", "N", "source", false},
	{"E", "event", "E", "source", false},
	{"S", "security", "S", "category", false},
	{"O", "object", "O", "class", true},
	{"CO", "custom_object", "CO", "class", true},
	{"OH", "object_history", "O", "class", false},
	{"COH", "custom_object_history", "CO", "class", false},
	{"UE", "unrecovered_event", "UE", "source", false},
	{"BL", "backup_log", "BL", "source", false},
}

// FindNamespace looks a namespace up by either name, in any case.
func FindNamespace(name string) (Namespace, error) {
	var known []string
	for _, n := range namespaces {
		if strings.EqualFold(name, n.Name) || strings.EqualFold(name, n.LongName) {
			return n, nil
		}
		known = append(known, n.Name)
	}
	return Namespace{}, fmt.Errorf("unknown namespace %q: use one of %s", name, strings.Join(known, ", "))
}

// storedName returns the column that a query means by name. Storage calls the
// source "source"; where a namespace calls it something else, a row's own field
// of that name takes the trailing underscore instead.
func (n Namespace) storedName(name string) string {
	base := strings.TrimRight(name, "_")
	switch {
	case name == n.SourceField || name == anySourceField:
		return column.SourceName
	case n.SourceField == column.SourceName:
	case base == n.SourceField:
		return name[:len(name)-1]
	case base == column.SourceName:
		return name + "_"
	}
	return name
}

// visibleName is the inverse of storedName, for fields.
func (n Namespace) visibleName(stored string) string {
	base := strings.TrimRight(stored, "_")
	switch {
	case n.SourceField == column.SourceName:
	case base == n.SourceField:
		return stored + "_"
	case base == column.SourceName:
		return stored[:len(stored)-1]
	}
	return stored
}

func (c *compiler) resolveNamespace() {
	name := c.query.Namespace
	if name == nil {
		c.namespace = namespaces[0]
		return
	}
	var err error
	if c.namespace, err = FindNamespace(name.Text); err != nil {
		c.fail(name, err.Error(), "logs are L, metrics M and traces T")
	}
}

// tables returns the indexes named in the text or, as older queries do, in a condition.
func (c *compiler) tables(where *expr.Expr) []plan.Table {
	var indexes []string
	for _, index := range c.query.Indexes {
		indexes = append(indexes, index.Value)
	}
	for _, part := range expr.Conjuncts(where) {
		if fn, args := part.AsCall(); fn == scalar.In && len(indexes) == 0 {
			if name, _ := args[0].AsColumn(); name == column.TableName {
				for _, arg := range args[1:] {
					v, _ := arg.AsLiteral()
					indexes = append(indexes, string(v.AppendText(nil)))
				}
			}
		}
	}
	if len(indexes) == 0 {
		indexes = slices.Clone(c.request.Indexes)
	}
	if len(indexes) == 0 {
		indexes = []string{DefaultIndex}
	}
	slices.Sort(indexes)
	var tables []plan.Table
	for _, index := range slices.Compact(indexes) {
		tables = append(tables, plan.Table{Namespace: c.namespace.Table, Index: index})
	}
	return tables
}

// namedSource is a source that a query names outright.
type namedSource struct {
	name, namespace string
	// assumed says that the query names no namespace.
	assumed bool
}

// CheckSources warns of each source that the query names and that has no rows at all.
// It is given every stored source of the query's tables.
func (q *Query) CheckSources(stored []string) (warnings []string) {
	c := q.compiler
	for _, source := range c.namedSources {
		name := source.name
		if slices.Contains(stored, name) {
			continue
		}
		hint := didYouMean(name, stored)
		if source.assumed {
			hint = cmp.Or(hint, "for logs, start the query with L::")
		}
		warnings = append(warnings, strings.TrimSuffix(fmt.Sprintf("%s has no source %q; %s", source.namespace, name, hint), "; "))
	}
	return warnings
}

// sources returns the condition on the source's name, and the name if there is just one.
func (c *compiler) sources() (condition *expr.Expr, only string) {
	condition, names, patterns := c.anyName(c.query.Sources)
	for _, name := range names {
		named, root := namedSource{name, c.namespace.Name, c.query.Namespace == nil}, c.root()
		if len(root.namedSources) < maxSourceWarnings && !slices.Contains(root.namedSources, named) {
			root.namedSources = append(root.namedSources, named)
		}
	}
	if len(names) == 1 && patterns == 0 {
		only = names[0]
	}
	return condition, only
}

// anyName returns the condition that a source has one of these names or fits one of these patterns, or nil if there are none.
func (c *compiler) anyName(nodes []syntax.Expr) (_ *expr.Expr, names []string, patterns int) {
	source := expr.Column(column.SourceName)
	var options []*expr.Expr
	for _, node := range nodes {
		switch s := node.(type) {
		case *syntax.Name:
			names = append(names, s.Text)
		case *syntax.String:
			names = append(names, s.Value)
		case *syntax.Regex:
			if _, err := regexp.Compile(s.Pattern); err != nil {
				c.fail(s, err.Error(), "")
			}
			options = append(options, c.call(s, scalar.Regex, source, stringLiteral(s.Pattern)))
		case *syntax.Star:
			options = append(options, expr.Literal(column.BoolValue(true)))
		}
	}
	if len(names)+len(options) == 0 {
		return nil, nil, 0
	}
	values := make([]*expr.Expr, len(names))
	for i, name := range names {
		values[i] = stringLiteral(name)
	}
	return c.call(nodes[0], expr.OrFunc, append(options, c.in(nodes[0], source, values))...), names, len(options)
}
