package script

import (
	"math/big"
	"strconv"

	"go.starlark.net/syntax"
)

// The names of the checked operations, which no source can spell. Each operator has one too.
const (
	// callName calls its first argument with the rest.
	callName = "$call"
	// These return their argument, once they have paid for hashing it, for unpacking it or for having made it.
	keyName    = "$key"
	spreadName = "$spread"
	madeName   = "$made"
)

// shortLiteral is the longest that is compared or hashed for nothing.
const shortLiteral = 64

func operatorName(op syntax.Token) string { return "$" + op.String() }

// rewriter changes a tree in place, so that all that may take more than constant time or space is checked.
type rewriter struct {
	temporaries int
	err         error
}

func rewrite(file *syntax.File) error {
	var r rewriter
	file.Stmts = r.block(file.Stmts)
	return r.err
}

func (r *rewriter) refuse(n syntax.Node, message string) {
	if r.err == nil {
		r.err = syntax.Error{Pos: syntax.Start(n), Msg: message}
	}
}

func checked(name string, at syntax.Position, args ...syntax.Expr) *syntax.CallExpr {
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: name}, Lparen: at, Args: args, Rparen: at}
}

func (r *rewriter) block(list []syntax.Stmt) (out []syntax.Stmt) {
	for _, statement := range list {
		switch s := statement.(type) {
		case *syntax.AssignStmt:
			if s.LHS, s.RHS = r.expr(s.LHS), r.expr(s.RHS); s.Op != syntax.EQ {
				out = append(out, r.augment(s)...)
			}
		case *syntax.DefStmt:
			r.parameters(s.Params)
			s.Body = r.block(s.Body)
		case *syntax.ExprStmt:
			s.X = r.expr(s.X)
		case *syntax.IfStmt:
			s.Cond, s.True, s.False = r.expr(s.Cond), r.block(s.True), r.block(s.False)
		case *syntax.ForStmt:
			s.Vars, s.X, s.Body = r.expr(s.Vars), r.expr(s.X), r.block(s.Body)
		case *syntax.WhileStmt:
			s.Cond, s.Body = r.expr(s.Cond), r.block(s.Body)
		case *syntax.ReturnStmt:
			s.Result = r.expr(s.Result)
		case *syntax.BranchStmt:
		case *syntax.LoadStmt:
			r.refuse(s, "a function cannot load modules; json, math and re are already there")
		default:
			r.refuse(s, "this statement is not supported")
		}
		out = append(out, statement)
	}
	return out
}

// augment turns x += y into x = $+=(x, y). It returns what must come first, so that the parts of x run once.
func (r *rewriter) augment(s *syntax.AssignStmt) (before []syntax.Stmt) {
	once := func(e *syntax.Expr) syntax.Expr {
		r.temporaries++
		name := syntax.Ident{NamePos: s.OpPos, Name: "$" + strconv.Itoa(r.temporaries)}
		before = append(before, &syntax.AssignStmt{OpPos: s.OpPos, Op: syntax.EQ, LHS: new(name), RHS: *e})
		*e = new(name)
		return new(name)
	}
	var old syntax.Expr
	switch target := s.LHS.(type) {
	case *syntax.Ident:
		old = new(*target)
	case *syntax.IndexExpr:
		old = &syntax.IndexExpr{X: once(&target.X), Lbrack: target.Lbrack, Y: once(&target.Y), Rbrack: target.Rbrack}
	default:
		r.refuse(s, "only a name or an element can stand before "+s.Op.String())
		return nil
	}
	s.Op, s.RHS = syntax.EQ, checked(operatorName(s.Op), s.OpPos, old, s.RHS)
	return before
}

func (r *rewriter) parameters(list []syntax.Expr) {
	for _, parameter := range list {
		if preset, ok := parameter.(*syntax.BinaryExpr); ok {
			preset.Y = r.expr(preset.Y)
		}
	}
}

func (r *rewriter) each(list []syntax.Expr) {
	for i, e := range list {
		list[i] = r.expr(e)
	}
}

func isShort(e syntax.Expr) bool {
	literal, ok := e.(*syntax.Literal)
	return ok && len(literal.Raw) <= shortLiteral
}

func (r *rewriter) key(e syntax.Expr, at syntax.Position) syntax.Expr {
	if e = r.expr(e); isShort(e) {
		return e
	}
	return checked(keyName, at, e)
}

func (r *rewriter) expr(node syntax.Expr) syntax.Expr {
	switch e := node.(type) {
	case nil, *syntax.Ident:
	case *syntax.Literal:
		if n, ok := e.Value.(*big.Int); ok && n.BitLen() > maxIntBits {
			r.refuse(e, errInt.Error())
		}
	case *syntax.ParenExpr:
		e.X = r.expr(e.X)
	case *syntax.UnaryExpr:
		e.X = r.expr(e.X)
	case *syntax.DotExpr:
		e.X = r.expr(e.X)
	case *syntax.ListExpr:
		r.each(e.List)
	case *syntax.TupleExpr:
		r.each(e.List)
	case *syntax.CondExpr:
		e.Cond, e.True, e.False = r.expr(e.Cond), r.expr(e.True), r.expr(e.False)
	case *syntax.LambdaExpr:
		r.parameters(e.Params)
		e.Body = r.expr(e.Body)
	case *syntax.IndexExpr:
		e.X, e.Y = r.expr(e.X), r.key(e.Y, e.Lbrack)
	case *syntax.DictEntry:
		e.Key, e.Value = r.key(e.Key, e.Colon), r.expr(e.Value)
	case *syntax.DictExpr:
		r.each(e.List)
		return checked(madeName, e.Lbrace, e)
	case *syntax.SliceExpr:
		e.X, e.Lo, e.Hi, e.Step = r.expr(e.X), r.expr(e.Lo), r.expr(e.Hi), r.expr(e.Step)
		return checked(madeName, e.Lbrack, e)
	case *syntax.Comprehension:
		return r.comprehension(e)
	case *syntax.BinaryExpr:
		e.X, e.Y = r.expr(e.X), r.expr(e.Y)
		if e.Op != syntax.AND && e.Op != syntax.OR && (!isComparison(e.Op) || !isShort(e.X) && !isShort(e.Y)) {
			return checked(operatorName(e.Op), e.OpPos, e.X, e.Y)
		}
	case *syntax.CallExpr:
		return r.call(e)
	default:
		r.refuse(e, "this expression is not supported")
	}
	return node
}

func (r *rewriter) comprehension(e *syntax.Comprehension) syntax.Expr {
	e.Body = r.expr(e.Body)
	for _, clause := range e.Clauses {
		switch c := clause.(type) {
		case *syntax.ForClause:
			c.Vars, c.X = r.expr(c.Vars), r.expr(c.X)
		case *syntax.IfClause:
			c.Cond = r.expr(c.Cond)
		}
	}
	return checked(madeName, e.Lbrack, e)
}

func (r *rewriter) call(e *syntax.CallExpr) syntax.Expr {
	args := []syntax.Expr{r.expr(e.Fn)}
	for _, arg := range e.Args {
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			named.Y = r.expr(named.Y)
		} else if spread, ok := arg.(*syntax.UnaryExpr); ok && (spread.Op == syntax.STAR || spread.Op == syntax.STARSTAR) {
			spread.X = checked(spreadName, spread.OpPos, r.expr(spread.X))
		} else {
			arg = r.expr(arg)
		}
		args = append(args, arg)
	}
	return checked(callName, e.Lparen, args...)
}
