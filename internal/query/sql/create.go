package sql

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/sql/types"
)

const maxTableColumns = 1600

// newName returns the name of a relation to create.
func (b *binder) newName(n *pg.RangeVar) Name {
	b.refuse(n.Relpersistence != "p", n.Location, "a temporary or unlogged relation")
	return b.nameOf(n)
}

func (b *binder) checkColumns(columns []types.Column) {
	if len(columns) > maxTableColumns {
		b.fail(nowhere, types.TooManyColumns, "tables can have at most %d columns", maxTableColumns)
	}
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[c.Name] {
			b.fail(nowhere, types.DuplicateColumn, "column %q specified more than once", c.Name)
		} else if c.Type == types.Void || c.Type == types.Unknown {
			b.fail(nowhere, types.InvalidTableDefinition, "column %q has pseudo-type %s", c.Name, c.Type)
		}
		seen[c.Name] = true
	}
}

func (b *binder) createTable(n *pg.CreateStmt) *CreateTable {
	b.refuse(len(n.InhRelations) > 0 || n.Partspec != nil, nowhere, "inheritance or partitioning")
	b.refuse(n.OfTypename != nil, nowhere, "CREATE TABLE OF a type")
	b.checkStorage(n.Tablespacename, n.AccessMethod, n.Oncommit)
	defer b.keepsText()()
	t := &CreateTable{Name: b.newName(n.Relation), IfNotExists: n.IfNotExists, Options: b.options(n.Options)}
	for _, node := range n.TableElts {
		b.refuse(node.GetTableLikeClause() != nil, nowhere, "LIKE in CREATE TABLE")
		if def := node.GetColumnDef(); def != nil {
			t.Columns = append(t.Columns, b.columnDefinition(def))
		}
	}
	b.checkColumns(plainColumns(t.Columns))
	place := 0
	for _, node := range n.TableElts {
		def := node.GetColumnDef()
		if def == nil {
			b.constraint(t, node.GetConstraint(), -1, nowhere)
			continue
		}
		for i, c := range def.Constraints {
			next := int32(nowhere)
			if i+1 < len(def.Constraints) {
				next = locate(def.Constraints[i+1])
			}
			b.constraint(t, c.GetConstraint(), place, next)
		}
		place++
	}
	t.Uses = b.direct
	return t
}

func (b *binder) checkStorage(tablespace, method string, onCommit pg.OnCommitAction) {
	b.refuse(tablespace != "", nowhere, "TABLESPACE")
	b.refuse(method != "", nowhere, "USING an access method")
	b.refuse(onCommit > pg.OnCommitAction_ONCOMMIT_NOOP, nowhere, "ON COMMIT")
}

func (b *binder) columnDefinition(n *pg.ColumnDef) Column {
	b.refuse(n.Compression != "" || n.StorageName != "" || len(n.Fdwoptions) > 0, n.Location, "COMPRESSION, STORAGE or OPTIONS for a column")
	b.refuse(n.TypeName.Setof, n.Location, "a column of SETOF")
	if name := b.qualified(n.TypeName.Names, n.Location).Name; slices.Contains([]string{"serial", "smallserial", "bigserial", "serial2", "serial4", "serial8"}, name) {
		err := b.errorAt(n.TypeName.Location, types.FeatureNotSupported, "type %s is not supported", name)
		err.Hint = "There are no sequences. Use uuid with DEFAULT gen_random_uuid(), or give the values."
		raise(err)
	}
	if n.CollClause != nil {
		b.checkCollation(n.CollClause)
	}
	return Column{Name: n.Colname, Type: b.typeOf(n.TypeName)}
}

// constraint adds one of the table, or of the column at a place. Another starts at next, unless that is nowhere.
func (b *binder) constraint(t *CreateTable, n *pg.Constraint, place int, next int32) {
	b.refuse(n.Deferrable || n.Initdeferred || n.SkipValidation, n.Location, "a constraint that is checked later or never")
	b.refuse(n.WithoutOverlaps, n.Location, "WITHOUT OVERLAPS")
	l := lexer{b.source.Text, int(n.Location)}
	switch n.Contype {
	case pg.ConstrType_CONSTR_NULL, pg.ConstrType_CONSTR_ATTR_NOT_DEFERRABLE, pg.ConstrType_CONSTR_ATTR_IMMEDIATE:
	case pg.ConstrType_CONSTR_NOTNULL:
		b.refuse(place < 0, n.Location, "NOT NULL apart from its column")
		t.Columns[place].NotNull = true
	case pg.ConstrType_CONSTR_PRIMARY:
		b.refuse(len(n.Including)+len(n.Options) > 0 || n.Indexname+n.Indexspace != "", n.Location, "an option for the index of a primary key")
		if t.PrimaryKey != nil {
			b.fail(n.Location, types.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", t.Name.Name)
		} else if t.PrimaryKey = []int{place}; place < 0 {
			t.PrimaryKey = b.placesOf(&Relation{Name: t.Name.Name, Columns: t.Columns}, n.Keys)
		}
		for _, place := range t.PrimaryKey {
			t.Columns[place].NotNull = true
		}
	case pg.ConstrType_CONSTR_DEFAULT:
		c := &t.Columns[place]
		if c.Default != "" {
			b.fail(n.Location, types.SyntaxError, "multiple default values specified for column %q of table %q", c.Name, t.Name.Name)
		}
		b.assigned(b.top().in(clause{name: "DEFAULT expressions", noSubqueries: true}).expr(n.RawExpr), *c, locate(n.RawExpr))
		start := l.seekWord("default").end
		end := l.seek(func(t token) bool { return t.start == next || l.is(t, ",") || l.is(t, "collate") }).start
		c.Default = trimmed(l.text[start:end])
	case pg.ConstrType_CONSTR_CHECK:
		row := rowItem(t.Name.Name, plainColumns(t.Columns), RowColumn)
		read := b.rowScope("check constraints", row).condition(n.RawExpr, "CHECK").Columns()
		l.seekWord("check")
		start := l.next().end
		check := Check{n.Conname, trimmed(l.text[start:l.seekWord(")").start])}
		taken := func(c Check) bool { return c.Name == check.Name }
		for i := 0; n.Conname == "" && (i == 0 || slices.ContainsFunc(t.Checks, taken)); i++ {
			check.Name = checkName(t.Name.Name, row, read, i)
		}
		t.Checks = append(t.Checks, check)
	default:
		what, ok := map[pg.ConstrType]string{
			pg.ConstrType_CONSTR_UNIQUE: "UNIQUE", pg.ConstrType_CONSTR_FOREIGN: "a foreign key", pg.ConstrType_CONSTR_EXCLUSION: "EXCLUDE",
			pg.ConstrType_CONSTR_IDENTITY: "an identity column", pg.ConstrType_CONSTR_GENERATED: "a generated column",
		}[n.Contype]
		b.refuse(ok, n.Location, what)
		b.refuse(true, n.Location, "a constraint that is checked later or never")
	}
}

// checkName is PostgreSQL's name for a check that reads some columns, when so many others have been tried.
func checkName(name string, row *item, read []string, tried int) string {
	for _, c := range row.columns {
		if slices.Equal(c.Expr.Columns(), read) {
			name += "_" + c.name
		}
	}
	if tried > 0 {
		return name + "_check" + strconv.Itoa(tried)
	}
	return name + "_check"
}

// trimmed copies a text without the space and comments around it, and without these last words if it ends with them.
func trimmed(text string, suffix ...string) string {
	l := lexer{text: text}
	var tokens []token
	for t := l.next(); t.kind != endToken; t = l.next() {
		tokens = append(tokens, t)
	}
	if at := len(tokens) - len(suffix); at > 0 && slices.EqualFunc(tokens[at:], suffix, l.is) {
		tokens = tokens[:at]
	}
	if len(tokens) == 0 {
		return ""
	}
	return strings.Clone(text[tokens[0].start:tokens[len(tokens)-1].end])
}

// definition returns the query of a view.
func (b *binder) definition(name *pg.RangeVar) string {
	l := lexer{b.source.Text, int(name.Location)}
	return trimmed(l.text[l.seekWord("as").end:], "with", "data")
}

func (b *binder) nameColumns(q *Query, names []*pg.Node) *Query {
	if len(names) > len(q.Columns) {
		b.fail(nowhere, types.SyntaxError, "too many column names were specified")
	}
	for i, name := range stringsOf(names) {
		q.Columns[i].Name = name
	}
	b.checkColumns(q.Columns)
	return q
}

func (b *binder) createAs(n *pg.CreateTableAsStmt) Statement {
	into := n.Into
	b.checkStorage(into.TableSpaceName, into.AccessMethod, into.OnCommit)
	name, options := b.newName(into.Rel), b.options(into.Options)
	if n.Objtype == pg.ObjectType_OBJECT_MATVIEW {
		b.refuse(into.SkipData, nowhere, "a materialized view WITH NO DATA")
		q := b.nameColumns(b.maintainedQuery(n.Query), into.ColNames)
		return &CreateMaterializedView{name, b.source.replace, n.IfNotExists, options, b.definition(into.Rel), q}
	}
	t := &CreateTable{Name: name, IfNotExists: n.IfNotExists, Options: options, As: b.nameColumns(b.wholeQuery(n.Query), into.ColNames)}
	if t.Columns = mapList(t.As.Columns, func(c types.Column) Column { return Column{Name: c.Name, Type: c.Type} }); into.SkipData {
		t.As = nil
	}
	return t
}

func (b *binder) createView(n *pg.ViewStmt) *CreateView {
	b.refuse(len(n.Options) > 0 || n.WithCheckOption > pg.ViewCheckOption_NO_CHECK_OPTION, nowhere, "an option for a view")
	b.Params, b.paramTypes, b.stored = nil, nil, true
	defer b.keepsText()()
	view := &CreateView{b.newName(n.View), n.Replace, b.definition(n.View), b.nameColumns(b.wholeQuery(n.Query), n.Aliases)}
	if old := must(b.Catalog.Relation(view.Name.Schema, view.Name.Name)); n.Replace && old != nil &&
		slices.ContainsFunc(b.all.Relations, func(r *Relation) bool { return r.Schema == old.Schema && r.Name == old.Name }) {
		b.fail(n.View.Location, types.InvalidObjectDefinition, "view %q would read itself", view.Name)
	}
	return view
}

func (b *binder) alter(n *pg.AlterTableStmt) *AlterMaterializedView {
	b.refuse(n.Objtype != pg.ObjectType_OBJECT_MATVIEW, nowhere, "ALTER "+objectName(n.Objtype))
	alter := &AlterMaterializedView{Name: b.nameOf(n.Relation), IfExists: n.MissingOk}
	var set []*pg.Node
	for _, node := range n.Cmds {
		switch command := node.GetAlterTableCmd(); command.Subtype {
		case pg.AlterTableType_AT_SetRelOptions:
			set = append(set, command.Def.GetList().Items...)
		case pg.AlterTableType_AT_ResetRelOptions:
			alter.Reset = append(alter.Reset, mapList(command.Def.GetList().Items, func(n *pg.Node) string { return n.GetDefElem().Defname })...)
		default:
			b.refuse(true, nowhere, "ALTER MATERIALIZED VIEW other than to SET or RESET options")
		}
	}
	alter.Set = b.options(set)
	return alter
}

func (b *binder) refresh(n *pg.RefreshMatViewStmt) *Refresh {
	b.refuse(n.SkipData, nowhere, "a materialized view WITH NO DATA")
	view := b.relation(b.nameOf(n.Relation), n.Relation.Location)
	if view.Kind != MaterializedView {
		b.fail(n.Relation.Location, types.WrongObjectType, "%q is not a materialized view", view.Name)
	}
	return &Refresh{view}
}

func (b *binder) drop(n *pg.DropStmt) *Drop {
	kind, ok := map[pg.ObjectType]DropKind{
		pg.ObjectType_OBJECT_TABLE: DropTable, pg.ObjectType_OBJECT_VIEW: DropView, pg.ObjectType_OBJECT_MATVIEW: DropMaterializedView,
		pg.ObjectType_OBJECT_FUNCTION: DropFunction, pg.ObjectType_OBJECT_AGGREGATE: DropAggregate,
	}[n.RemoveType]
	b.refuse(!ok, nowhere, "DROP "+objectName(n.RemoveType))
	return &Drop{Kind: kind, IfExists: n.MissingOk, Cascade: n.Behavior == pg.DropBehavior_DROP_CASCADE, Objects: mapList(n.Objects, func(node *pg.Node) Object {
		f := node.GetObjectWithArgs()
		if f == nil {
			return Object{Name: b.qualified(node.GetList().Items, nowhere)}
		}
		object := Object{Name: b.qualified(f.Objname, nowhere)}
		if !f.ArgsUnspecified {
			object.Args = append([]types.Type{}, mapList(f.Objargs, func(t *pg.Node) types.Type { return b.typeOf(t.GetTypeName()).Base() })...)
		}
		return object
	})}
}
