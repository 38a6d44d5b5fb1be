package input

import (
	"bytes"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/weirdb/weir/internal/query/column"
)

var byteOrderMarks = []struct {
	mark     string
	encoding encoding.Encoding
}{
	{"\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)},
	{"\x00\x00\xfe\xff", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)},
	{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
	{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
}

// notText lists files that people try to import, and which would be stored as noise.
var notText = []struct{ magic, advice string }{
	{"PK\x03\x04", "a ZIP archive or a spreadsheet; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an Office document; save it as CSV"},
	{"PAR1\x15", "a Parquet file; export it as JSON lines or CSV"},
	{"%PDF-", "a PDF document; export its data as CSV"},
	{"SQLite format 3\x00", "an SQLite database; export it as JSON lines or CSV"},
	{"\x1f\x8b", "compressed with gzip; decompress it"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd; decompress it"},
	{"\xfd7zXZ\x00", "compressed with xz; decompress it"},
	{"BZh91AY&SY", "compressed with bzip2; decompress it"},
	{"\x7fELF", "an executable; give a log or a table instead"},
}

// isBinary looks for zero bytes among many and varied control characters. A damaged log
// has the zeros alone, and a format that separates with control characters uses few kinds.
func isBinary(head []byte) bool {
	if bytes.IndexByte(head, 0) < 0 {
		return false
	}
	var kinds uint32
	odd, counted := 0, 0
	for i, b := range head {
		if b == 0 && i > 0 && head[i-1] == 0 {
			continue // Padding of any length counts once.
		}
		if counted++; b < ' ' && (b < '\a' || b > '\r') && b != '\x1b' {
			odd, kinds = odd+1, kinds|1<<b
		}
	}
	return bits.OnesCount32(kinds) > 4 && 20*odd > counted
}

// chooseEncoding looks at the first bytes, and if they are not UTF-8 reads them again through a decoder.
func (s *Stream) chooseEncoding(o Options) error {
	head := column.View(s.buf)
	for _, file := range notText {
		if strings.HasPrefix(head, file.magic) {
			return Errorf(0, "the input is not text: it is %s", file.advice)
		}
	}
	chosen := unmarkedUTF16(s.buf)
	if o.Encoding != "" {
		var err error
		if chosen, err = htmlindex.Get(o.Encoding); err != nil || chosen == encoding.Replacement {
			return Errorf(0, "%s is not a known encoding; use a name such as utf-8, utf-16le, windows-1251, shift_jis or gbk",
				o.Style.Option("encoding", Quote(o.Encoding)))
		}
	}
	if strings.HasPrefix(head, ByteOrderMark) {
		s.buf = append(s.buf[:0], s.buf[len(ByteOrderMark):]...)
		return nil
	}
	for _, marked := range byteOrderMarks {
		if strings.HasPrefix(head, marked.mark) {
			chosen = marked.encoding
			break
		}
	}
	if chosen == nil {
		return nil
	}
	var raw io.Reader = strings.NewReader(string(s.buf))
	if s.source != nil {
		raw = io.MultiReader(raw, s.source)
	}
	s.source, s.buf = transform.NewReader(raw, chosen.NewDecoder()), s.buf[:0]
	s.fill()
	return nil
}

// unmarkedUTF16 recognises UTF-16 by the zero byte in each ASCII character, or returns nil.
func unmarkedUTF16(head []byte) encoding.Encoding {
	head = head[:min(len(head), 512)]
	if bytes.IndexByte(head, 0) < 0 {
		return nil
	}
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch many, few := len(head)/4, len(head)/32; {
	case zeros[1] > many && zeros[0] <= few:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case zeros[0] > many && zeros[1] <= few:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// mostlyCR reports whether lines end in a bare carriage return. In other inputs one is just text.
func mostlyCR(head []byte) bool {
	returns := bytes.Count(head, []byte{'\r'})
	return returns > 0 && returns-bytes.Count(head, []byte("\r\n")) > bytes.Count(head, []byte{'\n'})
}

// admit extends the window over the bytes that were just read, making them valid text.
func (s *Stream) admit() {
	end := len(s.buf)
	if s.source != nil {
		end -= unfinished(s.buf[s.ready:])
	}
	fresh := s.buf[s.ready:end]
	if s.crEndsLines {
		for i, b := range fresh {
			if b == '\r' && (i+1 == len(fresh) || fresh[i+1] != '\n') {
				fresh[i] = '\n'
			}
		}
	}
	if !utf8.Valid(fresh) {
		repaired := s.repair(fresh)
		s.buf = append(s.buf[:s.ready], append(repaired, s.buf[end:]...)...)
		end = s.ready + len(repaired)
	}
	s.ready = end
}

// unfinished counts the last bytes of text whose meaning depends on what follows.
func unfinished(text []byte) int {
	if bytes.HasSuffix(text, []byte{'\r'}) {
		return 1
	}
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if tail := text[len(text)-n:]; utf8.RuneStart(tail[0]) && !utf8.FullRune(tail) {
			return n
		}
	}
	return 0
}

// repair reads each byte that is not UTF-8 as Windows-1252. Going byte by byte,
// rather than choosing once, suits logs to which several programs wrote.
func (s *Stream) repair(text []byte) []byte {
	repaired := make([]byte, 0, len(text)+len(text)/8)
	run := 0
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if run += size; r < utf8.RuneSelf {
			run = 0
		}
		if r == utf8.RuneError && size == 1 {
			if s.notUTF8 == 0 {
				s.notUTF8 = s.lineAt(s.ready + i)
			}
			// Western words have an accent here and there; other scripts fill whole words.
			s.otherScript = s.otherScript || run >= 4
			r = charmap.Windows1252.DecodeByte(text[i])
		}
		repaired = utf8.AppendRune(repaired, r)
		i += size
	}
	return repaired
}

// ToUTF8 repairs text as a Stream would. Text that is valid is returned as it is.
func ToUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return column.View((&Stream{notUTF8: 1}).repair([]byte(text)))
}

// NotUTF8 returns the first line so far that was read as Windows-1252, or zero,
// and whether some such text looks like another encoding.
func (s *Stream) NotUTF8() (line int, doubtful bool) { return s.notUTF8, s.otherScript }
