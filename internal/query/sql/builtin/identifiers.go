package builtin

import (
	"regexp"
	"strings"

	"github.com/weirdb/weir/internal/query/sql/types"
)

var identifierPart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*))\s*(\.|$)`)

// SplitIdentifier reads a name that may be qualified and quoted.
func SplitIdentifier(name string) (parts []string, err error) {
	lowerASCII := func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}
	for rest := name; ; {
		match := identifierPart.FindStringSubmatch(rest)
		if match == nil {
			return nil, types.Errorf(types.InvalidParameterValue, "string is not a valid identifier: %q", name)
		}
		parts = append(parts, strings.ReplaceAll(match[1], `""`, `"`)+strings.Map(lowerASCII, match[2]))
		if rest = rest[len(match[0]):]; match[3] == "" {
			return parts, nil
		}
	}
}

func init() {
	define("parse_ident(text) text[]", unary(func(v value, _ *scratch) value {
		parts, err := SplitIdentifier(v.Text())
		if err != nil {
			return fail(types.InvalidParameterValue, "%v", err)
		}
		elements := make([]value, len(parts))
		for i, part := range parts {
			elements[i] = text(part)
		}
		return types.Array(elements)
	}).failing())
}
