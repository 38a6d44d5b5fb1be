package calendar

import (
	"strings"
	"time"
)

// given is the fields that a layout has read.
type given struct {
	scanner
	values [eraField + 1]int64
	has    [eraField + 1]bool
	west   bool
}

// Parse reads text as to_timestamp does: spaces are free, a separator stands for any other, and
// fields may be missing at the end. It returns a date and time, and a zone if the text has an offset.
func (l Layout) Parse(text string) (date, clock int64, zone *time.Location, err error) {
	g := given{scanner: scanner{text: text}}
	for i := 0; i < len(l) && !g.done(); i++ {
		step := &l[i]
		if step.field == literal {
			g.skip(step.text, i+1 < len(l) && l[i+1].field == zoneHourField)
			continue
		}
		g.span(isSpace)
		if err = g.read(step, i+1 < len(l) && l[i+1].startsWithDigit()); err != nil {
			return 0, 0, nil, err
		}
		if step.ordinal != "" {
			g.at += len(step.ordinal)
		}
	}
	if date, err = g.date(); err == nil {
		clock, err = g.clock()
	}
	if g.has[zoneHourField] {
		seconds := 3600*g.values[zoneHourField] + 60*g.values[zoneMinuteField]
		if g.values[zoneHourField] > 15 || g.values[zoneMinuteField] > 59 {
			err = errOffset
		} else if g.west {
			seconds = -seconds
		}
		zone = FixedZone(seconds)
	}
	return date, clock, zone, explain(err, "timestamp", text)
}

func (s *step) startsWithDigit() bool {
	if s.field == literal {
		return s.text != "" && isDigit(s.text[0])
	}
	return s.field < zoneHourField
}

func (g *given) skip(literal string, beforeSign bool) {
	for i := range len(literal) {
		next := g.peek(0)
		isSeparator := !isDigit(next) && !isLetter(next) && (!beforeSign || next != '-' && next != '+')
		if isDigit(literal[i]) || isLetter(literal[i]) || isSeparator {
			g.at++
		}
	}
}

func (g *given) read(step *step, fixedWidth bool) error {
	var n int64
	var ok bool
	into, start := step.field, min(g.at, len(g.text))
	switch step.field {
	case zoneField, offsetField, centuryField, weekField, weekOfMonthField, isoDayOfYearField, romanMonthField:
		return errorf(codeUnsupported, "formatting field %q is only supported in to_char", step.text)
	case monthNameField:
		n, ok = g.choose(monthNames[:], step.width)
		into, n = monthField, n+1
	case dayNameField:
		n, ok = g.choose(dayNames[:], step.width)
	case meridiemField:
		n, ok = g.choose([]string{"AM", "PM", "A.M.", "P.M."}[len(step.text)-2:][:2], len(step.text))
	case eraField:
		n, ok = g.choose([]string{"AD", "BC", "A.D.", "B.C."}[len(step.text)-2:][:2], len(step.text))
	default:
		n, ok = g.readNumber(step, fixedWidth && !step.bare && step.ordinal == "")
	}
	switch {
	case !ok:
		return errorf(codeBadFormat, "invalid value %q for %q", g.text[start:min(start+max(step.width, 2), len(g.text))], step.text)
	case g.huge || n != int64(int32(n)):
		return errorf(codeOverflow, "value for %q in source string is out of range", step.text)
	case g.has[into] && g.values[into] != n:
		return errorf(codeBadFormat, "conflicting values for %q field in formatting string", step.text)
	}
	g.values[into], g.has[into] = n, true
	return nil
}

func (g *given) choose(words []string, width int) (int64, bool) {
	for i, word := range words {
		word = word[:min(width, len(word))]
		if end := g.at + len(word); end <= len(g.text) && strings.EqualFold(g.text[g.at:end], word) {
			g.at = end
			return int64(i), true
		}
	}
	return 0, false
}

func (g *given) readNumber(step *step, fixedWidth bool) (int64, bool) {
	sign, whole := g.sign(), g.text
	if step.field == zoneHourField {
		g.west, sign = sign < 0, 1
	}
	if fixedWidth {
		g.text = whole[:min(g.at+step.width, len(whole))]
	}
	n, digits := g.number()
	switch g.text = whole; {
	case digits == 0 || fixedWidth && digits < step.width:
		return 0, false
	case step.field == fractionField && digits <= step.width:
		n *= powersOfTen[6-digits]
	case step.field == fractionField:
		n *= powersOfTen[6-step.width]
	case (step.field == yearField || step.field == isoYearField) && step.width < 4 && digits < 4:
		n = nearYear(n, powersOfTen[max(digits, min(step.width, 2))])
	}
	return sign * n, true
}

func (g *given) date() (int64, error) {
	v := &g.values
	year := v[yearField] + v[isoYearField]
	if v[eraField] == 1 {
		year = -year
	}
	if year < 0 {
		year++
	}
	switch month, day := max(v[monthField], 1), max(v[dayField], 1); {
	case (g.has[isoYearField] || g.has[isoWeekField]) && (g.has[yearField] || g.has[monthField] || g.has[dayField]):
		return 0, errorf(codeBadFormat, "invalid combination of date conventions")
	case g.has[julianField]:
		return v[julianField] - UnixJulianDay, nil
	case g.has[isoWeekField]:
		fourth := Date(year, 1, 4)
		return fourth - Weekday(fourth) + 7*(v[isoWeekField]-1) + max(v[isoWeekdayField], 1) - 1, nil
	case v[dayOfYearField] > 0 && v[dayOfYearField] <= 337+DaysIn(year, 2):
		return Date(year, 1, v[dayOfYearField]), nil
	case v[dayOfYearField] != 0 || v[monthField] < 0 || v[dayField] < 0 || !IsDate(year, month, day):
		return 0, errField
	default:
		return Date(year, month, day), nil
	}
}

func (g *given) clock() (int64, error) {
	v := &g.values
	hour := v[hour24Field] + v[hour12Field]
	if g.has[hour12Field] || g.has[meridiemField] {
		if hour < 1 || hour > 12 {
			return 0, errorf(codeBadFormat, `hour "%d" is invalid for the 12-hour clock`, hour)
		}
		hour = hour%12 + 12*v[meridiemField]
	}
	if uint64(hour) > 23 || uint64(v[minuteField]) > 59 || uint64(v[secondField]) > 59 || uint64(v[fractionField]) >= Second || uint64(v[secondOfDayField]) >= Day/Second {
		return 0, errField
	}
	return max(hour*Hour+v[minuteField]*Minute+v[secondField]*Second, v[secondOfDayField]*Second) + v[fractionField], nil
}
