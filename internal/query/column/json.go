package column

import (
	"math"
	"strconv"
	"unicode/utf8"
)

// AppendJSON appends v as JSON. A float that JSON cannot spell becomes null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case v.kind == String:
		return AppendJSONString(dst, v.text)
	case v.kind == Null, v.kind == Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return append(dst, "null"...)
	}
	return v.AppendText(dst)
}

// AppendJSONString appends s in quotes, replacing bytes that are not UTF-8.
// Replies are mostly values, and encoding/json would box each one.
func AppendJSONString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for at := 0; at < len(s); at++ {
		switch c := s[at]; {
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRuneInString(s[at:])
			if r == utf8.RuneError && size == 1 {
				dst, done = append(append(dst, s[done:at]...), `\ufffd`...), at+1
			}
			at += size - 1
		case c == '"' || c == '\\':
			dst, done = append(append(dst, s[done:at]...), '\\'), at
		case c == '\n':
			dst, done = append(append(dst, s[done:at]...), `\n`...), at+1
		case c < ' ':
			dst, done = append(append(dst, s[done:at]...), '\\', 'u', '0', '0', hex[c>>4], hex[c&15]), at+1
		}
	}
	return append(append(dst, s[done:]...), '"')
}
