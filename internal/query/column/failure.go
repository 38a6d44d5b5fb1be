package column

import "slices"

// Failure is the kind of a computation that went wrong for one row, such as a division by zero.
// It travels as a value, so that a branch not taken or a row filtered out does no harm. It is never stored.
const Failure = NumKinds

// failureCodeBytes is the length of an SQLSTATE.
const failureCodeBytes = 5

// RowError is a Failure that reached a result.
type RowError struct {
	Code    string // an SQLSTATE
	Message string
}

func (e *RowError) Error() string { return e.Message }

// FailureValue returns a Failure with a five-character SQLSTATE.
func FailureValue(code, message string) Value { return Value{kind: Failure, text: code + message} }

// Failed reports whether v is a Failure.
func (v Value) Failed() bool { return v.kind == Failure }

// Err returns a Failure as a *RowError, and otherwise nil.
func (v Value) Err() error {
	if v.kind != Failure {
		return nil
	}
	text := v.Clone().text
	return &RowError{text[:failureCodeBytes], text[failureCodeBytes:]}
}

// MayHoldFailure is false if no row of v is a Failure. It reads only kinds.
func (v *Vector) MayHoldFailure() bool {
	if v.Dict != nil {
		v = v.Dict
	}
	if v.Kinds == nil {
		return v.Kind == Failure
	}
	return slices.Contains(v.Kinds, Failure)
}

// Err returns the first Failure among the rows of v, or nil.
func (v *Vector) Err() error {
	if !v.MayHoldFailure() {
		return nil
	}
	for i := range v.Len() {
		if err := v.At(i).Err(); err != nil {
			return err
		}
	}
	return nil
}
