package sql

import (
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// disguises has, for each word that PostgreSQL takes as a name and the parser in some places does not, a name of the
// same length that no statement can hold otherwise.
var disguises = map[string]string{"operator": "opera\uffff", "exclude": "excl\uffff"}

// parseWithNames is pg.Parse, which it tries again with those words disguised.
func parseWithNames(text string) (*pg.ParseResult, error) {
	result, err := pg.Parse(text)
	if err == nil || strings.Contains(text, "\uffff") {
		return result, err
	}
	disguised, l := []byte(text), lexer{text: text}
	for t := l.next(); t.kind != endToken; {
		next := l.next()
		isSyntax := l.is(next, "(") || l.is(t, "exclude") && (l.is(next, "current") || l.is(next, "group") || l.is(next, "ties") || l.is(next, "no"))
		for word, disguise := range disguises {
			if l.is(t, word) && !isSyntax {
				copy(disguised[t.start:], disguise)
			}
		}
		t = next
	}
	if string(disguised) == text {
		return nil, err
	} else if result, again := pg.Parse(string(disguised)); again == nil {
		unmask(result.ProtoReflect())
		return result, nil
	}
	return nil, err
}

func unmask(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.IsList():
			for i := 0; i < v.List().Len() && field.Message() != nil; i++ {
				unmask(v.List().Get(i).Message())
			}
		case field.Message() != nil:
			unmask(v.Message())
		case field.Kind() == protoreflect.StringKind:
			for word, disguise := range disguises {
				if v.String() == disguise {
					m.Set(field, protoreflect.ValueOfString(word))
				}
			}
		}
		return true
	})
}
