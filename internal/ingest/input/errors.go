package input

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// MaxRequestBytes bounds a request after decompression, and its rows written out.
	MaxRequestBytes = 256 << 20
	// MaxRowBytes bounds one row, and so the buffer that a parser needs.
	MaxRowBytes = 4 << 20
	// MaxDepth bounds nesting, and so a parser's stack.
	MaxDepth = 64
	// MaxLookAhead is how far past an ambiguous value a parser looks for one that settles it.
	MaxLookAhead = 8 << 20
)

// LimitError refuses an input that exceeds a limit.
type LimitError struct {
	Limit string // such as "row size"
	Max   string // such as "4 MiB"
	Line  int    // zero if no one line is at fault
}

func (e *LimitError) Error() string {
	return atLine(e.Line, "the "+e.Limit+" limit of "+e.Max+" is exceeded")
}

// TooDeep returns the error for nesting past MaxDepth.
func TooDeep() *LimitError {
	return &LimitError{Limit: "nesting", Max: strconv.Itoa(MaxDepth) + " levels"}
}

// TooLarge returns the error for a limit in bytes.
func TooLarge(limit string, bytes int64) *LimitError {
	return &LimitError{Limit: limit, Max: Size(bytes)}
}

// Error refuses an input that cannot be read as it is, or with the options given.
type Error struct {
	Line    int // zero if no one line is at fault
	Message string
	Cause   error // the reader's error, if the stream broke
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return atLine(e.Line, e.Message+": "+e.Cause.Error())
	}
	return atLine(e.Line, e.Message)
}

func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an *Error.
func Errorf(line int, format string, args ...any) error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

func atLine(line int, message string) string {
	if line == 0 {
		return message
	}
	return "line " + strconv.Itoa(line) + ": " + message
}

// Size spells a number of bytes.
func Size(bytes int64) string {
	if bytes%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d bytes", bytes)
}

// Quote quotes the start of text for a message.
func Quote(text string) string {
	end := 60
	if len(text) <= end {
		return strconv.Quote(text)
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(text[:end] + "…")
}

// Style says how the user gives options, so that a message can show the fix as it is typed.
type Style struct{ Flags bool }

// Option spells an option, given its name as a URL parameter.
func (s Style) Option(name, value string) string {
	if s.Flags {
		return "--" + strings.ReplaceAll(name, "_", "-") + " " + value
	}
	return name + "=" + value
}
