package syntax

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	scripts, err := filepath.Glob("testdata/scripts/*")
	if err != nil {
		f.Fatal(err)
	}
	for _, path := range scripts {
		script, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, block := range strings.Split(string(script), "\n\n") {
			inputs, _, _ := strings.Cut(block, "\n----")
			for _, line := range strings.Split(inputs, "\n") {
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range []string{input, "{" + input + "}"} {
			if statement, err := Parse(text); err != nil {
				_ = checkError(t, text, err)
			} else {
				checkTree(t, text, statement)
			}
		}
		if _, err := ParseConditions(input); err != nil {
			_ = checkError(t, input, err)
		}
	})
}
