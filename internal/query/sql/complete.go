package sql

import "strings"

// IsComplete reports whether a prompt may send a text: its last statement has a semicolon, and it leaves no transaction open.
func IsComplete(text string) bool {
	var depth nesting
	between, inTransaction, verb := true, false, ""
	l := lexer{text: text}
	for t := l.next(); t.kind != endToken; t = l.next() {
		if between {
			switch verb = strings.ToLower(l.textOf(t)); verb {
			case "begin", "start":
				inTransaction = true
			case "commit", "end", "rollback", "abort":
				inTransaction = false
			}
		} else if verb == "rollback" && l.is(t, "to") {
			inTransaction = true
		}
		if between = l.is(t, ";") && len(depth.open) <= 1; between {
			depth = nesting{}
		} else {
			depth.add(&l, t)
		}
	}
	return between && !inTransaction
}
