package wait

import (
	"testing"
	"testing/synctest"
)

func TestClosedWorkRefusesNewCallsAndWaitsForTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWork()
		if !w.Begin() || !w.Close() || w.Close() || w.Begin() {
			t.Fatal("want only the first Begin and the first Close to succeed")
		}
		<-w.Closing()
		ended := false
		go func() {
			w.Wait()
			ended = true
		}()
		if synctest.Wait(); ended {
			t.Fatal("Wait returned while a call was running")
		}
		w.Done()
		if synctest.Wait(); !ended {
			t.Fatal("Wait outlasted the last call")
		}
	})
}
