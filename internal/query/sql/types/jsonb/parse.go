package jsonb

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

const (
	// maxDepth bounds recursion, and the work of reading nested parts in place.
	maxDepth = 1000
	// maxGrowth bounds what exponents add to a document when they are written out.
	maxGrowth = 16 << 20
)

var (
	errTooDeep  = &column.RowError{Code: "54001", Message: "JSON is nested more than 1000 levels deep"}
	errTooLarge = &column.RowError{Code: "54000", Message: "JSON is too large once its numbers are written out"}
	errZeroByte = &column.RowError{Code: "22P05", Message: `unsupported Unicode escape sequence: \u0000 cannot be converted to text`}
)

type parser struct {
	source  strings.Reader
	decoder jsontext.Decoder
	limit   int
	items   []Item // of the objects that are open
	spare   []byte
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// AppendParsed appends any JSON text as a document.
func AppendParsed(dst []byte, text string) ([]byte, error) {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.source.Reset(text)
	p.decoder.Reset(&p.source, jsontext.AllowDuplicateNames(true))
	p.limit, p.items = len(dst)+2*len(text)+maxGrowth, p.items[:0]
	dst, err := p.value(dst)
	if err == nil {
		if _, err = p.decoder.ReadToken(); errors.Is(err, io.EOF) {
			return dst, nil
		} else if err == nil {
			err = errors.New("more follows the first value")
		}
	}
	if _, ok := errors.AsType[*column.RowError](err); !ok {
		err = &column.RowError{Code: "22P02", Message: "invalid input syntax for type json: " + strings.TrimPrefix(err.Error(), "jsontext: ")}
	}
	return nil, err
}

func (p *parser) value(dst []byte) ([]byte, error) {
	if kind := p.decoder.PeekKind(); kind == '[' || kind == '{' {
		return p.container(dst, kind == '{')
	}
	raw, err := p.decoder.ReadValue()
	switch text := column.View(raw); {
	case err != nil:
		return nil, err
	case KindOf(text) == Number:
		n, err := numeric.Parse(text)
		if dst = n.AppendText(dst); len(dst) > p.limit {
			return nil, errTooLarge
		}
		return dst, err
	case strings.IndexByte(text, '\\') >= 0:
		if text = Text(text); strings.IndexByte(text, 0) >= 0 {
			return nil, errZeroByte
		}
		return AppendString(dst, text), nil
	}
	return append(dst, raw...), nil
}

func (p *parser) container(dst []byte, isObject bool) ([]byte, error) {
	open, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	} else if p.decoder.StackDepth() > maxDepth {
		return nil, errTooDeep
	}
	start, first, closing := len(dst), len(p.items), open.Kind()+2
	for dst = append(dst, byte(open.Kind())); p.decoder.PeekKind() != closing; {
		if len(dst) > start+1 {
			dst = append(dst, ", "...)
		}
		keyStart := len(dst)
		if dst, err = p.value(dst); err != nil {
			return nil, err
		} else if !isObject {
			continue
		}
		keyEnd := len(dst)
		if dst, err = p.value(append(dst, ": "...)); err != nil {
			return nil, err
		}
		p.items = append(p.items, Item{column.View(dst[keyStart:keyEnd]), column.View(dst[keyEnd+2:])})
	}
	dst = append(dst, byte(closing))
	items := p.items[first:]
	if p.items = p.items[:first]; !isStrictlySorted(items) {
		p.spare = Append(p.spare[:0], Object, items)
		dst = append(dst[:start], p.spare...)
	}
	clear(items)
	_, err = p.decoder.ReadToken()
	return dst, err
}

func isStrictlySorted(items []Item) bool {
	return slices.IsSortedFunc(items, func(a, b Item) int { return compareKeys(a, b) - 1 })
}
