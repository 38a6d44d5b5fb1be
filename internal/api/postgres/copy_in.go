package postgres

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/internal/api/postgres/copydata"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (o *output) CopyIn(ctx context.Context, columns []types.Column, options sql.Options, emit flow.Emit) error {
	format, err := copydata.ParseOptions(options, columns, copydata.From)
	if err != nil {
		return err
	}
	overall, each := copyFormats(format)
	o.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	if err := o.flush(); err != nil {
		return err
	}
	o.unwatch()
	defer o.watch()
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		o.interrupt(true)
		close(interrupted)
	})
	defer func() {
		if !stop() {
			<-interrupted
			o.interrupt(false)
		}
	}()
	account := o.server.held.Open()
	defer account.Close()
	return copydata.Read(&copyStream{o.conn, ctx}, format, o.session.Zone(), account, emit)
}

// copyStream is the bytes of CopyData messages, up to CopyDone.
type copyStream struct {
	*conn
	statement context.Context
}

func (s *copyStream) Read(p []byte) (int, error) {
	for s.unread == 0 {
		kind, err := s.next(s.server.options.IdleWriter)
		if err != nil {
			return 0, s.explain(err)
		}
		switch kind {
		case 'c':
			return 0, io.EOF
		case 'f':
			var failure pgproto3.CopyFail
			if err := s.decode(&failure, readBufferBytes); err != nil {
				return 0, err
			}
			return 0, types.Errorf(types.QueryCanceled, "COPY from stdin failed: %s", failure.Message)
		case 'X':
			return 0, errClientGone
		case 'd':
		default:
			// A client may send Flush or Sync before it knows that the statement is a COPY.
			if kind != 'H' && kind != 'S' || s.unread > 0 {
				return 0, fatal(types.ProtocolViolation, "unexpected message type %q during COPY from stdin", kind)
			}
		}
	}
	n, err := s.in.Read(p[:min(len(p), s.unread)])
	if s.unread -= n; err != nil {
		return n, s.explain(err)
	}
	return n, nil
}

func (s *copyStream) explain(err error) error {
	if _, isFatal := errors.AsType[*fatalError](err); isFatal {
		return err
	} else if errors.Is(err, errInterrupted) && s.statement.Err() != nil {
		return context.Cause(s.statement)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return fatal(idleInTransaction, "terminating connection because COPY got no data for %s", s.server.options.IdleWriter)
	}
	return errClientGone
}
