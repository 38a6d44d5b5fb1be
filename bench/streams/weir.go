package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/system"
)

// writers is how many commits are in flight, so that one is parsed while another is synced.
const writers = 4

// weirRun is a server with one workload's tables and views.
type weirRun struct {
	*Workload
	url     string
	control *pgconn.PgConn
}

// withWeir starts an empty server, defines the workload in it, and stops it after use.
func withWeir(ctx context.Context, weir *system.Weir, w *Workload, options Options, use func(*weirRun) error) (err error) {
	address, err := process.FreeAddress()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, weir.Close()) }()
	if err := weir.StartEmpty(ctx, address); err != nil {
		return err
	}
	r := &weirRun{Workload: w, url: "postgres://weir@" + address + "/weir?sslmode=disable"}
	if r.control, err = pgconn.Connect(ctx, r.url); err != nil {
		return err
	}
	defer r.control.Close(ctx)
	var statements []string
	for _, t := range w.tables {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s) WITH (append_only = %t)", t.name, t.columns, !options.Mutable))
	}
	with := ""
	if options.Parallelism > 0 {
		with = fmt.Sprintf("WITH (parallelism = %d)", options.Parallelism)
	}
	if w.inner != "" {
		statements = append(statements, "CREATE MATERIALIZED VIEW inner_view "+with+" AS "+w.inner)
	}
	if _, err := r.ask(ctx, strings.Join(append(statements, "CREATE MATERIALIZED VIEW result "+with+" AS "+weirWindows.Replace(w.query)), ";")); err != nil {
		return err
	}
	return use(r)
}

// ask returns the first column of each row of the last statement.
func (r *weirRun) ask(ctx context.Context, text string) (values []string, _ error) {
	results, err := r.control.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%.80s: %w", text, err)
	}
	for _, row := range results[len(results)-1].Rows {
		values = append(values, string(row[0]))
	}
	return values, nil
}

func (r *weirRun) number(ctx context.Context, query string) (int64, error) {
	values, err := r.ask(ctx, query)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.Join(values, " "), 10, 64)
}

// commit writes the rows of some events as one transaction.
func (r *weirRun) commit(ctx context.Context, conn *pgconn.PgConn, buffer *copyRow, from, to int64) error {
	var changed []*table
	for _, t := range r.tables {
		if t.rows(from) < t.rows(to) {
			changed = append(changed, t)
		}
	}
	for i, t := range changed {
		data := append((*buffer)[:0], copyHeader...)
		for n, end := t.rows(from), t.rows(to); n < end; n++ {
			data = t.append(data, n)
		}
		*buffer = append(data, copyTrailer...)
		statement := "COPY " + t.name + " FROM STDIN (FORMAT binary)"
		if len(changed) > 1 && i == 0 {
			statement = "BEGIN; " + statement
		} else if len(changed) > 1 && i == len(changed)-1 {
			statement += "; COMMIT"
		}
		if _, err := conn.CopyFrom(ctx, bytes.NewReader(*buffer), statement); err != nil {
			return err
		}
	}
	return nil
}

// write commits the events. Each commit first waits for its turn, unless that is nil.
func (r *weirRun) write(ctx context.Context, events int64, turn func(commit int64)) error {
	var next atomic.Int64
	var running sync.WaitGroup
	errs := make([]error, writers)
	for i := range errs {
		running.Go(func() {
			var conn *pgconn.PgConn
			if conn, errs[i] = pgconn.Connect(ctx, r.url); errs[i] != nil {
				return
			}
			defer conn.Close(ctx)
			var buffer copyRow
			for commit := next.Add(1) - 1; commit*r.step < events && errs[i] == nil; commit = next.Add(1) - 1 {
				if turn != nil {
					turn(commit)
				}
				errs[i] = r.commit(ctx, conn, &buffer, commit*r.step, min((commit+1)*r.step, events))
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// load returns the time from the first row until the views have applied the last and are checkpointed.
func (r *weirRun) load(ctx context.Context, events int64) (time.Duration, error) {
	started := time.Now()
	if err := r.write(ctx, events, nil); err != nil {
		return 0, err
	} else if _, err := r.ask(ctx, "CHECKPOINT"); err != nil {
		return 0, err
	}
	return time.Since(started), nil
}

// lineWriter is given one row of a COPY at a time.
type lineWriter func(line []byte) error

func (w lineWriter) Write(row []byte) (int, error) {
	return len(row), w(bytes.TrimSuffix(row, []byte("\n")))
}

func (r *weirRun) verify(ctx context.Context, events int64) error {
	var got Digest
	_, err := r.control.CopyTo(ctx, lineWriter(func(line []byte) error {
		got.addLine(line)
		return nil
	}), "COPY (SELECT "+r.compared+" FROM result) TO STDOUT")
	if err != nil {
		return err
	}
	if faults, err := r.number(ctx, "SELECT sum(errors + restarts) FROM weir_views"); err != nil || faults > 0 {
		return errors.Join(err, fmt.Errorf("the views of %s had %d errors or restarts", r.ID, faults))
	}
	return r.check(system.WeirName, events, got)
}

var errAllSeen = errors.New("every commit has been seen")

// delays writes at a steady rate, whatever the server does. For each commit it returns the milliseconds from when it was due
// until a subscriber has seen a total that includes it and all those before it.
func (r *weirRun) delays(ctx context.Context, rowsPerSecond float64, length time.Duration) (milliseconds []float64, _ error) {
	gap := time.Duration(float64(r.step) / rowsPerSecond * float64(time.Second))
	events := max(int64(length/gap)*r.step, 2*sellers)
	if _, err := r.ask(ctx, "CREATE MATERIALIZED VIEW progress AS SELECT coalesce(sum("+r.progress+"), 0) AS total FROM result"); err != nil {
		return nil, err
	}
	subscriber, err := pgconn.Connect(ctx, r.url)
	if err != nil {
		return nil, err
	}
	defer subscriber.Close(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	var started time.Time
	var writing sync.WaitGroup
	var commit int64
	due := func(commit int64) time.Time { return started.Add(time.Duration(commit) * gap) }
	counted := r.tables[len(r.tables)-1]
	_, err = subscriber.CopyTo(ctx, lineWriter(func(line []byte) error {
		if started.IsZero() {
			started = time.Now().Add(100 * time.Millisecond)
			writing.Go(func() {
				if err := r.write(ctx, events, func(commit int64) { time.Sleep(time.Until(due(commit))) }); err != nil {
					cancel(err)
				}
			})
		}
		total, err := strconv.ParseInt(string(line), 10, 64)
		for ; err == nil && counted.rows((commit+1)*r.step) <= total; commit++ {
			if counted.rows((commit+1)*r.step) > 0 {
				milliseconds = append(milliseconds, time.Since(due(commit)).Seconds()*1000)
			}
			if (commit+1)*r.step == events {
				return errAllSeen
			}
		}
		return err
	}), "COPY (SELECT total FROM changes('progress') WHERE _diff > 0) TO STDOUT")
	if !errors.Is(err, errAllSeen) {
		cancel(err)
	}
	if writing.Wait(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return milliseconds, r.verify(ctx, events)
}
