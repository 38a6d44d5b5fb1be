package builtin

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weirdb/weir/internal/query/sql/types"
)

// pattern is one of PostgreSQL's regular expressions, as far as RE2 can express it.
type pattern struct {
	*regexp.Regexp
	needle string // is in every match. Looking for it is far quicker than running the expression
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
	if p.needle = needleOf(tree); !hasPart(tree, isLazy) {
		p.Longest()
	}
	if !hasPart(tree, isAnchor) {
		p.empty = p.FindStringSubmatchIndex("")
	}
	patterns.Add(key, p)
	return p, nil
}

func needleOf(tree *syntax.Regexp) (needle string) {
	switch tree.Op {
	case syntax.OpLiteral:
		if tree.Flags&syntax.FoldCase == 0 {
			return string(tree.Rune)
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range tree.Sub {
			if found := needleOf(part); len(found) > len(needle) {
				needle = found
			}
		}
	}
	return needle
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

func (p *pattern) matches(s string) bool { return strings.Contains(s, p.needle) && p.MatchString(s) }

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
			moved := slices.Clone(p.empty)
			for at := range moved {
				if moved[at] == 0 {
					moved[at] = end
				}
			}
			all = append(all, moved)
		}
	}
	return all
}

// first is find for one match. It returns nil if there is none.
func (p *pattern) first(s string) []int {
	if !strings.Contains(s, p.needle) {
		return nil
	}
	return p.FindStringSubmatchIndex(s)
}

// each is find for as many matches as the flags ask for.
func (p *pattern) each(s string) [][]int {
	if p.global {
		return p.find(s, -1)
	}
	return p.find(s, 1)
}
