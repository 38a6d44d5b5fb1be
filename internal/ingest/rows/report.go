package rows

import (
	"fmt"
	"slices"
	"strings"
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
	// Refused counts the rows that were left out, by cause.
	Refused []Refusal `json:"refused,omitempty"`
	// Skipped counts the records that only mark the absence of a value.
	Skipped int    `json:"skipped,omitempty"`
	Format  string `json:"format,omitempty"`
	// Notes say what was assumed or skipped.
	Notes []string `json:"notes,omitempty"`
}

// LineError is the fault in one line.
type LineError struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Refusal counts the rows that were left out for one cause. Sending them again would not help.
type Refusal struct {
	Cause   string `json:"cause"`   // a short constant, fit for a metric's label
	Message string `json:"message"` // about the first of them
	Rows    int    `json:"rows"`
}

// Refuse counts rows that are left out.
func (r *Report) Refuse(refusal Refusal) {
	if i := slices.IndexFunc(r.Refused, func(known Refusal) bool { return known.Cause == refusal.Cause }); i >= 0 {
		r.Refused[i].Rows += refusal.Rows
	} else if refusal.Rows > 0 {
		r.Refused = append(r.Refused, refusal)
	}
}

// RefusedRows totals the refusals.
func (r *Report) RefusedRows() (total int) {
	for _, refusal := range r.Refused {
		total += refusal.Rows
	}
	return total
}

// Refusals says in one line what was left out, and why.
func (r *Report) Refusals() string {
	parts := make([]string, len(r.Refused))
	for i, refusal := range r.Refused {
		parts[i] = fmt.Sprintf("%d refused (%s): %s", refusal.Rows, refusal.Cause, refusal.Message)
	}
	return strings.Join(parts, "; ")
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
