package times

import "strings"

// cursor is a position in text. Reading past the end gives zero bytes.
type cursor struct {
	text string
	at   int
}

func (c *cursor) rest() string { return c.text[c.at:] }

func (c *cursor) peek() byte { return c.peekAt(0) }

func (c *cursor) peekAt(ahead int) byte {
	if c.at+ahead < len(c.text) {
		return c.text[c.at+ahead]
	}
	return 0
}

func (c *cursor) eat(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.at++
	return true
}

func (c *cursor) eatText(text string) {
	if strings.HasPrefix(c.rest(), text) {
		c.at += len(text)
	}
}

// eatWord takes a whole word in any letter case.
func (c *cursor) eatWord(word string) bool {
	if c.peek()|0x20 != word[0] || len(c.rest()) < len(word) || !strings.EqualFold(c.rest()[:len(word)], word) || isLetter(c.peekAt(len(word))) {
		return false
	}
	c.at += len(word)
	return true
}

// skip takes up to three separators, or the no-break spaces of web pages and locale formats.
func (c *cursor) skip(separators string) {
	for range 3 {
		switch next := c.peek(); {
		case next >= 0x80:
			c.eatText("\u00a0")
			c.eatText("\u202f")
		case isDigit(next) || strings.IndexByte(separators, next) < 0:
			return
		default:
			c.at++
		}
	}
}

func (c *cursor) letters() string {
	start := c.at
	for isLetter(c.peek()) {
		c.at++
	}
	return c.text[start:c.at]
}

func (c *cursor) digits() string {
	start := c.at
	for isDigit(c.peek()) {
		c.at++
	}
	return c.text[start:c.at]
}

// number takes digits. Callers check the width, which rules out overflow.
func (c *cursor) number() (n, width int) {
	digits := c.digits()
	return value(digits), len(digits)
}

func value(digits string) (n int) {
	for i := range len(digits) {
		n = 10*n + int(digits[i]-'0')
	}
	return n
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
