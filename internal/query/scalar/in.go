package scalar

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// maxProbes bounds the Bloom filter lookups that one test makes for a block.
const maxProbes = 256

// literalSet is the right side of In.
type literalSet struct {
	null  bool
	texts map[string]bool
	// numbers holds every literal that reads as a number; true if it was written as one.
	numbers   map[value]bool
	hasNumber bool
}

// exactKey gives equal numbers one form.
func exactKey(v value) value {
	if v.Kind() == column.Float {
		if integer, ok := column.WholeNumber(v.Float()); ok {
			return integer
		}
	}
	return v
}

func bindIn(args []*expr.Expr) (expr.Kernel, error) {
	set := &literalSet{texts: map[string]bool{}, numbers: map[value]bool{}}
	for _, arg := range args[1:] {
		literal, ok := arg.AsLiteral()
		if !ok {
			return expr.Kernel{}, errors.New("a list may hold only constants")
		}
		o := newOperand(literal)
		if o.isText {
			set.texts[o.text] = true
		}
		if key := exactKey(o.number); !key.IsNull() && !isNaN(key) {
			set.numbers[key] = set.numbers[key] || !o.isText
			set.hasNumber = set.hasNumber || !o.isText
		}
		set.null = set.null || literal.IsNull() || literal == column.StringValue("")
	}
	holds := set.holds
	kernel := expr.Kernel{
		Unary:     func(v value, s *expr.Scratch) value { return someElement(v, s, holds) },
		MayBeTrue: set.blockTest(),
		Lookup:    &expr.Lookup{Keys: set.lookupKeys, KeyOf: lookupKey},
	}
	if !set.null && !set.hasNumber {
		kernel.Texts = slices.Collect(maps.Keys(set.texts))
	}
	if len(set.numbers) == 1 {
		for only := range set.numbers {
			kernel.Vector = compareNumbers(only, [3]bool{false, true, false})
		}
	} else if len(kernel.Texts) == 1 {
		kernel.Vector = equalsText(kernel.Texts[0])
	}
	return kernel, nil
}

func equalsText(wanted string) func([]*column.Vector, *column.Vector) *column.Vector {
	return func(args []*column.Vector, out *column.Vector) *column.Vector {
		v := args[0]
		if !v.All(column.String) {
			return nil
		}
		out.Kind, out.Words = column.Bool, column.Resize(out.Words, len(v.Words))
		for i := range out.Words {
			out.Words[i] = bit(v.TextAt(i) == wanted)
		}
		return out
	}
}

func (set *literalSet) holds(v value, s *expr.Scratch) bool {
	switch {
	case v.IsNull():
		return set.null
	case v.Kind().IsNumber():
		_, found := set.numbers[exactKey(v)]
		return found
	}
	return set.texts[text(v, s)] || set.hasNumber && set.numbers[exactKey(number(v))]
}

// lookupKey is the same for all the values that one literal can match.
func lookupKey(v value) (uint64, bool) {
	if v.Kind() == column.Bool || v.Kind() == column.JSON {
		return 0, false
	} else if n := number(v); !n.IsNull() {
		return column.Hash(exactKey(n)), true
	}
	return column.Hash(column.StringValue(v.Text())), true
}

func (set *literalSet) lookupKeys() (keys []uint64) {
	add := func(v value) {
		key, _ := lookupKey(v)
		keys = append(keys, key)
	}
	for text := range set.texts {
		add(column.StringValue(text))
	}
	for n := range set.numbers {
		add(n)
	}
	if set.null {
		add(value{})
	}
	return keys
}

func (set *literalSet) blockTest() func(context.Context, column.Block, string) (bool, error) {
	if len(set.texts)+len(set.numbers) > maxProbes {
		return nil
	}
	type probe struct {
		literal value
		hashes  []uint64
	}
	var probes []probe
	for text := range set.texts {
		probes = append(probes, probe{literal: column.StringValue(text)})
	}
	for number := range set.numbers {
		probes = append(probes, probe{literal: number})
	}
	for i := range probes {
		probes[i].hashes = column.AppendIndexHashes(nil, probes[i].literal)
	}
	return func(ctx context.Context, block column.Block, field string) (bool, error) {
		stats := block.Stats(field)
		// A number has many spellings, so no filter can rule one out among strings.
		if hasAny(stats, column.Bool, column.JSON) || set.null && hasAny(stats, column.Null) || set.hasNumber && hasAny(stats, column.String) {
			return true, nil
		}
		for _, p := range probes {
			kind := p.literal.Kind()
			if kind.IsNumber() {
				if f := p.literal.Float(); f < stats.Min || f > stats.Max {
					continue
				} else if hasAny(stats, column.Uint, column.Float) {
					return true, nil
				}
			}
			if !stats.Kinds.Has(kind) {
				continue
			}
			if may, err := block.MayContain(ctx, field, kind, p.hashes); may || err != nil {
				return may, err
			}
		}
		return false, nil
	}
}
