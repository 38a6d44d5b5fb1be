package syslog

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/ingest/syslog"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/table"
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
		report, err := r.attempt(batch, key)
		_, overLimit := errors.AsType[*ingest.LimitError](err)
		_, bug := errors.AsType[*exec.PanicError](err)
		switch hopeless := overLimit || bug || errors.Is(err, memory.ErrTooLarge); {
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
		select {
		case <-time.After(pause):
		case <-r.writing.Done():
		}
	}
}

func (r *receiver) attempt(batch []syslog.Message, key string) (report ingest.Report, err error) {
	defer exec.CatchPanic(&err)
	account := r.db.WriteAccount()
	defer account.Close()
	write := &table.Write{Table: table.ID{Namespace: "L", Index: r.Index}, Key: key, KeyLifetime: keyLifetime}
	options := records.Options{Extract: r.Extract, Hold: account.Grow}
	ack, err := r.db.WriteKeyed(r.writing, account, write, func(emit func(*column.Batch) error) (_ []byte, err error) {
		report, err = records.Write(options, emit, func(out *records.Writer) { syslog.Read(batch, r.Zone, out) })
		return nil, err
	})
	db.Settle(&report, ack)
	return report, err
}
