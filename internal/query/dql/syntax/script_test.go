package syntax

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// TestScripts runs the files in testdata; -rewrite updates them. Commands take
// one input per line, or one of several lines when given the argument "whole":
//
//	parse       a statement: prints its canonical text and tree
//	conditions  a where list: prints the same for each condition
//	column      an expression: prints its column name
//	error       a faulty statement: prints the excerpt and the error
func TestScripts(t *testing.T) {
	commands := map[string]func(*testing.T, string) string{
		"parse": runParse, "conditions": runConditions, "column": runColumn, "error": runError,
	}
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			run, ok := commands[d.Cmd]
			if !ok {
				d.Fatalf(t, "unknown command %q", d.Cmd)
			}
			if d.HasArg("whole") {
				return run(t, d.Input)
			}
			var out strings.Builder
			for _, line := range strings.Split(d.Input, "\n") {
				out.WriteString(run(t, line))
			}
			return out.String()
		})
	})
}

func runParse(t *testing.T, text string) string {
	statement := mustParse(t, text)
	checkTree(t, text, statement)
	return Format(statement) + "\n  " + dump(statement) + "\n"
}

func runConditions(t *testing.T, text string) string {
	var out strings.Builder
	for _, condition := range mustParseConditions(t, text) {
		out.WriteString(Format(condition) + "\n  " + dump(condition) + "\n")
	}
	braced := "{" + text + "}"
	checkTree(t, braced, mustParse(t, braced))
	return out.String()
}

func runColumn(t *testing.T, text string) string {
	return ColumnName(mustParseConditions(t, text)[0]) + "\n"
}

func runError(t *testing.T, text string) string {
	_, err := Parse(text)
	failure := checkError(t, text, err)
	return failure.Excerpt() + "\n" + failure.Error() + "\n"
}

func mustParse(t *testing.T, text string) Statement {
	t.Helper()
	statement, err := Parse(text)
	if err != nil {
		t.Fatalf("%.300q: %v", text, err)
	}
	return statement
}

func mustParseConditions(t *testing.T, text string) []Expr {
	t.Helper()
	conditions, err := ParseConditions(text)
	if err != nil {
		t.Fatalf("%.300q: %v", text, err)
	}
	return conditions
}

// checkTree checks that spans nest and that the tree survives printing.
func checkTree(t *testing.T, text string, statement Statement) {
	t.Helper()
	Walk(spanChecker{t, Span{0, len(text)}}, statement)
	printed := Format(statement)
	if got, want := dump(mustParse(t, printed)), dump(statement); got != want {
		t.Fatalf("%q printed as %q\nreads as %s\nwant     %s", text, printed, got, want)
	}
}

type spanChecker struct {
	t      *testing.T
	parent Span
}

func (c spanChecker) Visit(node Node) Visitor {
	span := node.Pos()
	if span.Start >= span.End || span.Start < c.parent.Start || span.End > c.parent.End {
		c.t.Fatalf("%s spans %v, inside %v", Format(node), span, c.parent)
	}
	return spanChecker{c.t, span}
}

func checkError(t *testing.T, text string, err error) *Error {
	t.Helper()
	var failure *Error
	if !errors.As(err, &failure) {
		t.Fatalf("%.300q: got %v, want an *Error", text, err)
	}
	if strings.Contains(failure.Error(), "\n") || strings.Count(failure.Excerpt(), "\n") != 1 {
		t.Fatalf("%.300q: want a one-line error and a two-line excerpt, got\n%v\n%s", text, failure, failure.Excerpt())
	}
	return failure
}

// dump prints everything in a tree except spans and zero fields. It works by
// reflection so that it shares nothing with Format and misses no field.
func dump(node any) string {
	switch n := node.(type) {
	case *Name:
		if n.Quoted {
			return fmt.Sprintf("Quoted(%q)", n.Text)
		}
		return n.Text
	case *Int:
		return fmt.Sprint(n.Value)
	case *Float:
		return fmt.Sprintf("Float(%v)", n.Value)
	case *Duration:
		return n.Value.String()
	case string:
		return fmt.Sprintf("%q", n)
	case time.Time:
		return n.Format(time.RFC3339)
	}
	var parts []string
	switch v := reflect.Indirect(reflect.ValueOf(node)); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i).Interface()))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for i := range v.NumField() {
			if name := v.Type().Field(i).Name; name != "Span" && !v.Field(i).IsZero() {
				parts = append(parts, name+":"+dump(v.Field(i).Interface()))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(node)
}
