package builtin

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weirdb/weir/internal/query/sql/types"
)

// pattern is one of PostgreSQL's regular expressions, as far as RE2 can express it.
type pattern struct {
	*regexp.Regexp
	needle string // is in every match. Looking for it is far quicker than running the expression
	lead   int    // the most bytes of a match before the needle
	empty  []int  // the match of no text, if that matches anywhere
	global bool
}

const maxPatternBytes = 64 << 10

var patterns, _ = lru.New[[2]string, *pattern](128)

func compilePattern(source, flags string) (*pattern, error) {
	if p, ok := patterns.Get([2]string{source, flags}); ok {
		return p, nil
	} else if len(source) > maxPatternBytes {
		return nil, types.Errorf(types.InvalidRegularExpression, "invalid regular expression: it is longer than %d bytes", maxPatternBytes)
	}
	key := [2]string{strings.Clone(source), strings.Clone(flags)}
	translated, err := translatePattern(key[0], flags)
	if err != nil {
		return nil, err
	}
	p := &pattern{global: strings.Contains(flags, "g")}
	if p.Regexp, err = regexp.Compile(translated); err != nil {
		return nil, types.Errorf(types.InvalidRegularExpression, "invalid regular expression: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	tree, _ := syntax.Parse(translated, syntax.Perl)
	if p.needle, p.lead = needleOf(tree); !hasPart(tree, isLazy) {
		p.Longest()
	}
	if !hasPart(tree, isAnchor) {
		p.empty = p.FindStringSubmatchIndex("")
	}
	patterns.Add(key, p)
	return p, nil
}

// unbounded is more bytes than any text has.
const unbounded = math.MaxInt32

// needleOf returns the longest text that is in every match, and the most bytes that can come before it there.
func needleOf(tree *syntax.Regexp) (needle string, lead int) {
	switch tree.Op {
	case syntax.OpLiteral:
		if tree.Flags&syntax.FoldCase == 0 {
			return string(tree.Rune), 0
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		before := 0
		for _, part := range tree.Sub {
			if found, within := needleOf(part); len(found) > len(needle) {
				needle, lead = found, before+within
			}
			before += longestMatch(part)
		}
	}
	return needle, lead
}

// longestMatch is at least the bytes in any match.
func longestMatch(tree *syntax.Regexp) int {
	switch tree.Op {
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return unbounded
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	}
	size := utf8.UTFMax * len(tree.Rune)
	for _, part := range tree.Sub {
		size += longestMatch(part)
	}
	return size
}

func hasPart(tree *syntax.Regexp, is func(*syntax.Regexp) bool) bool {
	return is(tree) || slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return hasPart(part, is) })
}

func isLazy(tree *syntax.Regexp) bool { return tree.Flags&syntax.NonGreedy != 0 }

func isAnchor(tree *syntax.Regexp) bool {
	return tree.Op >= syntax.OpBeginLine && tree.Op <= syntax.OpNoWordBoundary
}

// leadingOptions matches flags written into a pattern.
var leadingOptions = regexp.MustCompile(`^\(\?([a-z]+)\)`)

func translatePattern(source, flags string) (string, error) {
	if options := leadingOptions.FindStringSubmatch(source); options != nil {
		source, flags = source[len(options[0]):], flags+options[1]
	}
	var caseless, byLine, stopAtLine, spaced, quoted bool
	for _, flag := range flags {
		switch flag {
		case 'g':
		case 'i', 'c':
			caseless = flag == 'i'
		case 'n', 'm', 'p', 'w', 's':
			byLine, stopAtLine = flag != 'p' && flag != 's', flag != 'w' && flag != 's'
		case 'x', 't':
			spaced = flag == 'x'
		case 'q':
			quoted = true
		default:
			return "", types.Errorf(types.InvalidParameterValue, "invalid regular expression option: %q", string(flag))
		}
	}
	var out strings.Builder
	for i, on := range []bool{caseless, byLine, !stopAtLine} {
		if on {
			out.WriteString("(?" + "ims"[i:i+1] + ")")
		}
	}
	if quoted {
		return out.String() + regexp.QuoteMeta(source), nil
	}
	for at, classStart := 0, -1; at < len(source); {
		rest, inClass := source[at:], classStart >= 0
		piece, size := rest[:1], 1
		switch c := rest[0]; {
		case c == '\\' && len(rest) > 1:
			if rest[1] >= '1' && rest[1] <= '9' {
				return "", types.Errorf(types.FeatureNotSupported, "back references are not supported in regular expressions")
			}
			piece, size = translateEscape(rest)
		case inClass && strings.HasPrefix(rest, "[:") && strings.Contains(rest, ":]"):
			size = strings.Index(rest, ":]") + 2
			piece = rest[:size]
		case inClass && c == ']' && at > classStart:
			if classStart = -1; stopAtLine && source[strings.LastIndexByte(source[:at], '[')+1] == '^' {
				piece = `\n]`
			}
		case inClass:
		case c == '[':
			if classStart = at + 1; strings.HasPrefix(rest, "[^") {
				classStart++
			}
		case strings.HasPrefix(rest, "(?=") || strings.HasPrefix(rest, "(?!") || strings.HasPrefix(rest, "(?<=") || strings.HasPrefix(rest, "(?<!"):
			return "", types.Errorf(types.FeatureNotSupported, "lookahead and lookbehind are not supported in regular expressions")
		case spaced && c <= ' ':
			piece = ""
		case spaced && c == '#':
			comment, _, _ := strings.Cut(rest, "\n")
			piece, size = "", len(comment)
		}
		out.WriteString(piece)
		at += size
	}
	return makeLazy(out.String()), nil
}

// makeLazy spells the idiom (?:...){1,1}? at the start of a pattern, which in PostgreSQL makes a
// whole group match as little as it can. SUBSTRING ... SIMILAR depends on it.
func makeLazy(translated string) string {
	if before, after, found := strings.Cut(translated, "){1,1}?("); found && strings.Contains(before, "^(?:") {
		return strings.Replace(before, "^(?:", "^(?U:", 1) + ")(" + after
	}
	return translated
}

// escapes are those that RE2 spells differently. It has one mark for both edges of a word.
var escapes = map[byte]string{'m': `\b`, 'M': `\b`, 'y': `\b`, 'Y': `\B`, 'Z': `\z`, 'b': `\x08`, 'B': `\\`, 'e': `\x1b`}

func translateEscape(rest string) (piece string, size int) {
	switch c := rest[1]; {
	case escapes[c] != "":
		return escapes[c], 2
	case c == 'u' && len(rest) >= 6:
		return `\x{` + rest[2:6] + "}", 6
	case c == 'U' && len(rest) >= 10:
		return `\x{` + rest[2:10] + "}", 10
	case c >= 0x80:
		return "", 1
	}
	return rest[:2], 2
}

// skip returns where to start looking, or -1 if there is no match. That is before any match can
// start, so an anchor cannot mistake it for the start of the text.
func (p *pattern) skip(s string) int {
	at := strings.Index(s, p.needle)
	if at < 0 {
		return at
	}
	for at = max(at-p.lead-1, 0); at > 0 && !utf8.RuneStart(s[at]); {
		at--
	}
	return at
}

func (p *pattern) matches(s string) bool {
	start := p.skip(s)
	return start >= 0 && p.MatchString(s[start:])
}

// find returns the places of up to n matches and their groups, or of all if n is negative.
func (p *pattern) find(s string, n int) [][]int {
	if !strings.Contains(s, p.needle) {
		return nil
	}
	matches := p.FindAllStringSubmatchIndex(s, n)
	if p.empty == nil || n >= 0 {
		return matches
	}
	// PostgreSQL also finds the empty matches that directly follow another, which regexp skips.
	var all [][]int
	for i, match := range matches {
		end := match[1]
		if all = append(all, match); end > match[0] && (i+1 == len(matches) || matches[i+1][0] > end) {
			all = append(all, moveMatch(slices.Clone(p.empty), end))
		}
	}
	return all
}

// first is find for one match. It returns nil if there is none.
func (p *pattern) first(s string) []int {
	start := p.skip(s)
	if start < 0 {
		return nil
	}
	return moveMatch(p.FindStringSubmatchIndex(s[start:]), start)
}

// moveMatch adds to the places of the groups that matched.
func moveMatch(match []int, by int) []int {
	for i := range match {
		if match[i] >= 0 {
			match[i] += by
		}
	}
	return match
}

// each is find for as many matches as the flags ask for.
func (p *pattern) each(s string) [][]int {
	if p.global {
		return p.find(s, -1)
	}
	return p.find(s, 1)
}
