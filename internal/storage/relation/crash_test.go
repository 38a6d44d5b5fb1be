package relation

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weirdb/weir/internal/storage/objstore"
)

const (
	victimVariable = "WEIR_TEST_VICTIM"
	victimRows     = 1500
)

func openDirectory(t *testing.T, root string) (*Store, *objstore.Dir) {
	objects, err := objstore.OpenDir(filepath.Join(root, "objects"))
	must(t, err)
	s, err := Open(t.Context(), objects, Options{Dir: filepath.Join(root, "work"), Manual: true})
	must(t, err)
	return s, objects
}

// writeUntilKilled commits to both tables while it takes checkpoints, and prints a line for each commit.
func writeUntilKilled(t *testing.T, root string) {
	s, _ := openDirectory(t, root)
	s.Retain(math.MaxUint64)
	go func() {
		for s.Checkpoint(t.Context()) == nil {
		}
	}()
	for range 250 {
		update(t, s, func(tx *Tx) error {
			commits := int64(len(tx.Entry("commits")))
			tx.SetEntry("commits", make([]byte, commits+1))
			return errors.Join(insert(tx, 1, commits, 1), insert(tx, 2, commits*victimRows, victimRows))
		})
		fmt.Println("acknowledged")
	}
}

func TestKilledProcessLosesNothing(t *testing.T) {
	if root := os.Getenv(victimVariable); root != "" {
		writeUntilKilled(t, root)
		return
	}
	root, acknowledged := t.TempDir(), 0
	s, objects := openDirectory(t, root)
	update(t, s, func(tx *Tx) error { return errors.Join(create(1)(tx), create(2)(tx)) })
	for round := range 6 {
		s.Abandon()
		must(t, objects.Close())
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimVariable+"="+root)
		out, err := victim.StdoutPipe()
		must(t, errors.Join(err, victim.Start()))
		for lines, seen := bufio.NewScanner(out), 0; lines.Scan(); seen++ {
			if lines.Text() != "acknowledged" {
				t.Fatal(lines.Text())
			}
			if acknowledged++; seen == 2+2*round {
				must(t, victim.Process.Kill())
			}
		}
		_ = victim.Wait() // It was killed.
		s, objects = openDirectory(t, root)
		snapshot := s.Snapshot(nil)
		commits := len(snapshot.Entry("commits"))
		if snapshot.Release(); commits < acknowledged || faults(t, objects) != nil {
			t.Fatalf("%d of %d commits remain; %v", commits, acknowledged, faults(t, objects))
		}
		wantRows(t, s, 1, commits)
		wantRows(t, s, 2, commits*victimRows)
		acknowledged = commits
	}
	must(t, errors.Join(s.Close(t.Context()), objects.Close()))
}
