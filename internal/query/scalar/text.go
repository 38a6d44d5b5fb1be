package scalar

import (
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Functions of text. Positions and lengths count characters.
var (
	Lower  = textual("lower", strings.ToLower)
	Upper  = textual("upper", strings.ToUpper)
	Trim   = textual("trim", strings.TrimSpace)
	LTrim  = textual("ltrim", func(s string) string { return strings.TrimLeftFunc(s, unicode.IsSpace) })
	RTrim  = textual("rtrim", func(s string) string { return strings.TrimRightFunc(s, unicode.IsSpace) })
	Substr = rowwise("substr", 2, 3, substr)
	MD5    = textual("md5", func(s string) string {
		sum := md5.Sum([]byte(s))
		return hex.EncodeToString(sum[:])
	})
	Length = unary("length", func(v value, s *expr.Scratch) value {
		if v.IsNull() {
			return v
		}
		return column.IntValue(int64(utf8.RuneCountInString(text(v, s))))
	})
	// Concat reads null as empty.
	Concat = rowwise("concat", 1, -1, func(args []value, s *expr.Scratch) value {
		s.Text = s.Text[:0]
		for _, v := range args {
			if s.Text = v.AppendText(s.Text); tooLarge(s) {
				return value{}
			}
		}
		return scratchString(s)
	})

	RegexpExtract = extractor("regexp_extract", func(re *regexp.Regexp, group int, s string) value {
		if match := re.FindStringSubmatch(s); match != nil {
			return column.StringValue(match[group])
		}
		return column.StringValue("")
	})
	RegexpExtractAll = extractor("regexp_extract_all", func(re *regexp.Regexp, group int, s string) value {
		var found []value
		for _, match := range re.FindAllStringSubmatch(s, -1) {
			found = append(found, column.StringValue(match[group]))
		}
		return Array(found)
	})
	RegexpReplace = costly(define("regexp_replace", 3, 3, bindReplace))
)

func tooLarge(s *expr.Scratch) bool {
	if len(s.Text) > expr.MaxResultBytes {
		s.Err = expr.ErrResultTooLarge
	}
	return s.Err != nil
}

func textual(name string, change func(string) string) *expr.Function {
	return unary(name, func(v value, s *expr.Scratch) value {
		if v.IsNull() {
			return v
		}
		return column.StringValue(change(text(v, s)))
	})
}

func substr(args []value, s *expr.Scratch) value {
	start, length := truncate(args[1]), column.IntValue(1<<32)
	if len(args) == 3 {
		length = truncate(args[2])
	}
	if args[0].IsNull() || start.Kind() != column.Int || length.Kind() != column.Int {
		return value{}
	}
	whole, skipped := text(args[0], s), start.Int()
	if skipped < 0 {
		skipped += int64(utf8.RuneCountInString(whole))
	}
	rest := whole[characterOffset(whole, skipped):]
	return column.StringValue(rest[:characterOffset(rest, length.Int())])
}

// characterOffset returns where the nth character starts, clamped to the string.
func characterOffset(s string, n int64) int {
	for at := range s {
		if n <= 0 {
			return at
		}
		n--
	}
	return len(s)
}

func literalPattern(arg *expr.Expr) (*regexp.Regexp, error) {
	pattern, err := literalText(arg, "the pattern")
	if err != nil {
		return nil, err
	}
	return regexp.Compile(pattern)
}

func extractor(name string, extract func(re *regexp.Regexp, group int, s string) value) *expr.Function {
	return costly(define(name, 2, 3, func(args []*expr.Expr) (expr.Kernel, error) {
		re, err := literalPattern(args[1])
		if err != nil {
			return expr.Kernel{}, err
		}
		group := column.IntValue(0)
		if len(args) == 3 {
			group, _ = args[2].AsLiteral()
		}
		if group.Kind() != column.Int || group.Int() < 0 || group.Int() > int64(re.NumSubexp()) {
			return expr.Kernel{}, fmt.Errorf("the group must be a whole number from 0 to %d", re.NumSubexp())
		}
		return expr.Kernel{Unary: func(v value, s *expr.Scratch) value {
			if v.IsNull() {
				return v
			}
			return extract(re, int(group.Int()), text(v, s))
		}}, nil
	}))
}

// numberedGroup finds $1 in a replacement. Go would read $1x as a group named "1x".
var numberedGroup = regexp.MustCompile(`\$(\$|\d+)`)

func bindReplace(args []*expr.Expr) (expr.Kernel, error) {
	re, err := literalPattern(args[1])
	if err != nil {
		return expr.Kernel{}, err
	}
	template, err := literalText(args[2], "the replacement")
	template = numberedGroup.ReplaceAllStringFunc(template, func(ref string) string {
		if ref == "$$" {
			return ref
		}
		return "${" + ref[1:] + "}"
	})
	references := strings.Count(template, "$")
	return expr.Kernel{Unary: func(v value, s *expr.Scratch) value {
		if v.IsNull() {
			return v
		}
		from, done := v.Text(), 0
		if !v.Kind().IsText() {
			from = string(v.AppendText(nil))
		}
		s.Text = s.Text[:0]
		for _, match := range re.FindAllStringSubmatchIndex(from, -1) {
			if references*(match[1]-match[0]) > expr.MaxResultBytes {
				s.Err = expr.ErrResultTooLarge
			}
			if tooLarge(s) {
				return value{}
			}
			s.Text, done = re.ExpandString(append(s.Text, from[done:match[0]]...), template, from, match), match[1]
		}
		s.Text = append(s.Text, from[done:]...)
		return scratchString(s)
	}}, err
}
