package sql

import (
	"reflect"
	"regexp"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
)

// columnName is the name that PostgreSQL gives an output without an alias.
func columnName(n *pg.Node) string {
	if name, _ := nameFrom(n); name != "" {
		return name
	}
	return "?column?"
}

// nameFrom also tells whether a name is firm, so that a cast or CASE around the expression keeps it.
func nameFrom(node *pg.Node) (name string, firm bool) {
	last := func(parts []*pg.Node) string { return parts[len(parts)-1].GetString_().GetSval() }
	if node.GetNode() == nil {
		return "", false
	}
	switch n := inner(node).(type) {
	case *pg.ColumnRef:
		return last(n.Fields), true
	case *pg.FuncCall:
		return last(n.Funcname), true
	case *pg.A_Indirection:
		if field := n.Indirection[0].GetString_(); field != nil {
			return field.Sval, true
		}
		return nameFrom(n.Arg)
	case *pg.CollateClause:
		return nameFrom(n.Arg)
	case *pg.TypeCast:
		if name, firm = nameFrom(n.Arg); !firm {
			name = last(n.TypeName.Names)
		}
	case *pg.CaseExpr:
		if name, firm = nameFrom(n.Defresult); !firm {
			name = "case"
		}
	case *pg.A_Expr:
		if n.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.SubLink:
		return subqueryName(n)
	case *pg.A_ArrayExpr:
		return "array", true
	case *pg.CoalesceExpr:
		return "coalesce", true
	case *pg.GroupingFunc:
		return "grouping", true
	case *pg.MinMaxExpr:
		return minMaxName(n), true
	case *pg.SQLValueFunction:
		return valueFunctionName(n), true
	}
	return name, firm
}

func subqueryName(n *pg.SubLink) (name string, firm bool) {
	switch n.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		first := n.Subselect.GetSelectStmt()
		for first.Larg != nil {
			first = first.Larg
		}
		if len(first.TargetList) == 0 {
			return "column1", true
		} else if target := first.TargetList[0].GetResTarget(); target.Name == "" {
			return columnName(target.Val), true
		} else {
			return target.Name, true
		}
	}
	return "", false
}

// kindOf is the parser's name for a node.
func kindOf(n *pg.Node) string { return reflect.TypeOf(inner(n)).Elem().Name() }

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// statementName spells a kind of statement, such as CREATE SCHEMA.
func statementName(n *pg.Node) string {
	name := strings.ToUpper(wordStart.ReplaceAllString(strings.TrimSuffix(kindOf(n), "Stmt"), "$1 $2"))
	if spelled, ok := map[string]string{
		"INDEX": "CREATE INDEX", "CREATE SEQ": "CREATE SEQUENCE", "CREATE TRIG": "CREATE TRIGGER", "CREATEDB": "CREATE DATABASE",
		"DROPDB": "DROP DATABASE", "RENAME": "ALTER ... RENAME", "VACUUM": "VACUUM or ANALYZE", "RULE": "CREATE RULE",
		"CREATE ENUM": "CREATE TYPE", "COMPOSITE TYPE": "CREATE TYPE", "CLOSE PORTAL": "CLOSE", "GRANT": "GRANT or REVOKE",
	}[name]; ok {
		return spelled
	}
	return name
}

// objectName spells a kind of object, such as INDEX.
func objectName(kind pg.ObjectType) string {
	return strings.NewReplacer("OBJECT_", "", "MATVIEW", "MATERIALIZED VIEW", "_", " ").Replace(kind.String())
}
