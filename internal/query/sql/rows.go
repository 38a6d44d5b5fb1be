package sql

import (
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// rowsStandIn is what the parser sees in place of literalRows.
const rowsStandIn = "(0)"

// literalRows is the VALUES of an INSERT that holds only plain literals. They are read by hand, because
// the parser is far slower at it; see BenchmarkInsert. Places count from the start of the statement.
type literalRows struct {
	start, end int
	width      int
	cells      []token
}

// findLiteralRows returns nil unless the text starts with such an INSERT, of rows of one width.
func findLiteralRows(text string) *literalRows {
	l := lexer{text: text}
	if !l.is(l.next(), "insert") || !l.is(l.next(), "into") {
		return nil
	}
	// Up to VALUES come only a name and a list of names.
	var t token
	for t = l.next(); ; t = l.next() {
		if t.kind != wordToken && t.kind != quotedToken {
			return nil
		} else if t = l.next(); !l.is(t, ".") {
			break
		}
	}
	if l.is(t, "(") {
		for more := true; more; more = l.is(t, ",") {
			if t = l.next(); t.kind != wordToken && t.kind != quotedToken {
				return nil
			}
			t = l.next()
		}
		if !l.is(t, ")") {
			return nil
		}
		t = l.next()
	}
	if !l.is(t, "values") {
		return nil
	}
	l.skipSpace()
	rows := &literalRows{start: l.at}
	for more := true; more; more = l.is(t, ",") {
		if !rows.readRow(&l) {
			return nil
		}
		rows.end = l.at
		t = l.next()
	}
	if t.kind == endToken || l.is(t, ";") || l.is(t, "on") || l.is(t, "returning") {
		return rows
	}
	return nil
}

func (r *literalRows) readRow(l *lexer) bool {
	if !l.is(l.next(), "(") {
		return false
	}
	for before := len(r.cells); ; {
		cell := l.next()
		if l.is(cell, "-") && isDigit(l.peek(0)) {
			cell.kind, cell.end = numberToken, l.next().end
		}
		if cell.kind != numberToken && cell.kind != stringToken && !l.is(cell, "null") && !l.is(cell, "true") && !l.is(cell, "false") {
			return false
		}
		r.cells = append(r.cells, cell)
		if t := l.next(); !l.is(t, ",") {
			if before == 0 {
				r.width = len(r.cells)
			}
			return l.is(t, ")") && len(r.cells)-before == r.width
		}
	}
}

// literalValues casts the rows to the types of their columns.
func (b *binder) literalValues(r *literalRows, targets []Column) *plan.Values {
	values := &plan.Values{}
	for _, target := range targets {
		values.Names = append(values.Names, b.name(target.Name))
	}
	row := make([]column.Value, r.width)
	for at := 0; at < len(r.cells); at += r.width {
		for i, cell := range r.cells[at : at+r.width] {
			var err error
			if row[i], err = b.cellValue(b.source.Text[cell.start:cell.end], cell.kind, targets[i]); err != nil {
				located := *types.AsError(err)
				located.Position = b.source.positionInText(int(cell.start))
				raise(&located)
			}
		}
		appendRow(values, row)
	}
	return values
}

func (b *binder) cellValue(text string, kind tokenKind, target Column) (_ column.Value, err error) {
	var value typed
	switch {
	case kind == stringToken:
		text = strings.ReplaceAll(text[1:len(text)-1], "''", "'")
		if v, err := types.Parse(target.Type, text, b.env.Zone); err == nil || target.Type.Category() != 'D' {
			return v, err
		}
		value = literal(column.StringValue(text), types.Unknown) // It may be 'now' or 'today'.
	case kind == wordToken && text[0]|0x20 == 'n':
		return column.Value{}, nil
	case kind == wordToken && target.Type == types.Bool:
		return column.BoolValue(text[0]|0x20 == 't'), nil
	case kind == wordToken:
		value = boolean(expr.Literal(column.BoolValue(text[0]|0x20 == 't')))
	default:
		// Where the column's own reading succeeds it agrees with the cast, but for the sign of zero.
		if target.Type.Category() == 'N' && !strings.HasPrefix(text, "-0") {
			if v, err := types.Parse(target.Type, text, b.env.Zone); err == nil {
				return v, nil
			}
		}
		if value, err = number(text); err != nil {
			return column.Value{}, err
		}
	}
	if !builtin.CanCast(value.Type, target.Type, builtin.Assignment) {
		return column.Value{}, wrongColumnType(target, value.Type)
	} else if value, err = b.env.Cast(value, target.Type, builtin.Assignment); err != nil {
		return column.Value{}, err
	}
	v, _ := value.Expr.AsLiteral()
	return v, v.Err()
}

// number types a numeric literal as the narrowest of integer, bigint and numeric.
func number(text string) (typed, error) {
	text, base := strings.ReplaceAll(text, "_", ""), 10
	if strings.ContainsAny(text, "xXoObB") {
		base = 0
	}
	if i, err := strconv.ParseInt(text, base, 64); err == nil && i == int64(int32(i)) {
		return integer(i, types.Int4), nil
	} else if err == nil {
		return integer(i, types.Int8), nil
	}
	v, err := types.Parse(types.Numeric, text, nil)
	return literal(v, types.Numeric), err
}

func appendRow(values *plan.Values, row []column.Value) {
	if n := len(values.Batches); n == 0 || values.Batches[n-1].Rows == column.MaxRows {
		values.Batches = append(values.Batches, column.NewChanges(len(row)))
	}
	batch := values.Batches[len(values.Batches)-1]
	batch.Rows++
	for i, v := range row {
		batch.Vectors[i].Append(v)
	}
}
