package calendar

import "strings"

type field uint8

const (
	literal field = iota
	yearField
	isoYearField
	monthField
	dayField
	dayOfYearField
	isoDayOfYearField
	weekdayField
	isoWeekdayField
	weekField
	isoWeekField
	weekOfMonthField
	quarterField
	centuryField
	julianField
	hour24Field
	hour12Field
	minuteField
	secondField
	secondOfDayField
	fractionField
	zoneMinuteField
	// The rest are not plain numbers.
	zoneHourField
	offsetField
	zoneField
	monthNameField
	dayNameField
	romanMonthField
	meridiemField
	eraField
)

// step is one pattern of a layout, or the text between two.
type step struct {
	field   field
	width   int    // in digits; for a name, 3 if it is short
	text    string // as written
	bare    bool   // FM: no padding
	ordinal string // TH or th
}

// patterns is in the order in which they are tried. Each may also be in lower case.
var patterns = []step{
	{field: yearField, width: 4, text: "YYYY"}, {field: yearField, width: 3, text: "YYY"}, {field: yearField, width: 2, text: "YY"}, {field: yearField, width: 1, text: "Y"},
	{field: isoYearField, width: 4, text: "IYYY"}, {field: isoYearField, width: 3, text: "IYY"}, {field: isoYearField, width: 2, text: "IY"},
	{field: isoDayOfYearField, width: 3, text: "IDDD"}, {field: isoWeekdayField, width: 1, text: "ID"}, {field: isoWeekField, width: 2, text: "IW"},
	{field: isoYearField, width: 1, text: "I"},
	{field: monthNameField, width: 9, text: "MONTH"}, {field: monthNameField, width: 9, text: "Month"}, {field: monthNameField, width: 3, text: "MON"}, {field: monthNameField, width: 3, text: "Mon"},
	{field: dayNameField, width: 9, text: "DAY"}, {field: dayNameField, width: 9, text: "Day"}, {field: dayNameField, width: 3, text: "DY"}, {field: dayNameField, width: 3, text: "Dy"},
	{field: monthField, width: 2, text: "MM"}, {field: dayOfYearField, width: 3, text: "DDD"}, {field: dayField, width: 2, text: "DD"}, {field: weekdayField, width: 1, text: "D"},
	{field: weekField, width: 2, text: "WW"}, {field: weekOfMonthField, width: 1, text: "W"}, {field: quarterField, width: 1, text: "Q"},
	{field: centuryField, width: 2, text: "CC"}, {field: julianField, width: 1, text: "J"}, {field: romanMonthField, width: 4, text: "RM"},
	{field: hour24Field, width: 2, text: "HH24"}, {field: hour12Field, width: 2, text: "HH12"}, {field: hour12Field, width: 2, text: "HH"}, {field: minuteField, width: 2, text: "MI"},
	{field: secondOfDayField, width: 1, text: "SSSSS"}, {field: secondOfDayField, width: 1, text: "SSSS"}, {field: secondField, width: 2, text: "SS"},
	{field: fractionField, width: 3, text: "MS"}, {field: fractionField, width: 6, text: "US"},
	{field: fractionField, width: 1, text: "FF1"}, {field: fractionField, width: 2, text: "FF2"}, {field: fractionField, width: 3, text: "FF3"},
	{field: fractionField, width: 4, text: "FF4"}, {field: fractionField, width: 5, text: "FF5"}, {field: fractionField, width: 6, text: "FF6"},
	{field: zoneHourField, width: 2, text: "TZH"}, {field: zoneMinuteField, width: 2, text: "TZM"}, {field: zoneField, text: "TZ"}, {field: offsetField, text: "OF"},
	{field: meridiemField, text: "AM"}, {field: meridiemField, text: "PM"}, {field: meridiemField, text: "A.M."}, {field: meridiemField, text: "P.M."},
	{field: eraField, text: "AD"}, {field: eraField, text: "BC"}, {field: eraField, text: "A.D."}, {field: eraField, text: "B.C."},
}

// Layout is a compiled format of to_char, to_date and to_timestamp.
type Layout []step

// NewLayout compiles a format. Whatever is not a pattern stands for itself.
func NewLayout(format string) Layout {
	var layout Layout
	for format != "" {
		rest, bare := cutEitherCase(format, "FM")
		rest, translated := cutEitherCase(rest, "TM")
		rest, _ = cutEitherCase(rest, "FX")
		if next, ok := patternAt(rest); ok {
			next.bare, format = bare || translated && next.field >= monthNameField, rest[len(next.text):]
			if after, ok := cutEitherCase(format, "TH"); ok {
				next.ordinal, format = format[:2], after
			}
			layout = append(layout, next)
		} else if format = rest; format != "" {
			var text string
			text, format = cutLiteral(format)
			layout = append(layout, step{text: text})
		}
	}
	return layout
}

func cutEitherCase(text, prefix string) (string, bool) {
	if len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
		if start := text[:len(prefix)]; start == prefix || start == strings.ToLower(prefix) {
			return text[len(prefix):], true
		}
	}
	return text, false
}

func patternAt(format string) (step, bool) {
	for _, pattern := range patterns {
		if _, ok := cutEitherCase(format, pattern.text); ok {
			pattern.text = format[:len(pattern.text)]
			return pattern, true
		}
	}
	return step{}, false
}

// cutLiteral takes one byte, or text in double quotes.
func cutLiteral(format string) (text, rest string) {
	if strings.HasPrefix(format, `\"`) {
		return `"`, format[2:]
	} else if format[0] != '"' {
		return format[:1], format[1:]
	}
	var quoted []byte
	at := 1
	for ; at < len(format) && format[at] != '"'; at++ {
		if format[at] == '\\' && at+1 < len(format) {
			at++
		}
		quoted = append(quoted, format[at])
	}
	return string(quoted), format[min(at+1, len(format)):]
}
