// Package internal has no code. Its test holds every package of the module to the layers of docs/architecture.md,
// which it reads, so that the page cannot fall behind.
package internal

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module   = "github.com/weirdb/weir"
	page     = "docs/architecture.md"
	rootName = "weir"
)

func TestImportsFollowTheLayers(t *testing.T) {
	root := os.DirFS("..")
	text, err := fs.ReadFile(root, page)
	if err != nil {
		t.Fatal(err)
	}
	for _, breach := range readLayers(t, string(text)).breaches(readImports(t, root)) {
		t.Error(breach)
	}
}

func TestBreachesOfTheLayersAreNamed(t *testing.T) {
	l := readLayers(t, "## Layers\n| low | nothing |\n| side | nothing |\n| high | all above |\n"+
		"## Packages\n| low | `a`, `gone` | |\n| side | `b` | |\n| high | `c` | |\n")
	got := l.breaches(map[string][]use{
		"a": {{"c", "a.go:1"}}, "b": {{"a", "b.go:2"}}, "c": {{"a", "c.go:3"}, {"b", "c.go:4"}, {"c/ctest", "c.go:5"}},
		"c/ctest": {{"c", "ctest.go:6"}}, "new": nil,
	})
	want := []string{
		"a.go:1: a imports c, but the layer low may not import high", "b.go:2: b imports a, but the layer side may not import low",
		"c.go:5: c imports c/ctest, which is for tests", "new is in no layer", page + " lists gone",
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

type layers struct {
	mayImport map[string][]string
	ofPackage map[string]string
}

// use is one import of a package of this module.
type use struct{ imported, place string }

func isForTests(name string) bool { return name == "testenv" || strings.HasSuffix(name, "test") }

func (l layers) breaches(imports map[string][]use) (found []string) {
	report := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		layer := l.ofPackage[name]
		if isForTests(name) {
			continue
		} else if layer == "" {
			report("%s is in no layer: add it to the table of packages in %s", name, page)
			continue
		}
		for _, u := range imports[name] {
			if other := l.ofPackage[u.imported]; isForTests(u.imported) {
				report("%s: %s imports %s, which is for tests", u.place, name, u.imported)
			} else if other != "" && other != layer && !slices.Contains(l.mayImport[layer], other) {
				report("%s: %s imports %s, but the layer %s may not import %s (see %s)", u.place, name, u.imported, layer, other, page)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.ofPackage)) {
		if _, exists := imports[name]; !exists {
			report("%s lists %s, which does not exist", page, name)
		}
	}
	return found
}

var quoted = regexp.MustCompile("`([^`]+)`")

func readLayers(t *testing.T, text string) layers {
	l := layers{mayImport: map[string][]string{}, ofPackage: map[string]string{}}
	var above []string
	for _, row := range tableUnder(text, "Layers") {
		layer, allowed := row[0], strings.Split(row[1], ", ")
		switch row[1] {
		case "nothing":
			allowed = nil
		case "all above":
			allowed = slices.Clone(above)
		}
		for _, other := range allowed {
			if !slices.Contains(above, other) {
				t.Fatalf("%s lets %s import %q, which is not listed above it", page, layer, other)
			}
		}
		l.mayImport[layer], above = allowed, append(above, layer)
	}
	var layer string
	for _, row := range tableUnder(text, "Packages") {
		if row[0] != "" {
			layer = row[0]
		}
		for _, name := range quoted.FindAllStringSubmatch(row[1], -1) {
			if !slices.Contains(above, layer) {
				t.Fatalf("%s puts %s in %q, which is not a layer", page, name[1], layer)
			} else if l.ofPackage[name[1]] != "" {
				t.Fatalf("%s lists %s twice", page, name[1])
			}
			l.ofPackage[name[1]] = layer
		}
	}
	return l
}

// tableUnder returns the cells of a section's table, without its header.
func tableUnder(text, heading string) (rows [][]string) {
	_, section, _ := strings.Cut(text, "## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if strings.HasPrefix(line, "|--") {
			rows = nil
		} else if cells := strings.Split(line, "|"); cells[0] == "" && len(cells) > 3 {
			rows = append(rows, []string{strings.TrimSpace(cells[1]), strings.TrimSpace(cells[2])})
		}
	}
	return rows
}

// readImports parses the files itself, since go list would leave out those of other platforms. It skips tests.
func readImports(t *testing.T, root fs.FS) map[string][]use {
	imports, files := map[string][]use{}, token.NewFileSet()
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == "." {
			return err
		} else if entry.IsDir() {
			if _, err := fs.Stat(root, file+"/go.mod"); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
			return nil
		} else if path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return nil
		}
		source, err := fs.ReadFile(root, file)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(files, file, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		name := shortName(path.Dir(file))
		uses := imports[name]
		for _, spec := range parsed.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // The parser has checked it.
			if dir, ours := strings.CutPrefix(imported+"/", module+"/"); ours {
				uses = append(uses, use{shortName(path.Clean(dir)), fmt.Sprintf("%s:%d", file, files.Position(spec.Pos()).Line)})
			}
		}
		imports[name] = uses
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

// shortName is what the page calls the package in a directory.
func shortName(dir string) string {
	if dir == "." {
		return rootName
	}
	return strings.TrimPrefix(dir, "internal/")
}
