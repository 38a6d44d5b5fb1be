package jsonrows

import (
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
)

// maxKeyBytes bounds the keys remembered between rows, since some inputs use ids as keys.
const (
	maxKeyBytes = 1 << 20
	keyOverhead = 160
)

// key is a key at one place in the rows' structure.
type key struct {
	literal string // as it was written, with its quotes
	next    *key   // the key that last followed it
	field   rows.Field
	name    string // the dotted path
	first   *key   // the key that last came first in its object
}

type keyTree struct {
	root  key
	known map[keyPlace]*key
	bytes int
}

type keyPlace struct {
	parent  *key
	literal string
}

func (t *keyTree) trim() {
	if t.bytes > maxKeyBytes {
		*t = keyTree{}
	}
}

// key reads a key that was not the expected one, and returns the position after it.
func (r *Reader) key(text string, i int, parent *key) (*key, int) {
	if i >= len(text) || text[i] != '"' {
		return nil, r.fail(i, "a key in double quotes")
	}
	name, end := r.string(text, i)
	if end == failed {
		return nil, failed
	}
	t := &r.keys
	k := t.known[keyPlace{parent, text[i:end]}]
	if k != nil {
		return k, end
	}
	k = &key{literal: strings.Clone(text[i:end])}
	if parent == &t.root {
		k.name = strings.Clone(name)
	} else {
		k.name = parent.name + "." + name
	}
	k.field = r.out.Field(k.name)
	if t.known == nil {
		t.known = map[keyPlace]*key{}
	}
	t.known[keyPlace{parent, k.literal}] = k
	t.bytes += keyOverhead + len(k.literal) + len(k.name)
	return k, end
}

// namesTooLarge stops a long key with many members from multiplying a row's size.
func (r *Reader) namesTooLarge(at int) int {
	r.fault = fault{at: at, limit: &input.LimitError{Limit: "row size", Max: input.Size(input.MaxRowBytes) + ", with nested names written out,"}}
	return failed
}
