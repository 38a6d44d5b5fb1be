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
	// lead is everything from the value before through the colon, as it was written.
	lead        string
	words, mask [2]uint64 // its first 16 bytes

	next  *key // the key that last followed it
	first *key // the key that last came first in its object
	field rows.Field
	name  string // the dotted path
}

// startsLike reports whether the 16 bytes at text[i] agree with the key's lead as far as both go.
func (k *key) startsLike(text string, i int) bool {
	return (load(text, i)^k.words[0])&k.mask[0]|(load(text, i+8)^k.words[1])&k.mask[1] == 0
}

type keyTree struct {
	root  key
	known map[keyPlace]*key
	bytes int
}

type keyPlace struct {
	parent *key
	lead   string
}

func (t *keyTree) trim() {
	if t.bytes > maxKeyBytes {
		*t = keyTree{}
	}
}

// key reads the lead of a key that was not the expected one.
func (r *Reader) key(text string, start int, parent *key, isFirst bool) (*key, int) {
	i := skipSpace(text, start)
	if !isFirst {
		if i == len(text) || text[i] != ',' {
			return nil, r.fail(i, `"," or "}"`)
		}
		i = skipSpace(text, i+1)
	}
	if i == len(text) || text[i] != '"' {
		return nil, r.fail(i, "a key in double quotes")
	}
	name, i := r.string(text, i)
	if i == failed {
		return nil, failed
	}
	if i = skipSpace(text, i); i == len(text) || text[i] != ':' {
		return nil, r.fail(i, `":"`)
	}
	lead := text[start : i+1]
	k := r.keys.known[keyPlace{parent, lead}]
	if k == nil {
		if k = r.keys.add(parent, lead, name); r.out != nil {
			k.field = r.out.Field(k.name)
		}
	}
	return k, i + 1
}

func (t *keyTree) add(parent *key, lead, name string) *key {
	k := &key{lead: strings.Clone(lead)}
	if parent == &t.root {
		k.name = strings.Clone(name)
	} else {
		k.name = parent.name + "." + name
	}
	for i := range min(len(lead), 16) {
		k.words[i/8] |= uint64(lead[i]) << (i % 8 * 8)
		k.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	if t.known == nil {
		t.known = map[keyPlace]*key{}
	}
	t.known[keyPlace{parent, k.lead}] = k
	t.bytes += keyOverhead + len(lead) + len(k.name)
	return k
}

// nameBytesBetweenChecks is more than ordinary rows have, so they are never checked.
const nameBytesBetweenChecks = 16 << 10

// mayWiden stops a long key with many members from multiplying a row's size, and a very wide row from outgrowing memory.
func (r *Reader) mayWiden(at int) bool {
	r.fault, r.checkAt = fault{at: at}, min(r.nameBytes+nameBytesBetweenChecks, input.MaxRowBytes)
	if r.nameBytes > input.MaxRowBytes {
		r.fault.limit = &input.LimitError{Limit: "row size", Max: input.Size(input.MaxRowBytes) + ", with nested names written out,"}
	} else {
		r.fault.short = r.afford(r.keys.bytes)
	}
	return r.fault.limit == nil && r.fault.short == nil
}
