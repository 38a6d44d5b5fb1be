package scalar

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/simd"
)

// maxQueryStringDepth bounds the recursion of the parser and of the test it builds.
const maxQueryStringDepth = 64

// wordTest is a test of a text whose word hashes are already in the scratch space.
type wordTest = textTest

func withWords(test wordTest) textTest {
	return textTest{words: test.words, needle: test.needle, passes: func(text string, s *expr.Scratch) bool {
		s.Hashes = column.AppendWordHashes(s.Hashes[:0], text)
		return test.passes(text, s)
	}}
}

// needleOf returns the longest ASCII word of terms, as the least likely to be met.
func needleOf(terms string) (needle string) {
	column.Words(terms, func(word []byte) {
		if len(word) > len(needle) && simd.IsASCII(word) {
			needle = string(word)
		}
	})
	return needle
}

// everyWord passes a text that has all the words of terms, in any order.
func everyWord(terms string) wordTest {
	words := column.AppendWordHashes(nil, terms)
	return wordTest{words: words, needle: needleOf(terms), passes: func(_ string, s *expr.Scratch) bool {
		for _, word := range words {
			if !slices.Contains(s.Hashes, word) {
				return false
			}
		}
		return true
	}}
}

// phrase passes a text that has the words side by side, or if there are none, the punctuation itself.
func phrase(terms string) wordTest {
	words := column.AppendWordHashes(nil, terms)
	return wordTest{words: words, needle: needleOf(terms), passes: func(text string, s *expr.Scratch) bool {
		if len(words) == 0 {
			return strings.Contains(text, terms)
		}
		for at := 0; at+len(words) <= len(s.Hashes); at++ {
			if slices.Equal(s.Hashes[at:at+len(words)], words) {
				return true
			}
		}
		return false
	}}
}

func someWord(re *regexp.Regexp) wordTest {
	return wordTest{passes: func(text string, _ *expr.Scratch) (found bool) {
		column.Words(text, func(word []byte) { found = found || re.Match(word) })
		return found
	}}
}

// combine passes a text that all the tests pass, or any of them.
func combine(tests []wordTest, all bool) wordTest {
	if len(tests) == 1 {
		return tests[0]
	}
	combined := wordTest{passes: func(text string, s *expr.Scratch) bool {
		for _, test := range tests {
			if test.passes(text, s) != all {
				return !all
			}
		}
		return all
	}}
	for i := 0; all && i < len(tests); i++ {
		if combined.words = append(combined.words, tests[i].words...); len(tests[i].needle) > len(combined.needle) {
			combined.needle = tests[i].needle
		}
	}
	return combined
}

// SearchParts splits a query of Search. A text passes if it has every word of the loose parts, and each phrase:
// its words side by side, or if it has none, the phrase itself.
func SearchParts(query string) (loose, phrases []string, _ error) {
	for rest, more := query, true; more; {
		var terms, quoted string
		if terms, rest, more = strings.Cut(rest, `#"`); len(column.AppendWordHashes(nil, terms)) > 0 {
			loose = append(loose, terms)
		}
		if more {
			var closed bool
			if quoted, rest, closed = strings.Cut(rest, `"`); !closed {
				return nil, nil, errors.New(`a phrase that opens with #" needs a closing "`)
			}
			phrases = append(phrases, quoted)
		}
	}
	if loose == nil && phrases == nil {
		// Matching every row would surprise someone who searched for "->".
		phrases = []string{strings.TrimSpace(query)}
	}
	return loose, phrases, nil
}

func searchTest(query string) (textTest, error) {
	loose, phrases, err := SearchParts(query)
	var tests []wordTest
	for _, terms := range loose {
		tests = append(tests, everyWord(terms))
	}
	for _, terms := range phrases {
		tests = append(tests, phrase(terms))
	}
	return withWords(combine(tests, true)), err
}

var queryStringToken = regexp.MustCompile(`[()]|#?"[^"]*"?|/(?:[^/\\]|\\.)*/(?:\B|$)|[^\s()"]+`)

// queryStringParser reads terms joined by AND, OR and NOT. A space means AND.
type queryStringParser struct {
	tokens []string
	err    error
}

func queryStringTest(query string) (textTest, error) {
	p := &queryStringParser{tokens: queryStringToken.FindAllString(query, -1)}
	if len(p.tokens) == 0 {
		return searchTest("")
	}
	test := p.alternatives(0)
	if len(p.tokens) > 0 {
		p.fail(errors.New("the search has a ) with no ("))
	}
	return withWords(test), p.err
}

func (p *queryStringParser) fail(err error) {
	if p.tokens = nil; p.err == nil {
		p.err = err
	}
}

func (p *queryStringParser) at(tokens ...string) bool {
	return len(p.tokens) > 0 && slices.Contains(tokens, p.tokens[0])
}

func (p *queryStringParser) take(tokens ...string) bool {
	found := p.at(tokens...)
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

func (p *queryStringParser) alternatives(depth int) wordTest {
	var options []wordTest
	for more := true; more; more = p.take("OR", "||") {
		required := []wordTest{p.term(depth)}
		for p.take("AND", "&&") || len(p.tokens) > 0 && !p.at("OR", "||", ")") {
			required = append(required, p.term(depth))
		}
		options = append(options, combine(required, true))
	}
	return combine(options, false)
}

func (p *queryStringParser) term(depth int) (test wordTest) {
	switch {
	case depth > maxQueryStringDepth:
		p.fail(fmt.Errorf("the search nests more than %d levels", maxQueryStringDepth))
	case len(p.tokens) == 0 || p.at("AND", "&&", "OR", "||", ")"):
		p.fail(errors.New("the search has an operator or bracket with no term"))
	case p.take("NOT"):
		inner := p.term(depth + 1)
		test.passes = func(text string, s *expr.Scratch) bool { return !inner.passes(text, s) }
	case p.take("("):
		if test = p.alternatives(depth + 1); !p.take(")") {
			p.fail(errors.New("the search has a ( with no )"))
		}
	default:
		token := p.tokens[0]
		p.tokens = p.tokens[1:]
		var err error
		if test, err = searchTerm(token); err != nil {
			p.fail(err)
		}
	}
	return test
}

func searchTerm(token string) (wordTest, error) {
	if quoted, ok := strings.CutPrefix(strings.TrimPrefix(token, "#"), `"`); ok {
		if quoted, ok = strings.CutSuffix(quoted, `"`); !ok {
			return wordTest{}, errors.New(`the search has a phrase with no closing "`)
		}
		return phrase(quoted), nil
	}
	switch {
	case len(token) > 2 && token[0] == '/' && token[len(token)-1] == '/':
		re, err := regexp.Compile(`^(?i:` + token[1:len(token)-1] + `)$`)
		return someWord(re), err
	case strings.ContainsAny(token, "*?"):
		re, err := wildcardRegexp(strings.ToLower(token))
		if err != nil || len(column.AppendWordHashes(nil, strings.NewReplacer("*", "x", "?", "x").Replace(token))) == 1 {
			return someWord(re), err
		}
		// The pattern spans several words, as in 10.0.*, so no single word could match it.
		return wordTest{passes: func(text string, _ *expr.Scratch) bool {
			return slices.ContainsFunc(strings.Fields(strings.ToLower(text)), re.MatchString)
		}}, nil
	}
	return phrase(token), nil
}
