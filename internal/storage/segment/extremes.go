package segment

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/query/column"
)

// maxStatisticBytes bounds the text that the footer quotes.
const maxStatisticBytes = 64

// extremes is the least and greatest of values of one kind, NaN aside. Both are null if there are none.
type extremes struct {
	least, greatest column.Value
	hasNaN          bool
}

// extremesOf scans a flat vector of one kind that is not empty. Text points into it.
func extremesOf(v *column.Vector) (e extremes) {
	switch v.Kind {
	case column.Int:
		e.least, e.greatest = column.IntValue(slices.Min(v.Ints())), column.IntValue(slices.Max(v.Ints()))
	case column.Bool, column.Uint:
		e.least, e.greatest = column.WordValue(v.Kind, slices.Min(v.Words)), column.WordValue(v.Kind, slices.Max(v.Words))
	case column.Float:
		least, greatest := math.Inf(1), math.Inf(-1)
		for _, f := range v.Floats() {
			if f < least {
				least = f
			}
			if f > greatest {
				greatest = f
			}
			if math.IsNaN(f) {
				e.hasNaN = true
			}
		}
		if least <= greatest {
			e.least, e.greatest = column.FloatValue(least), column.FloatValue(greatest)
		}
	default:
		least, greatest := v.TextAt(0), v.TextAt(0)
		for i := range v.Words {
			if text := v.TextAt(i); text < least {
				least = text
			} else if text > greatest {
				greatest = text
			}
		}
		e.least, e.greatest = column.StringValue(least), column.StringValue(greatest)
	}
	return e
}

// add widens e to cover o, copying its text.
func (e *extremes) add(o extremes) {
	if e.hasNaN = e.hasNaN || o.hasNaN; o.least.IsNull() {
		return
	}
	if e.least.IsNull() || column.Compare(o.least, e.least) < 0 {
		e.least = o.least.Clone()
	}
	if e.greatest.IsNull() || column.Compare(o.greatest, e.greatest) > 0 {
		e.greatest = o.greatest.Clone()
	}
}

// floats returns the extremes of numbers as column.Stats has them.
func (e extremes) floats() (least, greatest float64) {
	if e.least.IsNull() {
		return math.Inf(1), math.Inf(-1)
	}
	return e.least.Float(), e.greatest.Float()
}

// statistics returns the extremes as Parquet has them.
func (e extremes) statistics(nulls int) format.Statistics {
	s := format.Statistics{NullCount: int64(nulls)}
	least, greatest := e.least.Word(), e.greatest.Word()
	switch kind := e.least.Kind(); {
	case kind == column.Null || e.hasNaN: // Readers disagree on where NaN sorts.
	case kind == column.Bool:
		s.MinValue, s.MaxValue = []byte{byte(least)}, []byte{byte(greatest)}
	case kind.IsText():
		if upper, ok := textUpperBound(e.greatest.Text()); ok {
			s.MinValue, s.MaxValue = []byte(textPrefix(e.least.Text())), upper
		}
	default:
		// Parquet asks that a zero bound cover both signs.
		if kind == column.Float && e.least.Float() == 0 {
			least = 1 << 63
		}
		if kind == column.Float && e.greatest.Float() == 0 {
			greatest = 0
		}
		s.MinValue, s.MaxValue = binary.LittleEndian.AppendUint64(nil, least), binary.LittleEndian.AppendUint64(nil, greatest)
	}
	return s
}

// textPrefix shortens text without splitting a character.
func textPrefix(text string) string {
	end := min(len(text), maxStatisticBytes)
	for end > 0 && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// textUpperBound returns short text that sorts at or after text, if raising an ASCII character gives some.
func textUpperBound(text string) ([]byte, bool) {
	if len(text) <= maxStatisticBytes {
		return []byte(text), true
	}
	last := strings.LastIndexFunc(textPrefix(text), func(r rune) bool { return r < utf8.RuneSelf-1 })
	if last < 0 {
		return nil, false
	}
	return append([]byte(text[:last]), text[last]+1), true
}
