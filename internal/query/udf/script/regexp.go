package script

import (
	"regexp"
	resyntax "regexp/syntax"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.starlark.net/starlark"
)

const (
	maxPatternBytes = 1024
	// maxInstructions keeps the cached patterns small, and matching quick.
	maxInstructions = 4096
	cachedPatterns  = 128
	// compileSteps is charged for each instruction whether or not it is cached, so that no result depends on the cache.
	compileSteps = 2
)

type pattern struct {
	*regexp.Regexp
	instructions int64
}

var patterns, _ = lru.New[string, pattern](cachedPatterns) // The size is positive.

func compilePattern(text string) (pattern, error) {
	if p, ok := patterns.Get(text); ok {
		return p, nil
	}
	tooLarge := limitError("the pattern is too large")
	if len(text) > maxPatternBytes {
		return pattern{}, tooLarge
	}
	tree, err := resyntax.Parse(text, resyntax.Perl)
	if err != nil {
		return pattern{}, err
	}
	p := pattern{instructions: instructionsOf(tree)}
	if p.instructions > maxInstructions {
		return p, tooLarge
	} else if p.Regexp, err = regexp.Compile(text); err == nil {
		patterns.Add(text, p)
	}
	return p, err
}

func instructionsOf(tree *resyntax.Regexp) int64 {
	n := int64(1)
	if tree.Op == resyntax.OpLiteral {
		n = int64(len(tree.Rune))
	}
	for _, part := range tree.Sub {
		n += instructionsOf(part)
	}
	return n * int64(max(1, tree.Min, tree.Max))
}

// matching makes a function whose arguments are strings: a pattern first, and last the text to look in.
func matching(name string, arity int, apply func(m *meter, p pattern, args []string) starlark.Value) *starlark.Builtin {
	return starlark.NewBuiltin("re."+name, func(t *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		texts := make([]string, 3)
		if err := starlark.UnpackPositionalArgs(b.Name(), args, named, arity, []any{&texts[0], &texts[1], &texts[2]}[:arity]...); err != nil {
			return nil, err
		}
		p, err := compilePattern(texts[0])
		if err != nil {
			return nil, err
		}
		m := meterOf(t)
		if m.read(p.instructions * compileSteps * bytesPerStep); m.err != nil {
			return nil, m.err
		}
		return apply(m, p, texts[1:arity]), m.err
	})
}

// matches returns the places of some matches and their groups. The search for each may read all of the text.
func (m *meter) matches(p pattern, text string, most int64) [][]int {
	pass := bytesPerStep + int64(len(text))*p.instructions
	each := int64(p.NumSubexp()+2) * itemBytes
	affordable := min((maxSteps-int64(m.thread.Steps))*bytesPerStep/pass, maxMadeBytes/each)
	if affordable < 1 {
		m.fail(errSteps)
		return nil
	}
	found := p.FindAllStringSubmatchIndex(text, int(min(most, affordable)))
	if n := int64(len(found)); n == affordable && n < most {
		m.fail(errSteps)
	}
	m.read(int64(max(1, len(found))) * pass)
	m.allocate(int64(len(found)) * each)
	return found
}

// groups returns a match and its groups, with None for one that took no part.
func groups(text string, match []int) (parts starlark.Tuple) {
	for ; len(match) > 0; match = match[2:] {
		if match[0] < 0 {
			parts = append(parts, starlark.None)
		} else {
			parts = append(parts, starlark.String(text[match[0]:match[1]]))
		}
	}
	return parts
}

func search(m *meter, p pattern, args []string) starlark.Value {
	for _, match := range m.matches(p, args[0], 1) {
		return groups(args[0], match)
	}
	return starlark.None
}

func findAll(m *meter, p pattern, args []string) starlark.Value {
	var found []starlark.Value
	for _, match := range m.matches(p, args[0], maxSteps) {
		if parts := groups(args[0], match); len(parts) > 2 {
			found = append(found, parts[1:])
		} else {
			found = append(found, parts[len(parts)-1])
		}
	}
	return starlark.NewList(found)
}

func split(m *meter, p pattern, args []string) starlark.Value {
	var pieces []starlark.Value
	text, end := args[0], 0
	for _, match := range m.matches(p, text, maxSteps) {
		pieces, end = append(pieces, starlark.String(text[end:match[0]])), match[1]
	}
	return starlark.NewList(append(pieces, starlark.String(text[end:])))
}

func substitute(m *meter, p pattern, args []string) starlark.Value {
	var out []byte
	template, text, end := args[0], args[1], 0
	references := int64(strings.Count(template, "$"))
	m.allocate(int64(len(text)))
	for _, match := range m.matches(p, text, maxSteps) {
		if m.allocate(int64(len(template)) + references*int64(match[1]-match[0])); m.err != nil {
			break
		}
		out, end = p.ExpandString(append(out, text[end:match[0]]...), template, text, match), match[1]
	}
	return starlark.String(append(out, text[end:]...))
}
