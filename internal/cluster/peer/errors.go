package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/wait"
	"github.com/weirdb/weir/internal/warehouse"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

const (
	// retryFor is how long after its start a job is tried again. It covers the loss of a node and its lease.
	retryFor   = 10 * time.Second
	retryPause = 50 * time.Millisecond
)

// causes are the errors that keep their identity on the way to another node.
var causes = map[string]error{
	"in_doubt": table.ErrInDoubt, "full": table.ErrFull, "overloaded": table.ErrOverloaded, "too_old": table.ErrTooOld,
	"storage": objstore.ErrUnavailable, "busy": memory.ErrBusy, "too_large": memory.ErrTooLarge, "cluster": ErrUnavailable,
	"result": expr.ErrResultTooLarge, "column": exec.ErrColumnTooLarge,
	"warehouse": driver.ErrUnavailable, "no_table": driver.ErrNoTable, "attached": warehouse.ErrAttached,
	"no_topic": topic.ErrUnknown, "topic_exists": topic.ErrExists, "topic_name": topic.ErrName, "topic_setting": topic.ErrSetting,
	"partitions": topic.ErrPartitions, "offset": topic.ErrOutOfRange,
}

type sentError struct {
	Message string           `json:"message"`
	Causes  []string         `json:"causes,omitempty"`
	SQL     *types.Error     `json:"sql,omitempty"`
	Row     *column.RowError `json:"row,omitempty"`
}

func (e *sentError) Error() string { return e.Message }

func (e *sentError) Unwrap() (all []error) {
	for _, name := range e.Causes {
		if cause := causes[name]; cause != nil {
			all = append(all, cause)
		}
	}
	return all
}

// SendError makes the other side's ReceiveAll fail.
func SendError(s Stream, err error) error {
	sent := sentError{Message: fmt.Sprintf("%.4000s", err)}
	for name, cause := range causes {
		if errors.Is(err, cause) {
			sent.Causes = append(sent.Causes, name)
		}
	}
	sent.Row, _ = errors.AsType[*column.RowError](err)
	if errors.Is(err, table.ErrClosed) || errors.Is(err, table.ErrFenced) || errors.Is(err, context.Canceled) { // Another owner will follow.
		sent.Causes = append(sent.Causes, "cluster")
	}
	sent.SQL, _ = errors.AsType[*types.Error](err)
	encoded, _ := json.Marshal(sent) // It holds only text.
	return s.Send(append([]byte{errorPart}, encoded...))
}

func readError(encoded []byte) error {
	sent := new(sentError)
	if err := json.Unmarshal(encoded, sent); err != nil {
		return fmt.Errorf("another node sent a malformed error: %w", err)
	} else if sent.SQL != nil {
		return sent.SQL
	} else if sent.Row != nil {
		return sent.Row
	}
	return sent
}

// WasSent reports whether an error is another node's answer, and not the lack of one.
func WasSent(err error) bool {
	_, sent := errors.AsType[*sentError](err)
	return sent
}

// Named says which shard sent an error, unless it is about the query itself.
func Named(shard int, err error) error {
	if WasSent(err) {
		return fmt.Errorf("shard %d: %w", shard, err)
	}
	return err
}

// Retry repeats a job for a while if it fails with ErrUnavailable. The job must be safe to repeat.
func Retry(ctx context.Context, job func() error) error {
	for started := time.Now(); ; {
		err := job()
		if !errors.Is(err, ErrUnavailable) || time.Since(started) >= retryFor {
			return err
		}
		if !wait.For(ctx, retryPause) {
			return err
		}
	}
}
