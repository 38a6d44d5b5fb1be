package sql

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (b *binder) statement(node *pg.Node) Statement {
	switch n := inner(node).(type) {
	case *pg.SelectStmt:
		return b.wholeQuery(node)
	case *pg.InsertStmt:
		return b.insert(n)
	case *pg.UpdateStmt:
		return b.update(n)
	case *pg.DeleteStmt:
		return b.delete(n)
	case *pg.TruncateStmt:
		return &Truncate{mapList(n.Relations, func(r *pg.Node) *Relation { table, _ := b.writable(r.GetRangeVar()); return table })}
	case *pg.CreateStmt:
		return b.createTable(n)
	case *pg.CreateTableAsStmt:
		return b.createAs(n)
	case *pg.ViewStmt:
		return b.createView(n)
	case *pg.AlterTableStmt:
		return b.alter(n)
	case *pg.RefreshMatViewStmt:
		return b.refresh(n)
	case *pg.DropStmt:
		return b.drop(n)
	case *pg.CreateFunctionStmt:
		return b.createFunction(n)
	case *pg.DefineStmt:
		return b.createAggregate(n)
	case *pg.CreateSubscriptionStmt:
		return &CreateSubscription{n.Subname, n.Conninfo, stringsOf(n.Publication), b.options(n.Options)}
	case *pg.DropSubscriptionStmt:
		return &DropSubscription{n.Subname, n.MissingOk}
	case *pg.ExplainStmt:
		return b.explain(n)
	case *pg.CopyStmt:
		return b.copy(n)
	case *pg.TransactionStmt:
		return b.transaction(n)
	case *pg.VariableSetStmt:
		return b.set(n)
	case *pg.VariableShowStmt:
		return &Show{strings.ToLower(n.Name)}
	case *pg.PrepareStmt:
		return b.prepare(n)
	case *pg.ExecuteStmt:
		return &Execute{n.Name, mapList(b.rowScope("a parameter of EXECUTE").exprs(n.Params), func(arg typed) Param {
			return Param{arg.Type, b.constant(arg, "a parameter of EXECUTE", nowhere)}
		})}
	case *pg.DeallocateStmt:
		return &Deallocate{n.Name}
	case *pg.DiscardStmt:
		return &Discard{strings.ToLower(strings.TrimPrefix(n.Target.String(), "DISCARD_"))}
	case *pg.CheckPointStmt:
		return &Checkpoint{}
	}
	b.refuse(true, nowhere, statementName(node))
	return nil
}

func (b *binder) wholeQuery(node *pg.Node) *Query { return b.finished(b.top().query(node)) }

func (b *binder) maintainedQuery(node *pg.Node) *Query {
	b.maintained, b.stored = true, true
	defer b.keepsText()()
	q := b.top().query(node)
	q.order = nil // A view's rows have none.
	return b.finished(q)
}

func (b *binder) finished(q *query) *Query {
	outputs := b.shown(q.outputs)
	columns := append([]types.Column{}, describe(outputs)...)
	return &Query{Plan: b.optimized(b.project(q.inOrder(), outputs)), Columns: columns, Direct: b.direct, All: b.all}
}

// shown gives outputs the types in which a client gets them.
func (b *binder) shown(outputs []output) []output {
	return mapList(outputs, func(o output) output {
		if o.typed = b.resolved(o.typed); o.Type.NeedsCatalog() {
			o.typed = b.cast(o.typed, types.Text, builtin.Explicit, o.location)
		}
		return o
	})
}

func describe(outputs []output) []types.Column {
	return mapList(outputs, func(o output) types.Column { return types.Column{Name: o.name, Type: o.Type} })
}

func (b *binder) options(list []*pg.Node) Options {
	options := Options{}
	for _, node := range list {
		n := node.GetDefElem()
		name := Name{n.Defnamespace, n.Defname}.String()
		if _, ok := options[name]; ok {
			b.fail(n.Location, types.SyntaxError, "option %q is given twice", name)
		}
		options[name] = b.optionText(n.Arg)
	}
	return options
}

func (b *binder) optionText(node *pg.Node) string {
	if node.GetNode() == nil {
		return "true"
	}
	value := inner(node)
	if constant, ok := value.(*pg.A_Const); ok {
		switch v := constant.Val.(type) {
		case *pg.A_Const_Ival:
			value = v.Ival
		case *pg.A_Const_Fval:
			value = v.Fval
		case *pg.A_Const_Sval:
			value = v.Sval
		}
	}
	switch n := value.(type) {
	case *pg.String:
		return n.Sval
	case *pg.Integer:
		return strconv.Itoa(int(n.Ival))
	case *pg.Float:
		return n.Fval
	case *pg.Boolean:
		return strconv.FormatBool(n.Boolval)
	case *pg.A_Star:
		return "*"
	case *pg.List:
		return strings.Join(mapList(n.Items, b.optionText), ",")
	case *pg.TypeName:
		return strings.TrimPrefix(strings.Join(stringsOf(n.Names), "."), "pg_catalog.") + strings.Repeat("[]", len(n.ArrayBounds))
	case *pg.TypeCast:
		return b.optionText(n.Arg)
	}
	b.fail(locate(node), types.SyntaxError, "an option takes a name, a number or a string")
	return ""
}

func (b *binder) explain(n *pg.ExplainStmt) *Explain {
	explain := &Explain{}
	for _, node := range n.Options {
		option := node.GetDefElem()
		value := strings.ToLower(b.optionText(option.Arg))
		off := slices.Contains([]string{"false", "off", "0"}, value)
		switch option.Defname {
		case "analyze":
			explain.Analyze = !off
		case "verbose": // All that there is to show is always shown.
		case "format":
			b.refuse(value != "text", option.Location, "EXPLAIN in format "+value)
		default:
			b.refuse(!off, option.Location, "the option "+strings.ToUpper(option.Defname)+" of EXPLAIN")
		}
	}
	switch explain.Of = b.statement(n.Query); of := explain.Of.(type) {
	case *Query:
		explain.Plan = of.Plan
	case *Insert:
		explain.Plan = of.Plan
	case *Update:
		explain.Plan = of.Plan
	case *Delete:
		explain.Plan = of.Plan
	case *CreateMaterializedView:
		explain.Plan = of.Query.Plan
	case *CreateTable:
		b.refuse(of.As == nil, nowhere, "EXPLAIN of a table WITH NO DATA")
		explain.Plan = of.As.Plan
	default:
		b.refuse(true, nowhere, "EXPLAIN "+statementName(n.Query))
	}
	return explain
}

func (b *binder) copy(n *pg.CopyStmt) Statement {
	if n.IsProgram || n.Filename != "" {
		err := b.errorAt(nowhere, types.FeatureNotSupported, "COPY with a file or program on the server is not supported")
		err.Hint = `Use STDIN or STDOUT, as psql's \copy does.`
		raise(err)
	}
	options := b.options(n.Options)
	if n.Query != nil {
		return &CopyTo{b.wholeQuery(n.Query), options}
	}
	s := b.top()
	if !n.IsFrom {
		places := b.placesOf(b.relation(b.nameOf(n.Relation), n.Relation.Location), n.Attlist)
		rows := s.named(b.nameOf(n.Relation), nil, n.Relation.Location)
		outputs := mapList(places, func(place int) output { return rows.items[0].columns[place] })
		return &CopyTo{b.finished(&query{node: rows.build(), outputs: outputs, order: rows.order}), options}
	}
	b.refuse(n.WhereClause != nil, locate(n.WhereClause), "WHERE in COPY")
	table, _ := b.writable(n.Relation)
	places := b.placesOf(table, n.Attlist)
	columns := columnsAt(table, places)
	input := &plan.External{Label: "stdin", Names: mapList(columns, func(c Column) string { return b.name(c.Name) })}
	rows := s.wholeRows(table, places, input)
	return &CopyFrom{plainColumns(columns), options, input, &Insert{Write: Write{Table: table, Plan: rows, All: b.all}}}
}

func (b *binder) transaction(n *pg.TransactionStmt) Statement {
	b.refuse(n.Chain, nowhere, "AND CHAIN")
	switch n.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN, pg.TransactionStmtKind_TRANS_STMT_START:
		options := b.options(n.Options)
		return &Begin{ReadOnly: options["transaction_read_only"] == "1", Isolation: options["transaction_isolation"]}
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT:
		return &Commit{}
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return &Rollback{}
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return &Savepoint{MakeSavepoint, n.SavepointName}
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		return &Savepoint{ReleaseSavepoint, n.SavepointName}
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return &Savepoint{ReturnToSavepoint, n.SavepointName}
	}
	b.refuse(true, nowhere, "a prepared transaction")
	return nil
}

func (b *binder) set(n *pg.VariableSetStmt) Statement {
	name := strings.ToLower(n.Name)
	switch n.Kind {
	case pg.VariableSetKind_VAR_SET_VALUE:
		return &Set{Options{name: strings.Join(mapList(n.Args, b.optionText), ", ")}, n.IsLocal}
	case pg.VariableSetKind_VAR_SET_DEFAULT, pg.VariableSetKind_VAR_RESET, pg.VariableSetKind_VAR_RESET_ALL:
		return &Reset{name, n.IsLocal}
	}
	b.refuse(n.Kind != pg.VariableSetKind_VAR_SET_MULTI, nowhere, "SET FROM CURRENT")
	b.refuse(name == "transaction snapshot", nowhere, "SET TRANSACTION SNAPSHOT")
	set := &Set{Options{}, n.IsLocal || name == "transaction"}
	for setting, value := range b.options(n.Args) {
		if name != "transaction" {
			setting = "default_" + setting
		}
		set.Settings[setting] = strings.NewReplacer("1", "on", "0", "off").Replace(value)
	}
	return set
}

func (b *binder) prepare(n *pg.PrepareStmt) *Prepare {
	l := lexer{text: b.source.Text}
	at := int(l.seekWord("as").end)
	p := *parseOne(b.source.Text[at:])
	p.before = b.source.before + b.source.Text[:at] + p.before
	params, columns, err := Describe(&p, b.Scope, mapList(n.Argtypes, func(t *pg.Node) types.Type { return b.typeOf(t.GetTypeName()) }))
	return &Prepare{n.Name, &p, params, must(columns, err)}
}
