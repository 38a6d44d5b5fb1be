package doris

import (
	"context"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/wait"
)

// probeInterval is how long a statement runs before the frontend is asked for a sign of life, and again.
const probeInterval = 3 * time.Second

var errHung = errors.New("the frontend has stopped answering")

// watching ends work once the frontend hangs, which keep-alives do not notice. A slow statement is left to run.
func (m *mysqlClient) watching(ctx context.Context, work func(context.Context) error) error {
	watched, end := context.WithCancelCause(ctx)
	defer end(nil)
	probes := time.AfterFunc(probeInterval, func() {
		for !m.hangs(watched) {
			if !wait.For(watched, probeInterval) {
				return
			}
		}
		end(errHung)
	})
	defer probes.Stop()
	err := work(watched)
	if err != nil && errors.Is(context.Cause(watched), errHung) {
		return m.outage(ctx, m.sqlAddress, errHung)
	}
	return err
}

// hangs takes a refusal, as of too many connections, for a sign of life.
func (m *mysqlClient) hangs(ctx context.Context) bool {
	brief, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	s, err := m.connect(brief)
	if err == nil {
		s.close()
	}
	return errors.Is(err, context.DeadlineExceeded)
}
