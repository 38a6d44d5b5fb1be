package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const (
	maxStatements = 4096
	// A parse tree takes about treeFactor times its text. The rows of a long INSERT have none.
	treeFactor, maxTreeBytes = 32, 32 << 20
)

var errResultChanged = types.Errorf(types.FeatureNotSupported, "cached plan must not change result type")

// statement is what Parse makes.
type statement struct {
	parsed *sql.Parsed // nil if the text was empty
	params []types.Type
	// oids are the parameters' as the client knows them, which tell json from jsonb.
	oids    []uint32
	columns []types.Column
	// catalog is the last in which the columns were found to hold.
	catalog *catalog.Catalog
	bytes   int64
}

func (c *conn) parse() error {
	var message pgproto3.Parse
	if err := c.decode(&message, maxMessageBytes); err != nil {
		return err
	}
	if message.Name == "" {
		c.closeStatement("")
	} else if c.statements[message.Name] != nil {
		return types.Errorf(types.DuplicatePreparedStatement, "prepared statement %q already exists", message.Name)
	} else if len(c.statements) >= maxStatements {
		return types.Errorf(types.ProgramLimitExceeded, "a session may prepare %d statements at most", maxStatements)
	}
	s := &statement{bytes: int64(len(message.Name) + len(message.Query) + min(treeFactor*len(message.Query), maxTreeBytes))}
	for i, oid := range message.ParameterOIDs {
		t, known := types.ByOID(oid)
		if oid == 0 {
			t = types.Unknown
		} else if !known {
			return types.Errorf(types.UndefinedObject, "the type of parameter $%d, with OID %d, does not exist", i+1, oid)
		}
		s.params = append(s.params, t)
	}
	parsed, err := sql.Parse(message.Query)
	if err != nil {
		return err
	} else if len(parsed) > 1 {
		return types.Errorf(types.SyntaxError, "cannot insert multiple commands into a prepared statement")
	} else if len(parsed) == 1 {
		s.parsed, s.catalog = parsed[0], c.server.db.SQL.Catalog()
		if s.params, s.columns, err = c.resolve(s); err != nil {
			return err
		}
	}
	for i, t := range s.params {
		if i < len(message.ParameterOIDs) && message.ParameterOIDs[i] != 0 && message.ParameterOIDs[i] != types.Unknown.OID {
			t.OID = message.ParameterOIDs[i]
		}
		s.oids = append(s.oids, t.OID)
	}
	s.bytes += 16 * int64(len(s.params))
	if err := c.account.Grow(s.bytes); err != nil {
		return err
	}
	c.statements[message.Name] = s
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) resolve(s *statement) (params []types.Type, columns []types.Column, err error) {
	err = c.run(func(ctx context.Context) error {
		params, columns, err = c.session.Describe(ctx, s.parsed, s.params)
		return err
	})
	return params, columns, err
}

// statementNamed refuses a statement whose result has changed, before it can write anything.
func (c *conn) statementNamed(name string) (*statement, error) {
	s := c.statements[name]
	if s == nil {
		return nil, types.Errorf(types.InvalidStatementName, "prepared statement %q does not exist", name)
	}
	if now := c.server.db.SQL.Catalog(); s.columns != nil && now != s.catalog {
		if _, columns, err := c.resolve(s); err != nil {
			return nil, err
		} else if !sameColumns(columns, s.columns) {
			return nil, errResultChanged
		}
		s.catalog = now
	}
	return s, nil
}

func sameColumns(a, b []types.Column) bool {
	return slices.EqualFunc(a, b, func(a, b types.Column) bool { return a.Name == b.Name && a.Type.OID == b.Type.OID })
}

func (c *conn) closeStatement(name string) bool {
	s := c.statements[name]
	if s != nil {
		_ = c.account.Grow(-s.bytes) // Giving back cannot fail.
		delete(c.statements, name)
	}
	return s != nil
}

func (c *conn) describe() error {
	var message pgproto3.Describe
	if err := c.decode(&message, readBufferBytes); err != nil {
		return err
	}
	switch message.ObjectType {
	case 'S':
		s, err := c.statementNamed(message.Name)
		if err != nil {
			return err
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: s.oids})
		c.sendDescription(s.columns, nil)
	case 'P':
		p, err := c.portalNamed(message.Name)
		if err != nil {
			return err
		}
		c.sendDescription(p.columns, p.formats)
	default:
		return types.Errorf(types.ProtocolViolation, "invalid DESCRIBE message subtype %q", message.ObjectType)
	}
	return nil
}

func (c *conn) sendDescription(columns []types.Column, formats formats) {
	if columns == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(column.Name), DataTypeOID: column.Type.OID, DataTypeSize: column.Type.Size(), TypeModifier: column.Type.Mod, Format: formats.of(i),
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}

func (c *conn) close() error {
	var message pgproto3.Close
	if err := c.decode(&message, readBufferBytes); err != nil {
		return err
	}
	switch message.ObjectType {
	case 'S':
		c.closeStatement(message.Name)
	case 'P':
		c.closePortal(message.Name)
	default:
		return types.Errorf(types.ProtocolViolation, "invalid CLOSE message subtype %q", message.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}
