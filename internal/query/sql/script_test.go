package sql

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/testenv"
)

// TestScripts runs testdata/scripts. Each command takes a statement on each line, and shows it before its result.
//
//	define    runs statements that must succeed, silently
//	run    shows rows
//	plan [zone=Z]    shows plans
//	view [zone=Z]    shows the plans of queries as materialized views
//	bind    shows statements
//	describe    shows the types of parameters and columns
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		db := newDatabase()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			zone := "UTC"
			d.MaybeScanArgs(t, "zone", &zone)
			db.zone = must(types.LoadZone(zone))
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				lines, err := db.command(d.Cmd, line)
				if err != nil {
					e := types.AsError(err)
					lines = []string{strings.Join(strings.Fields(fmt.Sprintf("%s at %d: %s. %s %s", e.Code, e.Position, e.Message, e.Detail, e.Hint)), " ")}
				}
				if d.Cmd != "define" || err != nil {
					fmt.Fprintf(&out, "> %s\n%s\n", line, strings.Join(lines, "\n"))
				}
			}
			return out.String()
		})
	})
}

func (d *database) command(name, text string) ([]string, error) {
	switch name {
	case "define", "run":
		_, lines, err := d.execute(text)
		return lines, err
	case "view":
		q, err := BindView(text, d.scope())
		if err != nil {
			return nil, err
		}
		return plan.Explain(q.Plan), checkPlan(q.Plan)
	case "describe":
		params, columns, err := Describe(must(Parse(text))[0], d.scope(), nil)
		return []string{fmt.Sprint(params, " gives ", columns)}, err
	}
	statement, err := d.bind(text)
	if err != nil {
		return nil, err
	} else if name == "plan" {
		return plan.Explain(planOf(statement)), checkPlan(planOf(statement))
	}
	return []string{spellValue(reflect.ValueOf(statement))}, nil
}

// spellValue leaves out plans, and fields that are zero.
func spellValue(v reflect.Value) string {
	var parts []string
	switch x := v.Interface().(type) {
	case plan.Node:
		return "plan"
	case *Relation:
		return x.Name
	case *Parsed:
		return fmt.Sprintf("%q", x.Text)
	case Options:
		return string(must(json.Marshal(x)))
	case fmt.Stringer:
		return x.String()
	case string:
		return fmt.Sprintf("%q", x)
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return v.Elem().Type().Name() + spellValue(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, spellValue(v.Index(i)))
		}
		return fmt.Sprint(parts)
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); !field.IsZero() && (field.Kind() != reflect.Map || field.Len() > 0) {
				parts = append(parts, v.Type().Field(i).Name+"="+spellValue(field))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v)
}

// TestPublicScriptsBind binds the public test set, and each of its views a second time from the text that is stored.
func TestPublicScriptsBind(t *testing.T) {
	views := 0
	err := filepath.WalkDir(testenv.Set(t, "sql"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".slt") && filepath.Base(path) != "mod.slt.part" {
			return err
		}
		db := newDatabase()
		for _, r := range records(t, path) {
			statement, err := db.bind(r.text)
			if (err != nil) != r.fails {
				t.Errorf("%s: %s\ngave %v", path, r.text, err)
			} else if root := planOf(statement); root != nil && checkPlan(root) != nil {
				t.Error(checkPlan(root))
			}
			if view, ok := statement.(*CreateMaterializedView); ok {
				views++
				if again := must(BindView(view.Text, db.scope())); !slices.Equal(plan.Explain(again.Plan), plan.Explain(view.Query.Plan)) {
					t.Errorf("%s has another plan when it is bound again", view.Text)
				}
			}
			db.define(statement)
		}
		return nil
	})
	if err != nil || views == 0 {
		t.Errorf("bound %d views: %v", views, err)
	}
}

type record struct {
	text  string
	fails bool
}

// records reads the statements of a sqllogictest script.
func records(t *testing.T, path string) (all []record) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for lines := strings.Split(string(data), "\n"); len(lines) > 0; lines = lines[1:] {
		words := append(strings.Fields(lines[0]), "", "")
		switch words[0] {
		case "include":
			all = append(all, records(t, filepath.Join(filepath.Dir(path), words[1]))...)
		case "statement", "query":
			text := ""
			for ; len(lines) > 1 && strings.TrimSpace(lines[1]) != "" && lines[1] != "----"; lines = lines[1:] {
				text += lines[1] + "\n"
			}
			if !strings.HasPrefix(strings.ToLower(text), "flush") {
				all = append(all, record{text, words[1] == "error"})
			}
		}
	}
	return all
}
