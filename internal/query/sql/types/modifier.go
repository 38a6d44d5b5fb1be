package types

// The bits of an interval's modifier that say which fields it has. Its precision is below them.
const (
	monthField  = 1 << 1
	yearField   = 1 << 2
	dayField    = 1 << 3
	hourField   = 1 << 10
	minuteField = 1 << 11
	secondField = 1 << 12
	allFields   = 0x7fff

	anyPrecision = 0xffff
	maxPrecision = 6
)

var intervalRanges = map[int32]string{
	allFields: "", yearField: " year", monthField: " month", dayField: " day",
	hourField: " hour", minuteField: " minute", secondField: " second",
	yearField | monthField: " year to month", dayField | hourField: " day to hour",
	dayField | hourField | minuteField: " day to minute", dayField | hourField | minuteField | secondField: " day to second",
	hourField | minuteField: " hour to minute", hourField | minuteField | secondField: " hour to second",
	minuteField | secondField: " minute to second",
}

func modifier(t Type, mods []int32) (int32, error) {
	const maxLength, maxDigits = 10 << 20, 1000
	first, last := mods[0], mods[len(mods)-1]
	switch t {
	case Varchar, Bpchar:
		if len(mods) == 1 && first >= 1 && first <= maxLength {
			return first + modOffset, nil
		}
		return 0, Errorf(InvalidParameterValue, "length for type %s must be from 1 to %d", t, maxLength)
	case Numeric:
		if len(mods) == 1 {
			last = 0
		}
		if len(mods) <= 2 && first >= 1 && first <= maxDigits && last >= -maxDigits && last <= maxDigits {
			return (first<<16 | last&0x7ff) + modOffset, nil
		}
		return 0, Errorf(InvalidParameterValue, "NUMERIC precision must be between 1 and %d, and its scale between -%[1]d and %[1]d", maxDigits)
	case Time, Timestamp, TimestampTZ:
		if len(mods) == 1 && first >= 0 {
			return min(first, maxPrecision), nil
		}
	case Interval:
		switch _, known := intervalRanges[first]; {
		case len(mods) == 1 && first == allFields:
			return -1, nil
		case len(mods) == 1 && known:
			return first<<16 | anyPrecision, nil
		case len(mods) == 2 && known && last >= 0:
			return first<<16 | min(last, maxPrecision), nil
		}
	default:
		return 0, Errorf(SyntaxError, "type modifier is not allowed for type %q", t.Name())
	}
	return 0, Errorf(InvalidParameterValue, "invalid modifier for type %s", t)
}

// digits returns the precision and scale of a numeric that has a modifier.
func (t Type) digits() (precision, scale int) {
	mod := int(t.Mod - modOffset)
	return mod >> 16, (mod&0x7ff ^ 1024) - 1024
}
