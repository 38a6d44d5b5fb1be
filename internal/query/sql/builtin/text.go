package builtin

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// measure counts text in characters or in bytes.
type measure struct {
	length func(s string) int
	offset func(s string, n int) int // where the first n end
}

var (
	characters = measure{utf8.RuneCountInString, types.CharOffset}
	octets     = measure{func(s string) int { return len(s) }, func(s string, n int) int { return min(max(n, 0), len(s)) }}

	negativeLength = fail(types.SubstringError, "negative substring length not allowed")
)

func (m measure) substring(a []value, _ *scratch) value {
	s, start := a[0].Text(), int(a[1].Int())
	if s = s[m.offset(s, start-1):]; len(a) == 2 {
		return text(s)
	} else if a[2].Int() < 0 {
		return negativeLength
	}
	return text(s[:m.offset(s, int(a[2].Int())+min(start-1, 0))])
}

func (m measure) position(a []value, _ *scratch) value {
	before, _, found := strings.Cut(a[0].Text(), a[1].Text())
	if !found {
		return integer(0)
	}
	return integer(m.length(before) + 1)
}

func (m measure) overlay(a []value, s *scratch) value {
	old, start, count := a[0].Text(), int(a[2].Int()), m.length(a[1].Text())
	if len(a) > 3 {
		count = int(a[3].Int())
	}
	if start <= 0 {
		return negativeLength
	} else if start+count > math.MaxInt32 {
		return int4Width.overflow
	}
	return joined(s, old[:m.offset(old, start-1)], a[1].Text(), old[m.offset(old, start+count-1):])
}

func joined(s *scratch, parts ...string) value {
	built := s.Text[:0]
	for _, part := range parts {
		built = append(built, part...)
	}
	return kept(s, built)
}

// mapCase changes each character, given whether it is within a word.
func mapCase(change func(r rune, inWord bool) rune) body {
	return unary(func(v value, s *scratch) value {
		built, inWord := s.Text[:0], false
		for _, r := range v.Text() {
			built, inWord = utf8.AppendRune(built, change(r, inWord)), unicode.IsLetter(r) || unicode.IsDigit(r)
		}
		return kept(s, built)
	})
}

// appendCased changes the ASCII letters from first on to the other case, and all else with change.
func appendCased(dst []byte, s string, first byte, change func(rune) rune) []byte {
	for at := range len(s) {
		c := s[at]
		if c >= utf8.RuneSelf {
			for _, r := range s[at:] {
				dst = utf8.AppendRune(dst, change(r))
			}
			break
		} else if c-first < 26 {
			c ^= 0x20
		}
		dst = append(dst, c)
	}
	return dst
}

func appendLower(dst []byte, s string) []byte { return appendCased(dst, s, 'A', unicode.ToLower) }

func pad(onLeft bool) body {
	return row(func(a []value, s *scratch) value {
		original, length, fill := a[0].Text(), int(a[1].Int()), a[2].Text()
		missing := length - utf8.RuneCountInString(original)
		if missing <= 0 || fill == "" {
			return text(original[:types.CharOffset(original, length)])
		} else if length > maxResultBytes/utf8.UTFMax {
			return tooLarge
		}
		built := s.Text[:0]
		if !onLeft {
			built, original = append(built, original...), ""
		}
		for step := utf8.RuneCountInString(fill); missing > 0; missing -= step {
			built = append(built, fill[:types.CharOffset(fill, missing)]...)
		}
		return kept(s, append(built, original...))
	}).failingUnless(literalThat(1, func(v value) bool { return v.Int() <= maxResultBytes/utf8.UTFMax }))
}

func replace(a []value, s *scratch) value {
	rest, from, built := a[0].Text(), a[1].Text(), s.Text[:0]
	for from != "" {
		before, after, found := strings.Cut(rest, from)
		if !found {
			break
		}
		if built, rest = append(append(built, before...), a[2].Text()...), after; len(built) > max(maxResultBytes, len(a[0].Text())) {
			return tooLarge
		}
	}
	return kept(s, append(built, rest...))
}

func splitPart(a []value, _ *scratch) value {
	whole, separator, n := a[0].Text(), a[1].Text(), int(a[2].Int())
	switch {
	case n == 0:
		return fail(types.InvalidParameterValue, "field position must not be zero")
	case separator == "" && (n == 1 || n == -1):
		return a[0]
	case separator == "":
		return text("")
	case n < 0:
		n += strings.Count(whole, separator) + 2
	}
	for part := range strings.SplitSeq(whole, separator) {
		if n--; n == 0 {
			return text(part)
		}
	}
	return text("")
}

func translate(a []value, s *scratch) value {
	from, to, built := a[1].Text(), a[2].Text(), s.Text[:0]
	for _, r := range a[0].Text() {
		if at := strings.IndexRune(from, r); at < 0 {
			built = utf8.AppendRune(built, r)
		} else if rest := to[types.CharOffset(to, utf8.RuneCountInString(from[:at])):]; rest != "" {
			built = append(built, rest[:types.CharOffset(rest, 1)]...)
		}
	}
	return kept(s, built)
}

// headOffset returns where the first n characters end, or if n is negative, all but the last -n.
func headOffset(s string, n int) int {
	if n < 0 {
		n += utf8.RuneCountInString(s)
	}
	return types.CharOffset(s, n)
}

func character(v value, s *scratch) value {
	switch code := v.Int(); {
	case code < 0:
		return fail(types.InvalidParameterValue, "character number must be positive")
	case code == 0 || !utf8.ValidRune(rune(code)):
		return fail(types.ProgramLimitExceeded, "requested character not valid for encoding: %d", code)
	default:
		return kept(s, utf8.AppendRune(s.Text[:0], rune(code)))
	}
}

func init() {
	for t, m := range map[types.Type]measure{types.Text: characters, types.Bytea: octets} {
		define(of(t, "length(T) int4"), unary(func(v value, _ *scratch) value { return integer(m.length(v.Text())) }))
		define(of(t, "bit_length(T) int4"), unary(func(v value, _ *scratch) value { return integer(8 * len(v.Text())) }))
		define(of(t, "substr,substring(T,int4) T"), row(m.substring))
		define(of(t, "substr,substring(T,int4,int4) T"), row(m.substring).failingUnless(literalThat(2, func(v value) bool { return v.Int() >= 0 })))
		define(of(t, "position(T,T) int4"), row(m.position))
		define(of(t, "overlay(T,T,int4) T"), row(m.overlay).failing())
		define(of(t, "overlay(T,T,int4,int4) T"), row(m.overlay).failing())
		define(of(t, "||(T,T) T"), row(func(a []value, s *scratch) value { return joined(s, a[0].Text(), a[1].Text()) }))
	}
	for _, t := range []types.Type{types.Text, types.Bpchar, types.Bytea} {
		define(of(t, "octet_length(T) int4"), unary(func(v value, _ *scratch) value { return integer(len(v.Text())) }))
	}
	lower("char_length,character_length(text) int4", as("length"))
	lower("strpos(text,text) int4", as("position"))
	lower("||(text,nonarray) text", casting(as("||"), types.Text, types.Text))
	lower("||(nonarray,text) text", casting(as("||"), types.Text, types.Text))
	define("lower(text) text", unary(func(v value, s *scratch) value { return kept(s, appendLower(s.Text[:0], v.Text())) }))
	define("upper(text) text", unary(func(v value, s *scratch) value {
		return kept(s, appendCased(s.Text[:0], v.Text(), 'a', unicode.ToUpper))
	}))
	define("initcap(text) text", mapCase(func(r rune, inWord bool) rune {
		if inWord {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}))
	for name, trim := range map[string]func(s, set string) string{"btrim": strings.Trim, "ltrim": strings.TrimLeft, "rtrim": strings.TrimRight} {
		define(name+"(text,text= ) text", row(func(a []value, _ *scratch) value { return text(trim(a[0].Text(), a[1].Text())) }))
	}
	define("lpad(text,int4,text= ) text", pad(true))
	define("rpad(text,int4,text= ) text", pad(false))
	define("left(text,int4) text", row(func(a []value, _ *scratch) value { return text(a[0].Text()[:headOffset(a[0].Text(), int(a[1].Int()))]) }))
	define("right(text,int4) text", row(func(a []value, _ *scratch) value {
		if a[1].Int() == 0 {
			return text("")
		}
		return text(a[0].Text()[headOffset(a[0].Text(), -int(a[1].Int())):])
	}))
	define("repeat(text,int4) text", row(func(a []value, _ *scratch) value {
		if int64(len(a[0].Text()))*a[1].Int() > maxResultBytes {
			return tooLarge
		}
		return text(strings.Repeat(a[0].Text(), max(0, int(a[1].Int()))))
	}).failing())
	define("reverse(text) text", unary(func(v value, _ *scratch) value {
		runes := []rune(v.Text())
		slices.Reverse(runes)
		return text(string(runes))
	}))
	define("replace(text,text,text) text", row(replace).failingUnless(func(args []*expr.Expr) bool {
		known, ok := literalsAt(args, []int{2})
		return ok && len(known[2].Text()) <= max(1, len(known[1].Text()))
	}))
	define("split_part(text,text,int4) text", row(splitPart).failingUnless(literalThat(2, func(v value) bool { return v.Int() != 0 })))
	define("translate(text,text,text) text", row(translate))
	define("starts_with,^@(text,text) bool", row(func(a []value, _ *scratch) value { return boolean(strings.HasPrefix(a[0].Text(), a[1].Text())) }))
	define("chr(int4) text", unary(character).failing())
	define("ascii(text) int4", unary(func(v value, _ *scratch) value {
		for _, r := range v.Text() {
			return integer(r)
		}
		return integer(0)
	}))
}
