package monitor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
)

func TestEditsEndOnlyTheAlertsThatTheyMust(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, in.webhook())
	f.answers(hosts("a"), nil)
	expect := func(want string) {
		t.Helper()
		f.after(time.Minute)
		f.after(saveGap) // A crash before the delivery is saved would repeat it.
		f.equal(in.news(), want)
	}
	f.put(anyQueryText)
	expect("[a:firing]")
	f.put(anyQueryText + "condition: n > 0\nfor: 1h")
	expect("[]")
	f.put(anyQueryText + "labels: {team: db}")
	expect("[a:resolved:changed a:firing]")
	f.must(f.Pause(t.Context(), "m", true))
	f.restart(false, 0)
	expect("[a:resolved:paused]")
	f.must(f.Pause(t.Context(), "m", false))
	expect("[a:firing]")
	f.answers(hosts("b"), nil)
	expect("[a:resolved:disappeared b:firing]")
	f.put(anyQueryText + "labels: {team: db}\ncondition: n > 1")
	expect("[b:resolved:recovered]")
	f.put(anyQueryText)
	expect("[b:firing]")
	f.put(anyQueryText + "receivers: []")
	expect("[b:resolved:changed]")
	f.put(anyQueryText + "receivers: hook")
	expect("[b:firing]")
	f.must(f.Delete(t.Context(), "m"))
	f.restart(false, 0)
	expect("[b:resolved:deleted]")
	f.after(lazyGap)
	left, err := f.states.All()
	f.must(err)
	f.equal(len(left), "1")
}

func TestTheConfigFilesMonitorsAreReadOnlyAndResolveWhenRemoved(t *testing.T) {
	in := newInbox(t)
	options := in.webhook()
	options.Monitors = []Definition{definition(t, anyQueryText)}
	f := newFixture(t, options)
	f.answers(hosts("a"), nil)
	f.after(startSpread)
	err := f.Put(t.Context(), options.Monitors[0], true)
	for _, err := range []error{err, f.Pause(t.Context(), "m", true), f.Delete(t.Context(), "m")} {
		if !errors.Is(err, ErrReadOnly) {
			t.Error(err)
		}
	}
	f.settings.Monitors = nil
	f.restart(true, time.Minute)
	f.after(0)
	f.equal(in.news(), "[a:firing a:resolved:deleted]")
}

func TestExamplesAreSavedOnce(t *testing.T) {
	f := newFixture(t, Options{Examples: []Definition{definition(t, anyQueryText), definition(t, anyQueryText+"name: other")}})
	f.put(anyQueryText + "for: 7m")
	f.must(f.Delete(t.Context(), "other"))
	f.restart(true, 0)
	f.equal([]any{len(f.Report(0).Monitors), f.get().Definition.For}, "[1 7m]")
}

func TestAThousandMonitorsAreSpreadAndShareTheirCommits(t *testing.T) {
	var options Options
	for i := range MaxMonitors {
		d := definition(t, anyQueryText+"condition: n > 0")
		d.Name = fmt.Sprint("m", i)
		options.Monitors = append(options.Monitors, d)
	}
	f, asked := newFixture(t, options), 0
	f.script = func(context.Context, *Definition) (*answer, error) {
		asked++
		return hosts("a"), nil
	}
	f.after(time.Minute)
	f.equal([]any{asked, f.unsaved.saves, f.db.Tables.Stats().Commits, len(f.history("state", ""))}, "[1000 1 1 1000]")
	f.after(time.Minute) // The history's pages are removed.

	commits, total := f.db.Tables.Stats().Commits, 0
	for range 60 {
		asked = 0
		if f.after(time.Second); asked > 40 {
			t.Fatalf("%d evaluations in one second", asked)
		}
		total += asked
	}
	f.equal([]any{total, f.db.Tables.Stats().Commits - commits}, "[1000 0]")
	if err := f.Put(t.Context(), definition(t, anyQueryText), true); !errors.Is(err, db.ErrDocument) {
		t.Fatal(err)
	}
}

func TestMissedEvaluationsAreCountedAndNotMadeUp(t *testing.T) {
	f := newFixture(t, Options{})
	f.put(anyQueryText)
	f.after(0)
	f.after(5 * time.Minute)
	f.equal([]any{f.get().Evaluations, f.get().Missed}, "[2 4]")
	f.after(-time.Hour)
	f.after(time.Minute)
	f.equal([]any{f.get().Evaluations, f.get().Missed}, "[3 4]")
}

func TestSlowMonitorsHoldUpOnlyEachOther(t *testing.T) {
	f := newFixture(t, Options{})
	f.quickLimit = time.Millisecond
	f.script = func(ctx context.Context, d *Definition) (*answer, error) {
		if d.Name != "m" {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return hosts(), nil
	}
	for i := range 5 {
		f.put(anyQueryText + fmt.Sprintf("name: slow%d\ninterval: 1h", i))
	}
	f.pass(time.Second)
	f.put(anyQueryText)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	for round := range int64(4) {
		f.await("the quick monitor", func() bool { return f.get().Evaluations > round })
		f.pass(time.Minute)
		f.quickWake.Signal()
	}
	stop()
	running.Wait()
	for _, s := range f.Report(0).Monitors[1:] {
		f.equal(s.State, Waiting) // Neither being handed over nor the stop is a failure.
	}
}

func TestAMonitorThatFindsTheMemoryInUseHasASecondTry(t *testing.T) {
	f, busy := newFixture(t, Options{}), 1
	f.script = func(context.Context, *Definition) (*answer, error) {
		if busy--; busy >= 0 {
			return nil, memory.ErrBusy
		}
		return hosts(), nil
	}
	f.put(anyQueryText)
	f.after(0)
	f.equal([]any{f.get().State, f.get().Failures}, "[ok 0]")
	busy = 2
	f.after(time.Minute)
	f.equal([]any{f.get().State, f.get().Failures}, "[error 1]")
}

func TestAnEvaluationOfAnOldDefinitionIsDiscarded(t *testing.T) {
	f := newFixture(t, Options{})
	f.put(anyQueryText)
	f.script = func(context.Context, *Definition) (*answer, error) {
		f.must(f.Pause(t.Context(), "m", true))
		return hosts("a"), nil
	}
	f.after(0)
	f.equal(brief(f.get()), "paused")
}

func TestDamagedStateIsAnError(t *testing.T) {
	f := newFixture(t, Options{})
	f.must(f.states.Replace(t.Context(), map[string][]byte{statePrefix + "m": []byte("{")}))
	_, err := Open(t.Context(), f.db, Options{})
	if _, ok := errors.AsType[*column.CorruptError](err); !ok {
		t.Fatal(err)
	}
}
