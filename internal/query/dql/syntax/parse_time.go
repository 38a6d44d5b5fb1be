package syntax

import (
	"strings"
	"time"

	"github.com/weirdb/weir/internal/spelling"
)

const slotsHint = "the slots are [start:end:step:rollup], as in [1h::1m:rate]"

var presets = []string{
	string(Today), string(Yesterday), string(ThisWeek), string(LastWeek), string(ThisMonth), string(LastMonth),
}

func (p *parser) timeClause() *Time {
	start := p.next().Start
	t := &Time{}
	switch t.Preset = p.preset(); {
	case t.Preset != "":
		if p.accept(tokColon) {
			p.step(t)
		}
		if p.at(tokColon) || p.at(tokDuration) {
			p.unexpected(`"]"`, "a preset takes only a step, after one colon, as in [today:1h]")
		}
	case p.peek().isName() && p.peekAt(1).kind != tokColon:
		t.Rollup = p.rollup()
	default:
		p.slots(t)
	}
	if !p.accept(tokRBracket) {
		p.unexpected(`"]"`, slotsHint)
	}
	t.Span = p.since(start)
	return t
}

func (p *parser) preset() Preset {
	first, second := p.peek(), p.peekAt(1)
	if first.kind != tokWord {
		return ""
	}
	words, count := first.text, 1
	if second.kind == tokWord || second.kind == tokDuration && first.is("last") {
		words, count = first.text+" "+second.text, 2
	}
	for _, preset := range presets {
		if strings.EqualFold(words, preset) {
			p.index += count
			return Preset(preset)
		}
	}
	// One unknown word is a rollup, unless it is a letter away from a preset.
	guess := spelling.Suggest(words, presets)
	if count == 1 && guess == "" {
		return ""
	}
	hint := "use one of " + strings.Join(presets, ", ") + ", or a duration such as [24h]"
	if guess != "" {
		hint = didYouMean(guess)
	}
	p.fail(Span{first.Start, p.peekAt(count - 1).End}, "unknown time range "+quoteForMessage(words), hint)
	return ""
}

func (p *parser) slots(t *Time) {
	t.From = p.point()
	if !p.accept(tokColon) {
		return
	}
	t.To = p.point()
	if !p.accept(tokColon) {
		return
	}
	p.step(t)
	if !p.accept(tokColon) {
		return
	}
	if !p.peek().isName() {
		if !p.atEmptySlot() {
			t.Sliding = p.duration("a sliding range")
		}
		if !p.accept(tokColon) || !p.peek().isName() {
			return
		}
	}
	t.Rollup = p.rollup()
}

func (p *parser) atEmptySlot() bool { return p.at(tokColon) || p.at(tokRBracket) }

func (p *parser) point() Expr {
	switch t := p.peek(); {
	case p.atEmptySlot():
		return nil
	case t.kind == tokDuration:
		return p.duration("a time")
	case t.kind == tokInteger && hasShape(p.text[t.Start:], "0000-00-00"):
		return p.date()
	case t.kind == tokInteger:
		p.failSeparatedUnit()
		return p.signedRangeInteger()
	case t.kind == tokMinus:
		p.fail(t.Span, "a time cannot be negative", "a duration already counts back from now, as in [1h]")
	case t.is("now"):
		p.unexpected("a time", "durations count back from now and an empty end means now, as in [1h:]")
	case t.isName():
		p.unexpected("a time", slotsHint)
	}
	p.unexpected("a time", "write a duration such as 1h, an epoch, or an unquoted date such as 2025-03-01 08:00:00")
	return nil
}

// date reads from the text itself, since the lexer cannot know that these
// minus signs and colons are not operators and slot separators.
func (p *parser) date() *Date {
	start := p.peek().Start
	layout, length, absolute := dateLayout(p.text[start:])
	span := Span{start, start + length}
	for p.peek().Start < span.End {
		p.next()
	}
	value, err := time.Parse(layout, strings.ToUpper(p.text[span.Start:span.End]))
	value = value.UTC() // An offset can move it to a year that cannot be written.
	if err != nil || value.Year() < 0 || value.Year() > 9999 || p.peekAt(-1).End != span.End || p.at(tokInteger) {
		p.fail(p.since(start), "this is not a valid date", "write a real one as YYYY-MM-DD, YYYY-MM-DD hh:mm:ss or YYYY-MM-DDThh:mm:ssZ")
	}
	return &Date{span, value, absolute}
}

// dateLayout measures the date with which text starts, and reports whether it has an offset.
func dateLayout(text string) (layout string, length int, absolute bool) {
	switch {
	case hasShape(text, "0000-00-00 00:00:00"):
		layout = time.DateTime
	case hasShape(text, "0000-00-00T00:00:00"), hasShape(text, "0000-00-00t00:00:00"):
		layout = "2006-01-02T15:04:05"
	default:
		return time.DateOnly, len(time.DateOnly), false
	}
	if length = len(layout); hasShape(text[length:], ".0") {
		length = digitsEnd(text, length+1)
	}
	for _, offset := range []string{"Z", "z", "+00:00", "-00:00"} {
		if hasShape(text[length:], offset) {
			return layout + "Z07:00", length + len(offset), true
		}
	}
	return layout, length, false
}

// hasShape reports whether text starts with shape, where 0 is any digit.
func hasShape(text, shape string) bool {
	if len(text) < len(shape) {
		return false
	}
	for i := range len(shape) {
		if text[i] != shape[i] && (shape[i] != '0' || !isDigit(text[i])) {
			return false
		}
	}
	return true
}

func (p *parser) step(t *Time) {
	switch {
	case p.atEmptySlot():
	case p.peek().is("auto"):
		p.next()
		t.AutoStep = true
	case p.peek().isName():
		p.unexpected("a step or auto", slotsHint)
	default:
		t.Step = p.duration("a step")
	}
}

func (p *parser) rollup() *Call {
	call := &Call{Func: p.functionName()}
	if p.at(tokLParen) {
		call.Args = bracketed(p, (*parser).rollupArg)
	}
	call.Span = p.since(call.Func.Start)
	return call
}

func (p *parser) rollupArg() *Arg {
	if !p.at(tokInteger) && !p.at(tokFloat) {
		p.unexpected("a number", "a rollup takes no field name, as in [::1m:percentile(99)]")
	}
	number := p.number()
	return &Arg{Span: number.Pos(), Value: number}
}
