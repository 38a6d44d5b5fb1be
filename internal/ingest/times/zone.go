package times

import (
	"math"
	"strings"
	"time"
)

const severalMeanings = math.MaxInt32

// zoneOffsets gives minutes east of UTC. The zone that the user names comes first.
var zoneOffsets = map[string]int{
	"WET": 0, "WEST": 60, "CET": 60, "CEST": 120, "MEZ": 60, "MESZ": 120, "EET": 120, "EEST": 180, "MSK": 180,
	"WAT": 60, "CAT": 120, "SAST": 120, "EAT": 180, "PKT": 300, "WIB": 420, "HKT": 480, "SGT": 480, "JST": 540, "KST": 540,
	"AWST": 480, "ACST": 570, "ACDT": 630, "AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780, "BRT": -180,
	"EST": -300, "EDT": -240, "MST": -420, "MDT": -360, "PST": -480, "PDT": -420, "AKST": -540, "AKDT": -480, "HST": -600,
	"CST": severalMeanings, "CDT": severalMeanings, "IST": severalMeanings, "BST": severalMeanings,
	"AST": severalMeanings, "ADT": severalMeanings, "GST": severalMeanings, "SST": severalMeanings, "IDT": severalMeanings,
}

// zone takes the zone after a clock, if there is one.
func (s *scanner) zone() {
	afterClock := s.at
	s.skip(" ")
	apart := s.at > afterClock
	switch word := s.letters(); {
	case word == "":
		if !s.numericOffset(apart) {
			s.at = afterClock
			return
		}
	case strings.EqualFold(word, "Z") && (s.alone || !apart), strings.EqualFold(word, "UTC"), word == "GMT", word == "UT":
		s.hasOffset = true
		s.numericOffset(false)
	default:
		if _, known := zoneOffsets[word]; known || s.alone && len(word) <= 5 && word == strings.ToUpper(word) {
			s.zoneName = word
		} else {
			s.at = afterClock
		}
		return
	}
	if s.alone {
		s.zoneRemark()
	}
}

func (s *scanner) numericOffset(apart bool) bool {
	start, sign := s.at, 1
	if s.eat('-') {
		sign = -1
	} else if !s.eat('+') {
		return false
	}
	hours, width := s.number()
	minutes, ok := 0, false
	switch {
	case width == 4:
		hours, minutes, ok = hours/100, hours%100, true
	case width == 0 || width > 2:
	case s.peek() == ':' && isDigit(s.peekAt(1)):
		s.at++
		minutes, width = s.number()
		ok = width == 2
	default: // In a line, " -15" is more likely a number than an offset such as " -03".
		ok = s.alone || !apart || width == 2 && hours < 10
	}
	if !ok || hours > 23 || minutes > 59 {
		s.at = start
		return false
	}
	s.offset, s.hasOffset = sign*(hours*3600+minutes*60), true
	return true
}

// zoneRemark takes what adds nothing to an offset: Java's "[Europe/Paris]",
// JavaScript's "(Central European Time)", or Go's "CET m=+0.5".
func (s *scanner) zoneRemark() {
	afterOffset := s.at
	s.skip(" ")
	rest := s.rest()
	name, _, _ := strings.Cut(rest, " m=")
	switch {
	case strings.HasPrefix(rest, "[") && strings.HasSuffix(rest, "]"), strings.HasPrefix(rest, "(") && strings.HasSuffix(rest, ")"),
		len(name) >= 3 && len(name) <= 5 && !isDigit(name[0]) && name == strings.ToUpper(name) && s.at > afterOffset:
		s.at = len(s.text)
	default:
		s.at = afterOffset
	}
}

// local turns a clock reading into an instant. Near a change of the clocks, time.Date
// picks a side that depends on the zone, and does not say that there was a choice.
func (s *Stamp) local(wall int64, zone *time.Location) int64 {
	before, after := offsetAt(zone, wall-86400), offsetAt(zone, wall+86400)
	if before == after {
		return wall - before
	}
	fitsBefore, fitsAfter := offsetAt(zone, wall-before) == before, offsetAt(zone, wall-after) == after
	s.Repeated, s.Skipped = fitsBefore && fitsAfter, !fitsBefore && !fitsAfter
	if fitsAfter && !fitsBefore {
		return wall - after
	}
	return wall - before
}

func offsetAt(zone *time.Location, seconds int64) int64 {
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	return int64(offset)
}

// Following returns the instant of a Repeated time that comes after previous, given its
// earlier instant. A small step back is taken for rows that are slightly out of order.
func Following(previous, earlier int64, zone *time.Location) int64 {
	first := time.Unix(0, earlier).In(zone)
	_, change := first.ZoneBounds()
	shift := (offsetAt(zone, first.Unix()) - offsetAt(zone, change.Unix())) * 1e9
	if previous >= change.UnixNano() || previous >= earlier+shift/2 {
		return earlier + shift
	}
	return earlier
}
