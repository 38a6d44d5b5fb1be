package rows

import (
	"fmt"
	"slices"
)

// A report stays small however bad the input is.
const (
	maxErrors = 100
	maxNotes  = 20
)

// Report says what became of an input.
type Report struct {
	// Accepted counts the rows stored.
	Accepted int `json:"accepted"`
	// Malformed counts the lines with a fault, of which Errors lists the first 100.
	Malformed int         `json:"malformed"`
	Errors    []LineError `json:"errors"`
	Format    string      `json:"format,omitempty"`
	// Notes say what was assumed or skipped.
	Notes []string `json:"notes,omitempty"`
}

// LineError is the fault in one line.
type LineError struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// NewReport returns an empty report, whose Errors encode as [] rather than null.
func NewReport() Report { return Report{Errors: []LineError{}} }

// AddError counts a malformed line.
func (r *Report) AddError(line int, message string) {
	if r.Malformed++; len(r.Errors) < maxErrors {
		r.Errors = append(r.Errors, LineError{line, message})
	}
}

// Notef adds a note, unless it is there already.
func (r *Report) Notef(format string, args ...any) {
	if len(r.Notes) >= maxNotes {
		return
	}
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}
