package syntax

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const (
	// excerptReach is how many characters an excerpt keeps on each side of
	// the start of the error.
	excerptReach = 60
	// quotedReach is how many characters of the text a message repeats.
	quotedReach = 40
	ellipsis    = "..."
)

// Error is a mistake at a place in DQL text.
type Error struct {
	Span
	Line    int // from 1
	Column  int // from 1, in characters
	Message string
	Hint    string // how to fix it; may be empty

	text string
}

// NewError returns an error for a span of text, usually some node's Pos.
func NewError(text string, at Span, message, hint string) *Error {
	at.Start = max(0, min(at.Start, len(text)))
	at.End = max(at.Start, min(at.End, len(text)))
	before := text[:at.Start]
	return &Error{
		Span:    at,
		Line:    strings.Count(before, "\n") + 1,
		Column:  utf8.RuneCountInString(before[lineStart(before):]) + 1,
		Message: message,
		Hint:    hint,
		text:    text,
	}
}

// Error returns the place, the message and the hint on one line.
func (e *Error) Error() string {
	line := fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
	if e.Hint != "" {
		line += "; " + e.Hint
	}
	return printable(line)
}

// Excerpt returns two lines: the source line, clipped when it is long, and
// carets under the place.
func (e *Error) Excerpt() string {
	before, after := e.text[:e.Start], e.text[e.Start:]
	before = before[lineStart(before):]
	if end := strings.IndexAny(after, "\r\n"); end >= 0 {
		after = after[:end]
	}
	if runes := []rune(before); len(runes) > excerptReach {
		before = ellipsis + string(runes[len(runes)-excerptReach:])
	}
	shown := firstCharacters(after, excerptReach)
	marked := shown[:min(e.End-e.Start, len(shown))]
	if len(shown) < len(after) {
		shown += ellipsis
	}
	return printable(before+shown) + "\n" +
		strings.Repeat(" ", terminalWidth(before)) + strings.Repeat("^", max(1, terminalWidth(marked)))
}

// lineStart returns the offset of the last line of text.
func lineStart(text string) int { return strings.LastIndexByte(text, '\n') + 1 }

// printable blanks control characters, which would break lines or alignment.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func terminalWidth(text string) int {
	cells := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			cells += 2
		default:
			cells++
		}
	}
	return cells
}

func firstCharacters(text string, count int) string {
	for offset := range text {
		if count == 0 {
			return text[:offset]
		}
		count--
	}
	return text
}

// abbreviate keeps a message short however long the text it repeats.
func abbreviate(text string) string {
	if head := firstCharacters(text, quotedReach); len(head) < len(text) {
		return head + ellipsis
	}
	return text
}

func quoteForMessage(text string) string {
	if strings.IndexAny(text, "'\"`") == 0 {
		return abbreviate(text)
	}
	return strconv.Quote(abbreviate(text))
}

func didYouMean(replacement string) string { return fmt.Sprintf("did you mean %q?", replacement) }
