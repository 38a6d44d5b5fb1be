package calendar

// readISO takes the form in which PostgreSQL and drivers write timestamps, several times faster than read, which bulk
// loads need. It leaves anything else, errors included, to read.
func (m *moment) readISO() bool {
	const layout = "2006-01-02 15:04:05"
	text := m.text
	if len(text) < len(layout) || text[4] != '-' || text[7] != '-' || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return false
	}
	valid := true
	pair := func(at int, most int64) int64 {
		tens, ones := text[at]-'0', text[at+1]-'0'
		n := 10*int64(tens) + int64(ones)
		valid = valid && tens <= 9 && ones <= 9 && n <= most
		return n
	}
	year, month, day := 100*pair(0, 99)+pair(2, 99), pair(5, 12), pair(8, 31)
	clock := (3600*pair(11, 23) + 60*pair(14, 59) + pair(17, 59)) * Second
	at := len(layout)
	if at+1 < len(text) && text[at] == '.' && isDigit(text[at+1]) {
		at++
		for unit := int64(Second / 10); unit > 0 && at < len(text) && isDigit(text[at]); at, unit = at+1, unit/10 {
			clock += unit * int64(text[at]-'0')
		}
	}
	var offset int64
	switch rest := text[at:]; {
	case rest == "" || rest == "Z":
	case rest[0] != '+' && rest[0] != '-' || len(rest) != 3 && (len(rest) != 6 || rest[3] != ':'):
		return false
	default:
		if offset = 3600 * pair(at+1, 15); len(rest) > 3 {
			offset += 60 * pair(at+4, 59)
		}
		if rest[0] == '-' {
			offset = -offset
		}
	}
	if !valid || year == 0 || month == 0 || day == 0 || day > DaysIn(year, month) {
		return false
	}
	m.date, m.clock, m.offset, m.hasOffset = Date(year, month, day), clock, offset, at < len(text)
	return true
}
