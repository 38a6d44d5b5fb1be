package session

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/stream/view"
)

// maxAttempts bounds how often a statement is bound because what it was bound to has changed.
const maxAttempts = 8

// Client takes the results of a statement.
type Client interface {
	// Begin comes first, once, if the statement gives rows.
	Begin(Result) error
	// Rows is lent a batch in which each row counts once.
	Rows(*column.Changes) error
	// CopyIn reads the data of COPY FROM STDIN, and lends it to emit.
	CopyIn(ctx context.Context, columns []types.Column, options sql.Options, emit flow.Emit) error
	Notice(*types.Error)
}

// Result describes the rows of a statement.
type Result struct {
	Columns []types.Column
	// Copy is not nil for COPY TO STDOUT.
	Copy sql.Options
	// Streams says that the rows may never end, so each batch should be sent on at once.
	Streams bool
}

// Outcome is what a statement did.
type Outcome struct {
	// Command is such as "SELECT" or "CREATE TABLE".
	Command string
	// Rows counts those that it gave or changed, if Counted.
	Rows    int64
	Counted bool
	// Accelerated says that summaries served a part of it. RowsScanned counts those read from event tables.
	Accelerated bool
	RowsScanned int64
}

// Tag is PostgreSQL's command tag.
func (o Outcome) Tag() string {
	switch {
	case o.Command == "INSERT":
		return "INSERT 0 " + strconv.FormatInt(o.Rows, 10)
	case o.Counted:
		return o.Command + " " + strconv.FormatInt(o.Rows, 10)
	}
	return o.Command
}

// Session is one client's settings and transaction. It serves one goroutine at a time.
type Session struct {
	engine   *Engine
	settings settings
	prepared map[string]*sql.Prepare
	block    *block // nil between transactions

	// Now is the clock of the session's statements. It starts as the engine's.
	Now func() time.Time
	// Deallocate, if set, is offered a name that PREPARE did not give, and reports whether a protocol had.
	Deallocate func(name string) bool
}

// NewSession starts a session. Call Close when it ends.
func (e *Engine) NewSession() *Session {
	return &Session{engine: e, Now: e.options.Now, settings: newSettings(), prepared: map[string]*sql.Prepare{}}
}

// Close abandons any transaction.
func (s *Session) Close() { s.rollback() }

// Describe returns the types of a statement's parameters, of which any may be declared, and its columns or nil.
func (s *Session) Describe(ctx context.Context, p *sql.Parsed, declared []types.Type) (params []types.Type, columns []types.Column, err error) {
	defer s.failOn(&err)
	defer exec.CatchPanic(&err)
	x := s.newExecution(ctx, p, nil, nil)
	defer x.endEvents()
	if params, columns, err = sql.Describe(p, x.scope, declared); err != nil || columns != nil || p.Params > 0 {
		return params, columns, err
	}
	switch statement, _ := sql.Bind(p, x.scope); statement := statement.(type) {
	case *sql.Show:
		columns = showColumns(statement.Name)
	case *sql.Execute:
		if prepared := s.prepared[statement.Name]; prepared != nil {
			columns = prepared.Columns
		}
	}
	return params, columns, nil
}

// Execute runs a statement. AsError gives the SQLSTATE of its error.
func (s *Session) Execute(ctx context.Context, p *sql.Parsed, params []sql.Param, client Client) (outcome Outcome, err error) {
	defer s.failOn(&err)
	defer exec.CatchPanic(&err)
	if ctx, _, err = peer.Confirmed(ctx, s.engine.options.Network); err != nil {
		return outcome, err
	}
	for attempt := 1; ; attempt++ {
		x := s.newExecution(ctx, p, params, client)
		err = x.execute()
		// A view or table that was replaced since the statement was bound is found by binding it again.
		outdated := errors.Is(err, view.ErrGone) || errors.Is(err, relation.ErrNoTable)
		outdated = outdated && x.resolver.catalog != s.engine.Catalog() || errors.Is(err, errFieldsChanged) || errors.Is(err, errOutdated)
		if !outdated || x.answered || x.wrote || attempt == maxAttempts {
			return x.outcome, err
		}
	}
}

// Script runs the statements of a text as one transaction, unless it controls transactions itself or changes
// definitions. It tells done the outcome of each.
func (s *Session) Script(ctx context.Context, text string, client Client, done func(Outcome) error) error {
	statements, err := sql.Parse(text)
	if err != nil {
		s.Fail()
		return err
	}
	for i, p := range statements {
		if len(statements) > 1 {
			s.BeginImplicit()
		}
		outcome, err := s.Execute(ctx, p, nil, client)
		if err == nil && i == len(statements)-1 {
			err = s.EndImplicit(ctx)
		}
		if err == nil {
			err = done(outcome)
		}
		if err != nil {
			s.Fail()
			return err
		}
	}
	return nil
}
