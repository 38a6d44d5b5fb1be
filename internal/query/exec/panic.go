package exec

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a bug met while running a query.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("internal error: %v\n%s", e.Value, e.Stack) }

// CatchPanic, when deferred, turns a panic into an error, so that a bug fails one query and not the server.
func CatchPanic(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{value, debug.Stack()}
	}
}
