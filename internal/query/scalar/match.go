package scalar

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/simd"
)

// WholeText is the format of the expression that FullRegex searches for.
const WholeText = `^(?s:%s)$`

// Tests of a value's text against a literal pattern.
var (
	// Regex searches the text, and FullRegex matches all of it. Both see null as empty.
	Regex     = naming(matcher("regex", func(pattern string) (textTest, error) { return regexTest(pattern, "%s") }))
	FullRegex = naming(matcher("full_regex", func(pattern string) (textTest, error) { return regexTest(pattern, WholeText) }))
	Contains  = matcher("contains", func(part string) (textTest, error) {
		return textTest{passes: func(s string, _ *expr.Scratch) bool { return strings.Contains(s, part) }}, nil
	})
	Wildcard = naming(matcher("wildcard", func(pattern string) (textTest, error) {
		re, err := wildcardRegexp(pattern)
		return textTest{passes: func(s string, _ *expr.Scratch) bool { return re.MatchString(s) }}, err
	}))
	CIDR        = matcher("cidr", cidrTest)
	Search      = matcher("search", searchTest)
	QueryString = matcher("query_string", queryStringTest)
)

// textTest is a compiled pattern.
type textTest struct {
	passes     func(text string, s *expr.Scratch) bool
	passesNull bool
	// words are hashes of words that any text which passes must have.
	words []uint64
	// needle, unless empty, is one of those words, in lower-case ASCII.
	needle string
}

func matcher(name string, compile func(pattern string) (textTest, error)) *expr.Function {
	return costly(define(name, 2, 2, func(args []*expr.Expr) (expr.Kernel, error) {
		pattern, err := literalText(args[1], "the pattern")
		if err != nil {
			return expr.Kernel{}, err
		}
		test, err := compile(pattern)
		passes := func(v value, s *expr.Scratch) bool {
			if v.IsNull() {
				return test.passesNull
			}
			return test.passes(text(v, s), s)
		}
		return expr.Kernel{
			Unary:     func(v value, s *expr.Scratch) value { return someElement(v, s, passes) },
			Vector:    test.onStrings,
			MayBeTrue: test.mayPass,
		}, err
	}))
}

// onStrings spares most rows of a search more than a glance for its needle.
func (t *textTest) onStrings(args []*column.Vector, out *column.Vector) *column.Vector {
	texts := args[0]
	if t.needle == "" || !texts.All(column.String) {
		return nil
	}
	var s expr.Scratch
	out.Kind, out.Words = column.Bool, column.Resize(out.Words, texts.Len())
	for i := range out.Words {
		text := texts.TextAt(i)
		out.Words[i] = bit(simd.MayHold(text, t.needle) && t.passes(text, &s))
	}
	return out
}

func (t *textTest) mayPass(ctx context.Context, block column.Block, field string) (bool, error) {
	stats := block.Stats(field)
	switch {
	case t.passesNull && hasAny(stats, column.Null), hasAny(stats, column.Bool, column.Int, column.Uint, column.Float, column.JSON):
		return true, nil
	case !hasValues(stats) || len(t.words) == 0:
		return hasValues(stats), nil
	}
	return block.MayContain(ctx, field, column.String, t.words)
}

func regexTest(pattern, wrapper string) (textTest, error) {
	// The pattern is checked alone first, so that it cannot close the wrapper's group.
	re, err := regexp.Compile(pattern)
	if err == nil {
		re, err = regexp.Compile(fmt.Sprintf(wrapper, pattern))
	}
	if err != nil {
		return textTest{}, err
	}
	return textTest{passes: func(s string, _ *expr.Scratch) bool { return re.MatchString(s) }, passesNull: re.MatchString("")}, nil
}

// WildcardPattern returns the pattern of FullRegex that means what one of Wildcard does.
func WildcardPattern(pattern string) string {
	return strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(pattern))
}

func wildcardRegexp(pattern string) (*regexp.Regexp, error) {
	return regexp.Compile(fmt.Sprintf(WholeText, WildcardPattern(pattern)))
}

func cidrTest(network string) (textTest, error) {
	prefix, err := netip.ParsePrefix(network)
	if err != nil {
		return textTest{}, fmt.Errorf("%q is not a network such as 192.0.2.0/24", network)
	}
	return textTest{passes: func(s string, _ *expr.Scratch) bool {
		address, err := netip.ParseAddr(s)
		return err == nil && (prefix.Contains(address) || prefix.Contains(address.Unmap()))
	}}, nil
}
