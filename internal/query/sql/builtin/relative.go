package builtin

import (
	"regexp"
	"strings"
	"time"
)

var relativeDay = regexp.MustCompile(`(?i)\b(yesterday|today|tomorrow)\b`)

// absolute spells out 'now', 'today', 'yesterday 14:00' and their like. It returns false for any other text.
func (e Env) absolute(written string) (string, bool) {
	if e.Now.IsZero() {
		return "", false
	}
	now := e.Now.UTC()
	if e.Zone != nil {
		now = now.In(e.Zone)
	}
	if strings.EqualFold(strings.TrimSpace(written), "now") {
		return now.Format("2006-01-02 15:04:05.999999-07:00:00"), true
	}
	word := relativeDay.FindString(written)
	if word == "" {
		return "", false
	}
	days := map[string]int{"yesterday": -1, "tomorrow": 1}[strings.ToLower(word)]
	day := time.Date(now.Year(), now.Month(), now.Day()+days, 0, 0, 0, 0, time.UTC)
	return strings.Replace(written, word, day.Format(time.DateOnly), 1), true
}
