package calendar

import (
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Zones must work on machines without a zone database.

	lru "github.com/hashicorp/golang-lru/v2"
)

// abbreviations are fixed offsets, in minutes east. Where one has several meanings, it has PostgreSQL's.
var abbreviations = map[string]int{
	"z": 0, "zulu": 0, "ut": 0, "utc": 0, "uct": 0, "gmt": 0, "wet": 0, "bst": 60, "cet": 60, "met": 60, "wat": 60, "cest": 120, "mest": 120,
	"eet": 120, "ist": 120, "sast": 120, "eest": 180, "eat": 180, "idt": 180, "msk": 180, "pkt": 300, "ict": 420, "awst": 480, "hkt": 480,
	"sgt": 480, "pht": 480, "jst": 540, "kst": 540, "acst": 570, "acdt": 630, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780,
	"hst": -600, "akst": -540, "akdt": -480, "pst": -480, "pdt": -420, "mst": -420, "mdt": -360, "cst": -360, "cdt": -300,
	"est": -300, "edt": -240, "ast": -240, "adt": -180, "nst": -210, "ndt": -150, "brt": -180,
}

// regions are abbreviations that as a session's zone mean a place with summer time.
var regions = map[string]string{"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}

var zones, _ = lru.New[string, *time.Location](1024)

// Zone returns the zone with an abbreviation, a name in any case, or a POSIX offset such as
// "UTC+3" or "+03:00", which counts hours west. The zone's String is a name for it too.
func Zone(name string) (*time.Location, error) {
	if name == "UTC" {
		return time.UTC, nil
	} else if zone, ok := zones.Get(name); ok {
		return zone, nil
	}
	name = strings.Clone(name)
	zone := findZone(name)
	if zone == nil {
		return nil, errorf(codeBadParameter, "time zone %q not recognized", name)
	}
	zones.Add(name, zone)
	return zone, nil
}

func findZone(name string) *time.Location {
	const longestName = 64
	lower := strings.ToLower(name)
	if minutes, ok := abbreviations[lower]; ok && lower != "utc" {
		return time.FixedZone(strings.ToUpper(name), 60*minutes)
	} else if name == "" || lower == "local" || len(name) > longestName {
		return nil
	}
	title := []byte(lower)
	for i, c := range title {
		if isLetter(c) && (i == 0 || !isLetter(title[i-1])) {
			title[i] = c &^ 0x20
		}
	}
	area, place, _ := strings.Cut(string(title), "/")
	for _, spelling := range []string{name, string(title), strings.ToUpper(name), strings.ToUpper(area) + "/" + place, area + "/" + strings.ToUpper(place)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone
		}
	}
	offset := strings.TrimLeft(lower, "abcdefghijklmnopqrstuvwxyz")
	if lower[0] == '<' {
		_, offset, _ = strings.Cut(lower, ">")
	}
	s := scanner{text: offset}
	sign := s.sign()
	if parts, count := s.clockParts(); count > 0 && s.done() && parts[0] < 7*24 && parts[1] < 60 && parts[2] < 60 {
		return time.FixedZone(strings.ToUpper(name), int(-sign*(3600*parts[0]+60*parts[1]+parts[2])))
	}
	return nil
}

// SessionZone is Zone for SET TIME ZONE, where a plain number counts hours east.
func SessionZone(name string) (*time.Location, error) {
	if hours, err := strconv.ParseFloat(name, 64); err == nil && hours > -7*24 && hours < 7*24 {
		return FixedZone(int64(hours * 3600)), nil
	} else if region, ok := regions[strings.ToUpper(name)]; ok {
		name = region
	}
	return Zone(name)
}

// FixedZone returns a zone this many seconds east, under a name that Zone knows.
func FixedZone(seconds int64) *time.Location {
	name := appendOffset(append(appendOffset([]byte("<"), seconds, false), '>'), -seconds, false)
	return time.FixedZone(string(name), int(seconds))
}

// Offset returns how many seconds east of UTC a zone is at a timestamp. A nil zone is UTC.
func Offset(t int64, zone *time.Location) int64 {
	if zone == time.UTC || zone == nil {
		return 0
	}
	seconds, _ := FloorDiv(t, Second)
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	return int64(offset)
}

// ToLocal returns what clocks in a zone show at a timestamp. It may be slightly out of range.
func ToLocal(t int64, zone *time.Location) int64 {
	if IsInfinite(t) {
		return t
	}
	return t + Second*Offset(t, zone)
}

// FromLocal is the inverse of ToLocal. A time that clocks show twice is the later one, and a time
// that they skip is read with the offset from before they changed.
func FromLocal(local int64, zone *time.Location) int64 {
	if IsInfinite(local) {
		return local
	}
	if after := Offset(local+Day, zone); Offset(local-Second*after, zone) == after {
		return local - Second*after
	}
	return local - Second*Offset(local-Day, zone)
}

// Abbreviation returns what a zone is called at a timestamp.
func Abbreviation(t int64, zone *time.Location) string {
	name, _ := time.UnixMicro(t).In(zone).Zone()
	if quoted, ok := strings.CutPrefix(name, "<"); ok {
		name, _, _ = strings.Cut(quoted, ">")
	}
	return name
}
