package table

import (
	"math/bits"
	"time"
)

const (
	// A series is active for activeHours after the hour in which it was last written.
	activeHours = 24
	hourMask    = 0xff
	// usedBit keeps an entry from being zero.
	usedBit = hourMask + 1
)

// seriesSet is the active series. It is open-addressed, with 55 bits of hash and the
// hour in one word, because that takes 10 to 16 bytes a series and a map twice that.
type seriesSet struct {
	entries []uint64
	count   int
	hour    int64 // the latest that advance has seen
}

func hourOf(nanoseconds int64) int64 { return nanoseconds / int64(time.Hour) }

// advance forgets the series that are no longer active.
func (s *seriesSet) advance(hour int64) {
	if hour <= s.hour {
		return
	}
	for i, entry := range s.entries {
		if entry != 0 && s.age(entry)+hour-s.hour > activeHours {
			s.entries[i] = 0
			s.count--
		}
	}
	s.hour = hour
	s.rebuild()
}

func (s *seriesSet) age(entry uint64) int64 { return (s.hour - int64(entry)) & hourMask }

func (s *seriesSet) rebuild() {
	old := s.entries
	s.entries = make([]uint64, max(64, 2*s.count))
	for _, entry := range old {
		if entry != 0 {
			*s.find(entry) = entry
		}
	}
}

// find returns the place that has this hash, or else a free one.
func (s *seriesSet) find(hash uint64) *uint64 {
	hash = hash&^hourMask | usedBit
	at, _ := bits.Mul64(hash, uint64(len(s.entries)))
	for s.entries[at] != 0 && s.entries[at]&^hourMask != hash {
		if at++; at == uint64(len(s.entries)) {
			at = 0
		}
	}
	return &s.entries[at]
}

// touch notes a write in one of the active hours, unless that would make more than limit series.
func (s *seriesSet) touch(hash uint64, hour int64, limit int) bool {
	if 5*s.count >= 4*len(s.entries) {
		s.rebuild()
	}
	place, entry := s.find(hash), hash&^hourMask|usedBit|uint64(min(hour, s.hour))&hourMask
	switch {
	case *place == 0 && s.count >= limit:
		return false
	case *place == 0:
		*place = entry
		s.count++
	case s.age(entry) < s.age(*place):
		*place = entry
	}
	return true
}
