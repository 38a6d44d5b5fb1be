package syslog

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/ingest/syslog"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/wait"
)

const (
	maxBatchBytes = 1 << 20
	// gatherFor keeps a trickle of messages from making a commit each.
	gatherFor = 100 * time.Millisecond

	firstPause = 50 * time.Millisecond
	maxPause   = 2 * time.Second
	// keyLifetime outlasts any outage through which a batch is retried in practice.
	keyLifetime = time.Hour
)

func (r *receiver) commitAll() {
	var batch []syslog.Message
	for first := range r.queue {
		batch = append(batch, first)
		size, deadline := weight(first), time.After(gatherFor)
		for more := true; more && size < maxBatchBytes; {
			var m syslog.Message
			select {
			case m, more = <-r.queue:
			case <-deadline:
				more = false
			}
			if more {
				batch, size = append(batch, m), size+weight(m)
			}
		}
		r.commit(batch)
		r.room.Release(size)
		clear(batch)
		batch = batch[:0]
	}
}

// commit stores a batch, waiting out whatever may pass. Its senders cannot be asked to send it again.
func (r *receiver) commit(batch []syslog.Message) {
	key := "syslog-" + rand.Text()
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		report, err := r.store(r.writing, Batch{key, r.Index, r.Zone.String(), r.Extract, batch})
		switch hopeless := isHopeless(err); {
		case err == nil:
			r.Count(report)
			return
		case hopeless && len(batch) > 1:
			r.commit(batch[:len(batch)/2])
			r.commit(batch[len(batch)/2:])
			return
		case hopeless, r.writing.Err() != nil, errors.Is(err, table.ErrFenced):
			r.Logger.Error("syslog messages are lost", "messages", len(batch), "error", err)
			r.drop("write_failed", len(batch))
			return
		case pause == firstPause:
			r.Logger.Warn("syslog messages are waiting to be stored", "error", err)
		}
		wait.For(r.writing, pause)
	}
}
