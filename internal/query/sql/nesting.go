package sql

import "strings"

// nesting is an upper bound on the depth of a statement's tree, found from its tokens.
type nesting struct {
	open    []bracket
	deepest int
}

// bracket is the inside of parentheses, square brackets or a CASE.
type bracket struct {
	outside int  // depth of what it is within
	chain   int  // joins and set operations, each of which nests all before it
	run     int  // tokens since the last that separates the items of a list
	inner   int  // depth of the deepest bracket in this run
	longest int  // of the runs, with their brackets
	between bool // the next AND separates nothing
	byWord  bool // END closes it
}

func (n *nesting) add(l *lexer, t token) {
	if n.open == nil {
		n.open = make([]bracket, 1, 8)
	}
	b := &n.open[len(n.open)-1]
	b.run++
	var lower [len("intersect")]byte
	spelling := lower[:0]
	if (t.kind == wordToken || t.kind == symbolToken) && int(t.end-t.start) <= len(lower) {
		for _, c := range []byte(l.textOf(t)) {
			if c-'A' < 26 {
				c |= 0x20
			}
			spelling = append(spelling, c)
		}
	}
	switch string(spelling) {
	case "(", "[", "case", "atomic":
		if t.kind == symbolToken || !isName(l.text[:t.start], string(spelling)) {
			n.open = append(n.open, bracket{outside: b.outside + b.chain + b.run, byWord: t.kind == wordToken})
		}
	case ")", "]", "end":
		for len(n.open) > 1 && (t.kind == symbolToken || b.byWord) {
			closed := *b
			n.open = n.open[:len(n.open)-1]
			b = &n.open[len(n.open)-1]
			if b.inner = max(b.inner, closed.chain+closed.longest); t.kind == wordToken || !closed.byWord {
				break
			}
		}
	case "join", "union", "intersect", "except":
		b.chain, b.run, b.inner = b.chain+1, 0, 0
	case "between":
		b.between = true
	case "and":
		if !b.between && !isName(l.text[:t.start], "and") {
			b.run, b.inner = 0, 0
		}
		b.between = false
	case ",", "or", "when":
		if t.kind == symbolToken || !isName(l.text[:t.start], "or") {
			b.run, b.inner = 0, 0
		}
	}
	b.longest = max(b.longest, b.run+b.inner)
	n.deepest = max(n.deepest, b.outside+b.chain+b.longest)
}

// isName reports whether a keyword that follows some text is used as a name.
func isName(before, word string) bool {
	before = strings.TrimRight(before, " \t\r\n")
	endsWith := func(suffix string) bool {
		at := len(before) - len(suffix)
		return at >= 0 && strings.EqualFold(before[at:], suffix) && (at == 0 || !startsWord(before[at-1]))
	}
	return strings.HasSuffix(before, ".") || endsWith("as") || word == "atomic" && !endsWith("begin")
}
