package syntax

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// The characters that follow a backslash, and what each pair stands for.
const (
	escapeLetters  = `\'"nrt`
	escapeMeanings = "\\'\"\n\r\t"
)

// unescape decodes a string's body. Unknown pairs stay as they are, so that
// '\d+' works as a pattern.
func unescape(body string) string {
	if !strings.Contains(body, `\`) {
		return body
	}
	var out strings.Builder
	out.Grow(len(body))
	for len(body) > 0 {
		if body[0] == '\\' && len(body) > 1 {
			if i := strings.IndexByte(escapeLetters, body[1]); i >= 0 {
				out.WriteByte(escapeMeanings[i])
				body = body[2:]
				continue
			}
			if r, rest, ok := cutCodeUnit(body); ok {
				if low, afterPair, ok := cutCodeUnit(rest); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
					r, rest = utf16.DecodeRune(r, low), afterPair
				}
				out.WriteRune(r)
				body = rest
				continue
			}
		}
		out.WriteByte(body[0])
		body = body[1:]
	}
	return out.String()
}

// cutCodeUnit removes a leading \uXXXX.
func cutCodeUnit(text string) (unit rune, rest string, ok bool) {
	const length = len(`\uXXXX`)
	if len(text) < length || !strings.HasPrefix(text, `\u`) {
		return 0, text, false
	}
	value, err := strconv.ParseUint(text[2:length], 16, 16)
	return rune(value), text[length:], err == nil
}

// quoteString spells value as a string literal.
func quoteString(value string) string {
	if !utf8.ValidString(value) {
		return "b64'" + base64.StdEncoding.EncodeToString([]byte(value)) + "'"
	}
	var out strings.Builder
	out.Grow(len(value) + 2)
	out.WriteByte('\'')
	for i, r := range value {
		switch escape := strings.IndexRune(escapeMeanings, r); {
		case r == '"', r == '\\' && backslashStandsAlone(value[i+1:]):
			out.WriteRune(r)
		case escape >= 0:
			out.WriteByte('\\')
			out.WriteByte(escapeLetters[escape])
		case unicode.IsControl(r):
			fmt.Fprintf(&out, `\u%04X`, r)
		default:
			out.WriteRune(r)
		}
	}
	out.WriteByte('\'')
	return out.String()
}

// backslashStandsAlone reports whether a backslash before rest needs no
// escaping, which keeps patterns readable.
func backslashStandsAlone(rest string) bool {
	return rest != "" && ' ' <= rest[0] && rest[0] <= '~' && strings.IndexByte(escapeLetters+"u", rest[0]) < 0
}

// quoteName spells text as a quoted name.
func quoteName(text string) string {
	if strings.Contains(text, "`") || !utf8.ValidString(text) {
		return "identifier(" + quoteString(text) + ")"
	}
	return "`" + text + "`"
}

// isBareName reports whether text reads back as one name without quotes.
func isBareName(text string) bool {
	digits := strings.TrimPrefix(text, ".")
	return text != "" && (digits == "" || !isDigit(digits[0])) && utf8.ValidString(text) &&
		nameEnd(text, 0) == len(text) && wordKind(text) == tokWord
}
