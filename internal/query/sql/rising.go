package sql

import (
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// This file finds the expressions of the clock that never fall. Local time falls when a zone changes its
// offset, and so does a time that is moved by months: a month before both 30 and 31 March is 28 February.

func (b *binder) markRising(e *expr.Expr) {
	if b.rising == nil {
		b.rising = map[string]bool{}
	}
	b.rising[e.String()] = true
}

func (b *binder) rises(value typed) bool { return b.rising[value.Expr.String()] }

func (b *binder) zoneIsFixed() bool {
	_, change := time.Date(2020, 1, 1, 0, 0, 0, 0, b.env.Zone).ZoneBounds()
	return change.IsZero()
}

func (b *binder) noteCast(from, to typed) {
	if b.rises(from) && to.Type.Category() == 'D' && to.Type.Base() != types.Time && b.zoneIsFixed() {
		b.markRising(to.Expr)
	}
}

func (b *binder) noteCall(name string, args []typed, result typed) {
	if (name == "date_trunc" || name == "date_bin") && len(args) > 1 && b.rises(args[1]) && b.zoneIsFixed() &&
		(len(args) == 2 || name == "date_bin") && len(result.Expr.Columns()) == 1 {
		b.markRising(result.Expr)
	}
}

func (b *binder) noteOperator(op string, args []typed, result typed) {
	at := slices.IndexFunc(args, b.rises)
	if at < 0 || len(args) != 2 {
		return
	}
	other := args[1-at]
	if c, ok := builtin.AsComparison(result.Expr); ok && b.zoneIsFixed() && other.Type.Category() == 'D' {
		// The comparison may have cast the time.
		for _, side := range []*expr.Expr{c.Left, c.Right} {
			if slices.Equal(side.Columns(), args[at].Expr.Columns()) && !slices.Equal(other.Expr.Columns(), side.Columns()) {
				b.markRising(side)
			}
		}
	} else if (op == "+" || op == "-" && at == 0) && other.Expr.Terms() == 0 && result.Type.Category() == 'D' && b.shiftsEvenly(other) {
		b.markRising(result.Expr)
	}
}

// shiftsEvenly reports whether a constant moves all times by the same amount.
func (b *binder) shiftsEvenly(shift typed) bool {
	if shift.Type.IsInteger() {
		return true
	}
	shift, err := b.env.Cast(shift, types.Interval, builtin.Implicit)
	fields := []string{"year", "month"}
	if !b.zoneIsFixed() {
		fields = append(fields, "day")
	}
	return err == nil && !b.hasField(shift, fields...)
}

// hasField reports whether any of these fields of a constant interval is not zero.
func (b *binder) hasField(interval typed, fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool {
		v, _ := b.builtin("date_part", nowhere, text(field, types.Text), interval).Expr.AsLiteral()
		return v.Float() != 0
	})
}
