package syslog

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/ingest/syslog"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/timezone"
)

// RelayService is the name and version of Relayed's messages.
const RelayService = "syslog/1"

// Batch is messages that are stored together. Its key makes it safe to repeat.
type Batch struct {
	Key, Index, Zone string
	Extract          bool
	Messages         []syslog.Message
}

// Store commits a batch.
type Store func(context.Context, Batch) (ingest.Report, error)

// In stores batches in a database.
func In(database *db.DB) Store {
	return func(ctx context.Context, b Batch) (report ingest.Report, err error) {
		defer exec.CatchPanic(&err)
		zone, err := timezone.Parse(b.Zone)
		if err != nil {
			return report, err
		}
		account := database.WriteAccount()
		defer account.Close()
		write := &table.Write{Table: table.ID{Namespace: "L", Index: b.Index}, Key: b.Key, KeyLifetime: keyLifetime}
		options := records.Options{Extract: b.Extract, Hold: account.Grow}
		ack, err := database.WriteKeyed(ctx, account, write, func(emit func(*column.Batch) error) (_ []byte, err error) {
			report, err = records.Write(options, emit, func(out *records.Writer) { syslog.Read(b.Messages, zone, out) })
			return nil, err
		})
		db.Settle(&report, ack)
		return report, err
	}
}

// isHopeless reports whether the same batch would fail again.
func isHopeless(err error) bool {
	_, overLimit := errors.AsType[*ingest.LimitError](err)
	_, bug := errors.AsType[*exec.PanicError](err)
	return overLimit || bug || errors.Is(err, memory.ErrTooLarge)
}

// Relay stores a batch through the stream that dial opens to Relayed.
func Relay(b Batch, dial func(request []byte) (peer.Stream, error)) (report ingest.Report, _ error) {
	var request bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(b); err != nil { // JSON would change text that is not UTF-8.
		return report, err
	}
	stream, err := dial(request.Bytes())
	if err != nil {
		return report, err
	}
	defer stream.Close()
	err = peer.ReceiveJSON(stream, &report)
	return report, err
}

// Relayed is the service that stores the batches of a node without a shard.
func Relayed(store Store) peer.Service {
	return func(ctx context.Context, request []byte, stream peer.Stream) {
		var b Batch
		var report ingest.Report
		err := gob.NewDecoder(bytes.NewReader(request)).Decode(&b)
		if err == nil {
			report, err = store(ctx, b)
		}
		if isHopeless(err) { // Only this cause crosses to another node.
			err = fmt.Errorf("%w: %w", memory.ErrTooLarge, err)
		}
		_ = peer.SendJSON(stream, report, err) // The sender tries again.
	}
}
