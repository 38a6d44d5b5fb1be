package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const (
	maxPortals = 256
	paramBytes = 48
)

// formats says which values are binary: none are listed for all text, or one for all.
type formats []int16

func (f formats) of(place int) int16 {
	if len(f) == 0 {
		return pgproto3.TextFormat
	}
	return f[min(place, len(f)-1)]
}

func (f formats) check(what string, count int) error {
	if len(f) > 1 && len(f) != count {
		return types.Errorf(types.ProtocolViolation, "bind message has %d formats for %d %s", len(f), count, what)
	} else if at := slices.IndexFunc(f, func(code int16) bool { return code&^1 != 0 }); at >= 0 {
		return types.Errorf(types.InvalidParameterValue, "unsupported format code: %d", f[at])
	}
	return nil
}

// portal is a statement with its parameters. Its first Execute runs it to the end, and the rows
// beyond the limit wait in memory, so that a client which is slow to ask holds no query's turn.
type portal struct {
	*statement
	values  []sql.Param
	formats formats
	bytes   int64

	ran     bool
	outcome session.Outcome
	// waiting holds whole DataRow messages, which are charged to account.
	waiting [][]byte
	account *memory.Account
}

func (c *conn) bind() error {
	var message pgproto3.Bind
	if err := c.decode(&message, maxMessageBytes); err != nil {
		return err
	}
	// Checking the statement may read on, which ends the life of the message's bytes.
	name, texts := message.DestinationPortal, make([]column.Value, len(message.Parameters))
	p := &portal{formats: message.ResultFormatCodes, bytes: int64(len(name))}
	for i, data := range message.Parameters {
		if p.bytes += paramBytes + int64(len(data)); data != nil {
			texts[i] = column.StringValue(string(data))
		}
	}
	if name == "" {
		c.closePortal("")
	} else if c.portals[name] != nil {
		return types.Errorf(types.DuplicateCursor, "cursor %q already exists", name)
	} else if len(c.portals) >= maxPortals {
		return types.Errorf(types.ProgramLimitExceeded, "a transaction may have %d portals at most", maxPortals)
	}
	var err error
	if p.statement, err = c.statementNamed(message.PreparedStatement); err != nil {
		return err
	} else if len(texts) != len(p.params) {
		return types.Errorf(types.ProtocolViolation, "bind message supplies %d parameters, but prepared statement %q requires %d", len(texts), message.PreparedStatement, len(p.params))
	} else if err = p.formats.check("columns", len(p.columns)); err != nil {
		return err
	} else if p.values, err = c.readParams(p.params, message.ParameterFormatCodes, texts); err != nil {
		return err
	} else if err = c.account.Grow(p.bytes); err != nil {
		return err
	}
	c.portals[name] = p
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *conn) readParams(of []types.Type, formats formats, texts []column.Value) ([]sql.Param, error) {
	if err := formats.check("parameters", len(texts)); err != nil {
		return nil, err
	}
	params := make([]sql.Param, len(texts))
	for i, text := range texts {
		var err error
		switch params[i].Type = of[i]; {
		case text.IsNull():
		case formats.of(i) == pgproto3.BinaryFormat:
			params[i].Value, err = types.ParseBinary(of[i], []byte(text.Text()))
		case of[i].NeedsCatalog():
			params[i], err = sql.Param{Type: types.Unknown, Value: text}, types.CheckText(text.Text())
		default:
			params[i].Value, err = types.Parse(of[i], text.Text(), c.session.Zone())
		}
		if err != nil {
			placed := *types.AsError(err)
			placed.Message += fmt.Sprintf(" in parameter $%d", i+1)
			return nil, &placed
		}
	}
	return params, nil
}

func (c *conn) portalNamed(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, types.Errorf(types.InvalidCursorName, "portal %q does not exist", name)
}

func (c *conn) execute() error {
	var message pgproto3.Execute
	if err := c.decode(&message, readBufferBytes); err != nil {
		return err
	}
	p, err := c.portalNamed(message.Portal)
	limit := int(int32(message.MaxRows))
	switch {
	case err != nil:
		return err
	case p.parsed == nil:
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case p.ran:
		return c.resume(p, limit)
	}
	// A statement that is a transaction by itself never fails for a conflict.
	if c.session.Status() == 'I' && !c.syncIsNext() {
		c.session.BeginImplicit()
	}
	out := &output{conn: c, portal: p, limit: limit}
	err = c.run(func(ctx context.Context) (err error) {
		p.outcome, err = c.session.Execute(ctx, p.parsed, p.values, out)
		return err
	})
	if p.ran = true; err != nil {
		c.closePortal(message.Portal)
	} else if len(p.waiting) > 0 {
		c.server.succeeded.Inc()
		c.send(&pgproto3.PortalSuspended{})
	} else {
		out.finish(p.outcome)
	}
	return err
}

// resume sends rows that have been waiting.
func (c *conn) resume(p *portal, limit int) error {
	if c.session.Status() == 'E' {
		return types.Errorf(types.InFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	} else if p.columns == nil {
		return types.Errorf(types.ObjectNotInPrerequisiteState, "the portal has run already")
	}
	for p.outcome.Rows = 0; len(p.waiting) > 0; p.outcome.Rows++ {
		if limit > 0 && p.outcome.Rows == int64(limit) {
			c.send(&pgproto3.PortalSuspended{})
			return nil
		}
		size := 1 + order.Uint32(p.waiting[0][1:])
		c.out = append(c.out, p.waiting[0][:size]...)
		if p.waiting[0] = p.waiting[0][size:]; len(p.waiting[0]) == 0 {
			p.waiting[0], p.waiting = nil, p.waiting[1:]
		}
		_ = p.account.Grow(-int64(size)) // Giving back cannot fail.
		if err := c.flushIfFull(); err != nil {
			return err
		}
	}
	c.send(&pgproto3.CommandComplete{CommandTag: []byte(p.outcome.Tag())})
	return nil
}

func (c *conn) holdsRows() bool {
	for _, p := range c.portals {
		if len(p.waiting) > 0 {
			return true
		}
	}
	return false
}

func (c *conn) closePortal(name string) {
	p := c.portals[name]
	if p == nil {
		return
	}
	_ = c.account.Grow(-p.bytes) // Giving back cannot fail.
	if delete(c.portals, name); p.account != nil {
		p.account.Close()
	}
}

func (c *conn) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}
