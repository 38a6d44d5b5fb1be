// Package syntax reads and writes DQL text. It knows the grammar and gives it
// no meaning: namespaces, functions and fields are resolved by its callers.
//
// The parser is hand-written recursive descent. DQL depends on context in ways
// that parser generators handle badly (a parenthesis opens a select list, a
// subquery or an expression; colons join namespaces, time slots and clock
// times), and a good error message needs to know what the writer was
// attempting. Parsing also precedes every query, so it must be cheap.
//
// Invariants:
//   - Parsing takes time linear in the text and never panics.
//   - Every error is an *Error that points into the text.
//   - A tree's height is bounded by MaxDepth and MaxArithmeticDepth, so
//     recursive walkers need no guard of their own.
//   - Format's output parses back to the same tree, apart from spans.
package syntax
