package builtin

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

type patternFunc = func(p *pattern, a []value, s *scratch) value

func withFlags(flags string) func(a []value) (*pattern, error) {
	return func(a []value) (*pattern, error) { return compilePattern(a[1].Text(), flags) }
}

// flagsAt is for a function that does not take the flag g.
func flagsAt(place int) func(a []value) (*pattern, error) {
	return func(a []value) (*pattern, error) {
		if strings.Contains(a[place].Text(), "g") {
			return nil, types.Errorf(types.InvalidParameterValue, `this function does not support the "global" option`)
		}
		return compilePattern(a[1].Text(), a[place].Text())
	}
}

// group returns what a group matched, or null.
func group(s string, match []int, n int) value {
	if 2*n >= len(match) || match[2*n] < 0 {
		return null
	}
	return text(s[match[2*n]:match[2*n+1]])
}

// appendGroups appends an array of the groups, or of the whole match if there are none.
func appendGroups(dst []byte, s string, match []int) []byte {
	for n := min(1, len(match)/2-1); n < len(match)/2; n++ {
		dst = column.AppendKey(dst, group(s, match, n))
	}
	return dst
}

// pieces visits the text between matches, ignoring empty ones at either end or after another.
func (p *pattern) pieces(s string) iter.Seq[value] {
	return func(yield func(value) bool) {
		start := 0
		for _, match := range p.find(s, -1) {
			if match[0] == len(s) || match[1] == start {
				continue
			} else if !yield(text(s[start:match[0]])) {
				return
			}
			start = match[1]
		}
		yield(text(s[start:]))
	}
}

func regexpReplace(p *pattern, a []value, s *scratch) value {
	source, built, done := a[0].Text(), s.Text[:0], 0
	for _, match := range p.each(source) {
		built, done = append(built, source[done:match[0]]...), match[1]
		for with := a[2].Text(); with != ""; {
			size := 2
			switch {
			case with[0] != '\\' || len(with) == 1 || !strings.Contains(`123456789&\`, with[1:2]):
				built, size = append(built, with[0]), 1
			case with[1] == '\\':
				built = append(built, '\\')
			case with[1] == '&':
				built = append(built, group(source, match, 0).Text()...)
			default:
				built = append(built, group(source, match, int(with[1]-'0')).Text()...)
			}
			if with = with[size:]; len(built) > maxResultBytes+len(source) {
				return tooLarge
			}
		}
	}
	return kept(s, append(built, source[done:]...))
}

// nthMatch finds a group of a match, counting matches from a character on. It returns the group's
// place in source, or -1.
func nthMatch(p *pattern, source string, start, n, group int64) (from, to int, problem value) {
	if start < 1 || n < 1 || group < 0 {
		return -1, -1, badMatchParameter
	}
	if group == 1 && p.NumSubexp() == 0 {
		group = 0
	}
	matches := p.findFrom(source, start)
	if int(n) > len(matches) || int(group) > p.NumSubexp() || matches[n-1][2*group] < 0 {
		return -1, -1, null
	}
	return matches[n-1][2*group], matches[n-1][2*group+1], null
}

// findFrom finds all matches from a character on, counted from 1.
func (p *pattern) findFrom(source string, start int64) [][]int {
	if int(start) > utf8.RuneCountInString(source)+1 {
		return nil
	}
	offset := types.CharOffset(source, int(start-1))
	// Searching the whole text lets anchors see what is before the start, but a match may then straddle it.
	matches := p.find(source, -1)
	for len(matches) > 0 && matches[0][0] < offset && matches[0][1] <= offset {
		matches = matches[1:]
	}
	if len(matches) > 0 && matches[0][0] < offset {
		matches = p.find(source[offset:], -1)
		for _, match := range matches {
			moveMatch(match, offset)
		}
	}
	return matches
}

var badMatchParameter = fail(types.InvalidParameterValue, "invalid value for a position, count or option of a match")

func init() {
	matches := func(p *pattern, a []value, _ *scratch) value { return boolean(p.matches(a[0].Text())) }
	for _, t := range []types.Type{types.Text, types.Bpchar} {
		define(of(t, "~(T,text) bool"), preparedSurely(withFlags(""), matches, 1).slow())
		define(of(t, "~*(T,text) bool"), preparedSurely(withFlags("i"), matches, 1).slow())
		lower(of(t, "!~(T,text) bool"), negated(as("~")))
		lower(of(t, "!~*(T,text) bool"), negated(as("~*")))
	}
	flagged := func(f patternFunc) body { return preparedSurely(flagsAt(2), f, 1, 2).slow() }
	define("regexp_like(text,text,text=) bool", flagged(matches))
	define("regexp_match(text,text,text=) text[]", flagged(func(p *pattern, a []value, s *scratch) value {
		if match := p.first(a[0].Text()); match != nil {
			return kept(s, appendGroups(s.Text[:0], a[0].Text(), match))
		}
		return null
	}))
	define("regexp_split_to_array(text,text,text=) text[]", flagged(func(p *pattern, a []value, s *scratch) value {
		return collected(s, p.pieces(a[0].Text()))
	}))
	define("substring(text,text) text", preparedSurely(withFlags(""), func(p *pattern, a []value, _ *scratch) value {
		return group(a[0].Text(), p.first(a[0].Text()), min(1, p.NumSubexp()))
	}, 1).slow())
	lower("substring(text,text,text) text", func(e Env, args []Typed) (*expr.Expr, error) {
		translated, err := e.Call("similar_to_escape", args[1:])
		if err != nil {
			return nil, err
		}
		return as("substring")(e, []Typed{args[0], translated})
	})
	define("regexp_replace(text,text,text,text=) text", prepared(func(a []value) (*pattern, error) {
		return compilePattern(a[1].Text(), a[3].Text())
	}, regexpReplace, 1, 3).slow())
	define("regexp_count(text,text,int4=1,text=) int4", prepared(flagsAt(3), func(p *pattern, a []value, _ *scratch) value {
		if a[2].Int() < 1 {
			return badMatchParameter
		}
		return integer(len(p.findFrom(a[0].Text(), a[2].Int())))
	}, 1, 3).slow())
	define("regexp_substr(text,text,int4=1,int4=1,text=,int4=0) text", prepared(flagsAt(4), func(p *pattern, a []value, _ *scratch) value {
		from, to, problem := nthMatch(p, a[0].Text(), a[2].Int(), a[3].Int(), a[5].Int())
		if from < 0 {
			return problem
		}
		return text(a[0].Text()[from:to])
	}, 1, 4).slow())
	define("regexp_instr(text,text,int4=1,int4=1,int4=0,text=,int4=0) int4", prepared(flagsAt(5), func(p *pattern, a []value, _ *scratch) value {
		from, to, problem := nthMatch(p, a[0].Text(), a[2].Int(), a[3].Int(), a[6].Int())
		switch {
		case problem.Failed() || a[4].Word() > 1:
			return badMatchParameter
		case from < 0:
			return integer(0)
		case a[4].Int() == 1:
			from = to
		}
		return integer(utf8.RuneCountInString(a[0].Text()[:from]) + 1)
	}, 1, 5).slow())
}
