// Package testenv finds what some tests need from outside the repository:
// public test sets and other programs.
//
// A missing resource skips the test, so that a fresh checkout passes. With
// WEIR_TEST_ALL=1 it fails the test instead, so that a full run cannot pass by
// skipping.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const requireAllVariable = "WEIR_TEST_ALL"

// Set returns the absolute path of a file or folder of the public test sets,
// such as "dql/corpus.jsonl". The sets live in ../shared/sets, relative to the
// repository root.
func Set(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(repositoryRoot(t), "..", "shared", "sets", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		missing(t, "test set "+name, err)
	}
	return path
}

// Program returns the path of a program on PATH, such as "duckdb".
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, "program "+name, err)
	}
	return path
}

func missing(t testing.TB, resource string, cause error) {
	t.Helper()
	if os.Getenv(requireAllVariable) == "1" {
		t.Fatalf("%s=1 requires the %s: %v", requireAllVariable, resource, cause)
	} else {
		t.Skipf("the %s is not available: %v", resource, cause)
	}
}

func repositoryRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatal("no go.mod in or above the working directory")
		}
		dir = parent
	}
}
