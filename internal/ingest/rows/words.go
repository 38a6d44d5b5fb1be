package rows

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/column"
)

// Typed reads an unquoted word as a number or a boolean where that loses nothing,
// and otherwise as a string.
func Typed(word string) column.Value {
	switch {
	case word == "":
	case word[0] <= '9':
		if v := Number(word); !v.IsNull() {
			return v
		}
	case len(word) == 4 && strings.EqualFold(word, "true"):
		return column.BoolValue(true)
	case len(word) == 5 && strings.EqualFold(word, "false"):
		return column.BoolValue(false)
	}
	return column.StringValue(word)
}

// Number reads a plain decimal number. It returns null for other text, and for
// what is more likely a code: 007, +4930123, 12e45, or too many digits for 64 bits.
func Number(word string) column.Value {
	unsigned := word
	if word != "" && (word[0] == '-' || word[0] == '+') {
		unsigned = word[1:]
	}
	whole, small := 0, int64(0)
	for ; whole < len(unsigned) && unsigned[whole]-'0' <= 9; whole++ {
		small = 10*small + int64(unsigned[whole]-'0')
	}
	rest := unsigned[whole:]
	switch {
	case whole > 1 && unsigned[0] == '0', unsigned == "", rest == ".":
		return column.Value{}
	case whole == len(word) && whole <= 18:
		return column.IntValue(small)
	case rest == "":
		if v := column.ParseNumber(word); v.Kind() != column.Float && word[0] != '+' {
			return v
		}
		return column.Value{}
	case whole > 17, rest[0] != '.' && (whole != 1 || len(rest) < 2 || rest[1] != '+' && rest[1] != '-'):
		return column.Value{}
	}
	return column.ParseNumber(word)
}

// NamesVersion reports whether the last word of a name says that its values are versions,
// where 1.10 is not 1.1. Only a whole word counts, or "turnover" and "conversion" would.
func NamesVersion(name string) bool {
	for _, word := range [...]string{"version", "ver", "release"} {
		at := len(name) - len(word)
		if at < 0 || name[at]|0x20 != word[0] || !strings.EqualFold(name[at:], word) {
			continue
		}
		before, _ := utf8.DecodeLastRuneInString(name[:at])
		return !unicode.IsLetter(before) || name[at] != word[0] && (unicode.IsLower(before) || name[at+1] == word[1])
	}
	return false
}
