package httpapi

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/timezone"
)

// parameters reads the options in a URL or a form. It keeps its first error.
type parameters struct {
	values url.Values
	known  []string
	err    error
}

func parseParameters(encoded string) *parameters {
	values, err := url.ParseQuery(encoded)
	p := &parameters{values: values}
	if err != nil {
		p.fail("the parameters are not URL-encoded (%v); curl's --data-urlencode does that", err)
	}
	return p
}

func (p *parameters) fail(format string, args ...any) {
	p.err = cmp.Or(p.err, badRequest(format, args...))
}

func (p *parameters) text(name string) string {
	p.known = append(p.known, name)
	if len(p.values[name]) > 1 {
		p.fail("%s is given more than once", name)
	}
	return p.values.Get(name)
}

// flag is also true for a name with no value.
func (p *parameters) flag(name string) bool {
	text := p.text(name)
	if text == "" {
		return p.values.Has(name)
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		p.fail("%s must be true or false, not %.40q", name, text)
	}
	return value
}

func (p *parameters) count(name string) int {
	text := p.text(name)
	value, err := strconv.Atoi(cmp.Or(text, "0"))
	if err != nil || value < 0 {
		p.fail("%s must be a whole number that is not negative, not %.40q", name, text)
	}
	return value
}

func (p *parameters) zone() *time.Location {
	zone, err := timezone.Parse(p.text("tz"))
	if err != nil {
		p.fail("%v", err)
		return time.UTC
	}
	return zone
}

// instant reads an epoch, a date, "now", or a duration before now.
func (p *parameters) instant(name string, now time.Time, zone *time.Location) time.Time {
	text := strings.TrimSpace(p.text(name))
	switch text {
	case "":
		return time.Time{}
	case "now":
		return now
	}
	if instant, ok := dql.ParseInstant(text, zone); ok {
		return instant
	}
	if ago, ok := syntax.ParseDuration(strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(text, "now-"), "-"), " ago")); ok {
		return now.Add(-ago)
	}
	p.fail("%s %.40q is not a time; use an epoch, a date such as 2025-03-01T08:00:00Z, now, or a duration ago such as 6h", name, text)
	return time.Time{}
}

// closeStrictly returns the first error, counting any parameter that was not read as one.
func (p *parameters) closeStrictly() error {
	for name := range p.values {
		if name != "token" && !slices.Contains(p.known, name) {
			// A mistyped name explains more than whatever it left unset.
			return badRequest("unknown parameter %.40q; the known ones are %s", name, strings.Join(p.known, ", "))
		}
	}
	return p.err
}
