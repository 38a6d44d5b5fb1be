// Package timezone reads the name of a zone as flags, HTTP and DQL spell it. SQL has the rules of PostgreSQL, in
// package calendar, where an offset counts the other way.
//
// Invariant: no answer depends on the zone of the machine.
package timezone

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work on machines without a zone database.
)

// zones holds the zones already read. Only valid names enter, so the database bounds it.
var zones sync.Map

func load(name string) (*time.Location, error) {
	if zone, found := zones.Load(name); found {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil && path.Clean(name) == name {
		zones.Store(name, zone)
	}
	return zone, err
}

// Parse reads an IANA name such as Europe/Berlin, or an offset such as +05:30 or UTC+8.
func Parse(name string) (*time.Location, error) {
	// A plus sign in a URL arrives as a space.
	offset := strings.Replace(strings.TrimPrefix(strings.TrimPrefix(name, "UTC"), "GMT"), " ", "+", 1)
	if offset == "" || offset == "Z" || strings.EqualFold(name, "utc") {
		return time.UTC, nil
	}
	if sign, digits := offset[:1], offset[1:]; sign == "+" || sign == "-" {
		if len(digits) == 1 || strings.Index(digits, ":") == 1 {
			digits = "0" + digits
		}
		for _, layout := range []string{"-07:00", "-0700", "-07"} {
			if t, err := time.Parse(layout, sign+digits); err == nil {
				_, seconds := t.Zone()
				return time.FixedZone(t.Format("-07:00"), seconds), nil
			}
		}
	} else if zone, err := load(name); err == nil && name != "Local" {
		return zone, nil
	}
	return nil, fmt.Errorf("unknown time zone %q: use an IANA name such as Europe/Berlin, or an offset such as +05:30", name)
}
