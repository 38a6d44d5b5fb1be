package sql

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/sql/types"
)

const maxFunctionArgs = 100

// parameters returns a function's arguments, and the columns of its RETURNS TABLE.
func (b *binder) parameters(list []*pg.Node) (args, columns []types.Column) {
	for _, node := range list {
		n := node.GetFunctionParameter()
		b.refuse(n.Defexpr != nil, n.ArgType.Location, "a default for an argument")
		c := types.Column{Name: n.Name, Type: b.typeOf(n.ArgType).Base()}
		switch n.Mode {
		case pg.FunctionParameterMode_FUNC_PARAM_TABLE:
			columns = append(columns, c)
		case pg.FunctionParameterMode_FUNC_PARAM_IN, pg.FunctionParameterMode_FUNC_PARAM_DEFAULT:
			if c.Name != "" && slices.ContainsFunc(args, func(other types.Column) bool { return other.Name == c.Name }) {
				b.fail(nowhere, types.InvalidFunctionDefinition, "parameter name %q used more than once", c.Name)
			} else if args = append(args, c); len(args) > maxFunctionArgs {
				b.fail(nowhere, types.ProgramLimitExceeded, "functions cannot have more than %d arguments", maxFunctionArgs)
			}
		default:
			b.refuse(true, n.ArgType.Location, "an OUT, INOUT or VARIADIC argument")
		}
	}
	return args, columns
}

func (b *binder) createFunction(n *pg.CreateFunctionStmt) *CreateFunction {
	b.refuse(n.IsProcedure, nowhere, "CREATE PROCEDURE")
	c := &CreateFunction{Name: b.qualified(n.Funcname, nowhere), Replace: n.Replace}
	f := &c.Function
	f.Name = c.Name.Name
	switch f.Args, f.Columns = b.parameters(n.Parameters); {
	case n.ReturnType == nil:
		b.fail(nowhere, types.InvalidFunctionDefinition, "function result type must be specified")
	case f.Columns != nil:
		f.Kind = TableFunction
		b.checkColumns(f.Columns)
	case n.ReturnType.Setof:
		f.Kind, f.Columns = TableFunction, []types.Column{{Type: b.typeOf(n.ReturnType).Base()}}
	default:
		f.Result = b.typeOf(n.ReturnType).Base()
	}
	options := b.options(slices.DeleteFunc(slices.Clone(n.Options), func(node *pg.Node) bool {
		option := node.GetDefElem()
		// Every function is inlined or deterministic, so these promises and hints change nothing.
		hint := slices.Contains([]string{"volatility", "parallel", "cost", "rows", "leakproof"}, option.Defname)
		b.refuse(!hint && !slices.Contains([]string{"as", "language", "strict"}, option.Defname), option.Location, "the option "+strings.ToUpper(option.Defname)+" of a function")
		b.refuse(len(option.Arg.GetList().GetItems()) > 1, option.Location, "a function in a library")
		return hint
	}))
	f.Body, f.Strict, c.Language = options["as"], options["strict"] == "true", strings.ToLower(options["language"])
	if n.SqlBody != nil {
		if f.Body != "" || c.Language != "" && c.Language != "sql" {
			b.fail(nowhere, types.InvalidFunctionDefinition, "a function with RETURN or BEGIN ATOMIC must be in SQL, and have no other body")
		}
		f.Body, c.Language = b.writtenBody(n), "sql"
	}
	if c.Language == "" {
		b.fail(nowhere, types.InvalidFunctionDefinition, "no language specified")
	} else if f.Body == "" {
		b.fail(nowhere, types.InvalidFunctionDefinition, "no function body specified")
	} else if c.Language == "sql" {
		b.checkBody(f)
		c.Uses = b.all
	}
	return c
}

// writtenBody returns a body that is not in quotes.
func (b *binder) writtenBody(n *pg.CreateFunctionStmt) string {
	l := lexer{text: b.source.Text}
	l.seekWord("returns")
	if n.SqlBody.GetReturnStmt() != nil {
		return trimmed(l.text[l.seekWord("return").start:])
	}
	return trimmed(l.text[l.seekWord("atomic").end:], "end")
}

func (b *binder) checkBody(f *Function) {
	s, args := b.top().in(selectClause), valuesOf(rowItem("", f.Args, RowColumn).columns)
	if f.Kind == ScalarFunction {
		s.inlineScalar(f, args, nowhere)
		return
	}
	s.expand("function "+signature(f), nowhere, func() { s.bodyQuery(f, s.body(f), args, f.Columns) })
}

func (b *binder) createAggregate(n *pg.DefineStmt) *CreateAggregate {
	b.refuse(n.Kind != pg.ObjectType_OBJECT_AGGREGATE, nowhere, "CREATE "+objectName(n.Kind))
	b.refuse(n.Oldstyle, nowhere, "CREATE AGGREGATE without a list of arguments")
	b.refuse(n.Args[1].GetInteger().GetIval() >= 0, nowhere, "creating an ordered-set aggregate")
	c := &CreateAggregate{Name: b.qualified(n.Defnames, nowhere), Replace: n.Replace, Definition: b.options(n.Definition), State: types.Unknown}
	c.Args, _ = b.parameters(n.Args[0].GetList().GetItems())
	for _, node := range n.Definition {
		if option := node.GetDefElem(); option.Defname == "stype" {
			t := option.Arg.GetTypeName()
			if t == nil {
				t = &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode(c.Definition["stype"])}, Location: option.Location}
			}
			c.State = b.typeOf(t)
		}
	}
	return c
}
