package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// execution is one run of a statement.
type execution struct {
	*Session
	ctx      context.Context
	parsed   *sql.Parsed
	client   Client
	resolver *resolver
	scope    sql.Scope
	outcome  Outcome
	// answered says that the client has been sent or asked for something, and wrote that the transaction has changed.
	answered, wrote bool
	// copiesIn says that the client sets the pace, so the statement must not hold a query's turn.
	copiesIn bool
}

func (s *Session) newExecution(ctx context.Context, p *sql.Parsed, params []sql.Param, client Client) *execution {
	x := &execution{Session: s, ctx: ctx, parsed: p, client: client, resolver: s.engine.newResolver(ctx, s.engine.Catalog(), s)}
	x.scope = sql.Scope{Catalog: x.resolver, Zone: s.settings.zone, Now: s.Now(), Params: params}
	if s.block != nil {
		x.scope.Now = s.block.started
	}
	return x
}

func (x *execution) execute() error {
	defer x.endEvents()
	statement, err := sql.Bind(x.parsed, x.scope)
	if x.block != nil && x.block.failed && !endsFailure(statement) {
		return types.Errorf(types.InFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	if err := cmp.Or(err, access.From(x.ctx).Need(scopeOf(statement))); err != nil {
		return err
	}
	for _, notice := range x.resolver.events.notices {
		x.client.Notice(notice)
	}
	if limit := x.timeLimit(statement); limit > 0 {
		var cancel context.CancelFunc
		x.ctx, cancel = context.WithTimeoutCause(x.ctx, limit, timeoutError(limit))
		defer cancel()
	}
	if err = x.dispatch(statement); errors.Is(err, context.DeadlineExceeded) && x.ctx.Err() != nil {
		return context.Cause(x.ctx)
	}
	return err
}

func endsFailure(statement sql.Statement) bool {
	switch s := statement.(type) {
	case *sql.Commit, *sql.Rollback:
		return true
	case *sql.Savepoint:
		return s.Action == sql.ReturnToSavepoint
	}
	return false
}

func timeoutError(limit time.Duration) error {
	return types.Errorf(types.QueryCanceled, "canceling statement due to statement timeout: it ran for more than %s", limit)
}

// timeLimit spares the server's limit to what lasts as long as its data or its client does.
func (x *execution) timeLimit(statement sql.Statement) time.Duration {
	switch statement.(type) {
	case *sql.Query, *sql.CopyTo, *sql.Explain, *sql.Insert, *sql.Update, *sql.Delete, *sql.CreateTable:
		if limit := x.engine.options.QueryTimeout; !x.resolver.streams && (x.settings.timeout == 0 || limit < x.settings.timeout) {
			return limit
		}
	}
	return x.settings.timeout
}

func (x *execution) dispatch(statement sql.Statement) error {
	switch s := statement.(type) {
	case *sql.Query:
		return x.query("SELECT", s, nil)
	case *sql.CopyTo:
		return x.query("COPY", s.Query, orEmpty(s.Options))
	case *sql.Explain:
		return x.explain(s)
	case *sql.Insert, *sql.Update, *sql.Delete, *sql.Truncate, *sql.CopyFrom:
		_, x.copiesIn = statement.(*sql.CopyFrom)
		return x.write(statement, nil)
	case *sql.Begin:
		return x.begin(s)
	case *sql.Commit:
		return x.end(true)
	case *sql.Rollback:
		return x.end(false)
	case *sql.Savepoint:
		return x.savepoint(s)
	case *sql.Set:
		return x.set(s)
	case *sql.Reset:
		return x.reset(s)
	case *sql.Show:
		return x.show(s.Name)
	case *sql.Prepare, *sql.Execute, *sql.Deallocate, *sql.Discard:
		return x.managePrepared(statement)
	case *sql.Checkpoint:
		x.outcome.Command = "CHECKPOINT"
		return errors.Join(x.engine.options.Views.Checkpoint(x.ctx), x.engine.options.Tables.Checkpoint(x.ctx))
	}
	return x.define(statement)
}

func orEmpty(options sql.Options) sql.Options {
	if options == nil {
		return sql.Options{}
	}
	return options
}

func (x *execution) notice(code, format string, args ...any) {
	x.client.Notice(types.Errorf(code, format, args...))
}
