package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// recorder notes how a test would have ended, without ending it.
type recorder struct {
	testing.TB
	outcome string
}

func (r *recorder) Skipf(string, ...any)  { r.outcome = "skip" }
func (r *recorder) Fatalf(string, ...any) { r.outcome = "fail" }

func TestMissingResourceSkipsOrFails(t *testing.T) {
	for setting, want := range map[string]string{"": "skip", "1": "fail"} {
		t.Setenv(requireAllVariable, setting)
		set, program := &recorder{TB: t}, &recorder{TB: t}
		Set(set, "no/such/set")
		Program(program, "weir-no-such-program")
		if set.outcome != want || program.outcome != want {
			t.Errorf("with %q: Set gave %q and Program %q, want %q", setting, set.outcome, program.outcome, want)
		}
	}
}

func TestSetIsFoundBesideTheRepository(t *testing.T) {
	base := t.TempDir()
	want := filepath.Join(base, "shared", "sets", "logs")
	inside := filepath.Join(base, "repo", "internal")
	for _, dir := range []string{want, inside} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(base, "repo", "go.mod"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	t.Chdir(inside)
	r := &recorder{TB: t}
	if got := Set(r, "logs"); got != want || r.outcome != "" {
		t.Errorf("got %q with outcome %q, want %q", got, r.outcome, want)
	}
}
