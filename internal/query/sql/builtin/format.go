package builtin

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// keywords are those that cannot be used as every kind of name.
var keywords = strings.Fields(`all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both
	case cast char character check coalesce collate collation column concurrently constraint create cross current_catalog current_date
	current_role current_schema current_time current_timestamp current_user dec decimal default deferrable desc distinct do else end except
	exists extract false fetch float for foreign freeze from full grant greatest group grouping having ilike in initially inner inout int
	integer intersect interval into is isnull join lateral leading least left like limit localtime localtimestamp national natural nchar
	none normalize not notnull null nullif numeric offset on only or order out outer overlaps overlay placing position precision primary
	real references returning right row select session_user setof similar smallint some substring symmetric table tablesample then time
	timestamp to trailing treat trim true union unique user using values varchar variadic verbose when where window with xmlattributes
	xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable`)

// QuoteIdentifier puts a name in double quotes if SQL would otherwise read it as something else.
func QuoteIdentifier(name string) string {
	_, reserved := slices.BinarySearch(keywords, name)
	if name != "" && !reserved && name[0] > '9' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_0123456789") == "" {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

var literalEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`)

func quoteNullable(v value) string {
	switch {
	case v.IsNull():
		return "NULL"
	case strings.Contains(v.Text(), `\`):
		return "E'" + literalEscapes.Replace(v.Text()) + "'"
	}
	return "'" + literalEscapes.Replace(v.Text()) + "'"
}

// concatenate joins what is not null.
func concatenate(s *scratch, separator string, parts []value) value {
	built, first := s.Text[:0], true
	for _, part := range parts {
		if part.IsNull() {
			continue
		} else if !first {
			built = append(built, separator...)
		}
		if built, first = append(built, part.Text()...), false; len(built) > maxResultBytes && separator != "" {
			return tooLarge
		}
	}
	return kept(s, built)
}

// formatter reads the specifiers of format(): %[n$][-][width|*|*n$]type.
type formatter struct {
	rest    string
	args    []value
	next    int
	problem value
}

func (f *formatter) digits() (int, bool) {
	end := len(f.rest) - len(strings.TrimLeft(f.rest, "0123456789"))
	n, _ := strconv.ParseInt(f.rest[:end], 10, 32)
	f.rest = f.rest[end:]
	return int(n), end > 0
}

func (f *formatter) take(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}

// position reads n$, and returns -1 if that is not next.
func (f *formatter) position() int {
	before := f.rest
	if n, ok := f.digits(); ok && f.take("$") {
		return n
	}
	f.rest = before
	return -1
}

func (f *formatter) argument(position int) value {
	if position < 0 {
		position = f.next + 1
	}
	if f.next = position; position < 1 || position > len(f.args) {
		f.problem = fail(types.InvalidParameterValue, "too few arguments for format()")
		return null
	}
	return f.args[position-1]
}

// specifier returns the text for one, and its width, which is negative to pad on the right.
func (f *formatter) specifier() (shown string, width int) {
	position, onLeft := f.position(), f.take("-")
	if !f.take("*") {
		width, _ = f.digits()
	} else if given := f.argument(f.position()); !given.IsNull() {
		n, err := types.Parse(types.Int4, given.Text(), nil)
		if width = int(n.Int()); err != nil {
			f.problem = failure(err)
		}
	}
	if onLeft {
		width = min(width, -width)
	}
	switch v := f.argument(position); {
	case f.problem.Failed():
	case f.take("s"):
		shown = v.Text()
	case f.take("L"):
		shown = quoteNullable(v)
	case !f.take("I"):
		f.problem = fail(types.InvalidParameterValue, "unrecognized format() type specifier; write %%%% for a percent sign")
	case v.IsNull():
		f.problem = fail(types.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	default:
		shown = QuoteIdentifier(v.Text())
	}
	return shown, width
}

func format(a []value, s *scratch) value {
	if a[0].IsNull() {
		return null
	}
	f, built := formatter{rest: a[0].Text(), args: a[1:]}, s.Text[:0]
	for {
		before, after, found := strings.Cut(f.rest, "%")
		if built, f.rest = append(built, before...), after; !found {
			return kept(s, built)
		} else if f.take("%") {
			built = append(built, '%')
			continue
		}
		shown, width := f.specifier()
		if f.problem.Failed() {
			return f.problem
		} else if len(built)+max(len(shown), width, -width) > maxResultBytes {
			return tooLarge
		}
		padding := strings.Repeat(" ", max(0, max(width, -width)-utf8.RuneCountInString(shown)))
		if width < 0 {
			shown, padding = padding, shown
		}
		built = append(append(built, padding...), shown...)
	}
}

// converting applies a function of any number of arguments, after a conversion of each.
func converting(convert func(Env, Typed) (*expr.Expr, error), name string) builder {
	return func(e Env, args []Typed) (_ *expr.Expr, err error) {
		converted := make([]*expr.Expr, len(args))
		for i, arg := range args {
			if converted[i], err = convert(e, arg); err != nil {
				return nil, err
			}
		}
		return e.apply(name, converted...)
	}
}

func init() {
	register("concat", ^1, lenient(func(a []value, s *scratch) value { return concatenate(s, "", a) }))
	register("concat_ws", ^2, lenient(func(a []value, s *scratch) value {
		if a[0].IsNull() {
			return null
		}
		return concatenate(s, a[0].Text(), a[1:])
	}).failing())
	register("format", ^1, lenient(format).failing())
	lower("concat(any...) text", converting(Env.print, "concat"))
	lower("concat_ws(text,any...) text", converting(Env.print, "concat_ws"))
	lower("format(text) text", converting(Env.print, "format"))
	lower("format(text,any...) text", converting(Env.print, "format"))
	define("quote_ident(text) text", unary(func(v value, _ *scratch) value { return text(QuoteIdentifier(v.Text())) }))
	define("quote_literal(text) text", unary(func(v value, _ *scratch) value { return text(quoteNullable(v)) }))
	define("quote_nullable(text) text", lenient(func(a []value, _ *scratch) value { return text(quoteNullable(a[0])) }))
	lower("quote_literal(element) text", casting(as("quote_literal"), types.Text))
	lower("quote_nullable(element) text", casting(as("quote_nullable"), types.Text))
}
