package builtin

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/query/sql/types"
)

// encoding is a way to spell bytes as text.
type encoding struct {
	encode func(dst, data []byte) []byte
	decode func(text string) (value, error)
}

var encodings = map[string]encoding{
	"hex": {hex.AppendEncode, types.DecodeHex},
	"escape": {func(dst, data []byte) []byte {
		for _, b := range data {
			switch {
			case b == 0 || b >= 0x80:
				dst = fmt.Appendf(dst, `\%03o`, b)
			case b == '\\':
				dst = append(dst, `\\`...)
			default:
				dst = append(dst, b)
			}
		}
		return dst
	}, types.DecodeEscapes},
	"base64": {func(dst, data []byte) []byte {
		const lineBytes = 57
		for ; len(data) >= lineBytes; data = data[lineBytes:] {
			dst = append(base64.StdEncoding.AppendEncode(dst, data[:lineBytes]), '\n')
		}
		return base64.StdEncoding.AppendEncode(dst, data)
	}, func(encoded string) (value, error) {
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
		if err != nil {
			return null, types.Errorf(types.InvalidParameterValue, "%v", err)
		}
		return text(string(data)), nil
	}},
}

func encodingNamed(a []value) (encoding, error) {
	e, ok := encodings[strings.ToLower(a[1].Text())]
	if !ok {
		return e, types.Errorf(types.InvalidParameterValue, "unrecognized encoding: %q", a[1].Text())
	}
	return e, nil
}

func onlyUTF8(a []value) (struct{}, error) {
	if name := strings.ToLower(a[1].Text()); name != "utf8" && name != "utf-8" {
		return struct{}{}, types.Errorf(types.FeatureNotSupported, "encoding %q is not supported; only UTF8 is", a[1].Text())
	}
	return struct{}{}, nil
}

func init() {
	digest := unary(func(v value, s *scratch) value {
		sum := md5.Sum([]byte(v.Text()))
		return kept(s, hex.AppendEncode(s.Text[:0], sum[:]))
	})
	define("md5(text) text", digest)
	define("md5(bytea) text", digest)
	for name, appendSum := range map[string]func(dst []byte, data string) []byte{
		"sha224": func(dst []byte, data string) []byte {
			sum := sha256.Sum224([]byte(data))
			return append(dst, sum[:]...)
		},
		"sha256": func(dst []byte, data string) []byte {
			sum := sha256.Sum256([]byte(data))
			return append(dst, sum[:]...)
		},
		"sha384": func(dst []byte, data string) []byte {
			sum := sha512.Sum384([]byte(data))
			return append(dst, sum[:]...)
		},
		"sha512": func(dst []byte, data string) []byte {
			sum := sha512.Sum512([]byte(data))
			return append(dst, sum[:]...)
		},
	} {
		define(name+"(bytea) bytea", unary(func(v value, s *scratch) value { return kept(s, appendSum(s.Text[:0], v.Text())) }))
	}
	define("encode(bytea,text) text", preparedSurely(encodingNamed, func(e encoding, a []value, s *scratch) value {
		return kept(s, e.encode(s.Text[:0], []byte(a[0].Text())))
	}, 1))
	define("decode(text,text) bytea", prepared(encodingNamed, func(e encoding, a []value, _ *scratch) value { return orFailure(e.decode(a[0].Text())) }, 1))
	define("convert_to(text,name) bytea", preparedSurely(onlyUTF8, func(_ struct{}, a []value, _ *scratch) value { return a[0] }, 1))
	define("convert_from(bytea,name) text", prepared(onlyUTF8, func(_ struct{}, a []value, _ *scratch) value {
		return orFailure(a[0], types.CheckText(a[0].Text()))
	}, 1))
	define("get_byte(bytea,int4) int4", row(func(a []value, _ *scratch) value {
		if data := a[0].Text(); a[1].Word() < uint64(len(data)) {
			return integer(int(data[a[1].Int()]))
		}
		return fail(types.ArraySubscriptError, "index %d out of valid range, 0..%d", a[1].Int(), len(a[0].Text())-1)
	}).failing())
}
