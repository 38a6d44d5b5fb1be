package syslog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
)

const (
	maxLengthDigits = 9
	terminators     = "\n\x00"

	tooLong = "the message is longer than the limit of 64 KiB, and is stored in pieces"
	cutOff  = "the connection ended inside the message"
)

// frames yields each message of a stream with its fault, or "". As RFC 6587 allows, one
// that starts with a length has that many bytes, and any other ends with its line
// or with a NUL, as those of Python's SysLogHandler do.
func frames(r *bufio.Reader) iter.Seq2[string, string] {
	return func(yield func(text, fault string) bool) {
		for more := true; more; {
			if length, counted := readLength(r); counted {
				more = readCounted(r, length, yield)
			} else {
				more = readLine(r, yield)
			}
		}
	}
}

// readLength takes digits and a space, if a priority follows them. It waits for no byte that the message may not have.
func readLength(r *bufio.Reader) (length int, counted bool) {
	for digits := 0; digits <= maxLengthDigits; digits++ {
		ahead, err := r.Peek(digits + 1)
		if err != nil || ahead[0] == '0' {
			break
		}
		if c := ahead[digits]; c >= '0' && c <= '9' {
			continue
		} else if c != ' ' || digits == 0 {
			break
		}
		if ahead, err = r.Peek(digits + 2); err != nil || ahead[digits+1] != '<' {
			break
		}
		length, _ = strconv.Atoi(string(ahead[:digits])) // They are digits, and few.
		_, _ = r.Discard(digits + 1)                     // They are buffered.
		return length, true
	}
	return 0, false
}

func readCounted(r *bufio.Reader, length int, yield func(text, fault string) bool) bool {
	fault := ""
	if length > maxMessageBytes {
		fault = tooLong
	}
	for ; length > 0; length -= maxMessageBytes {
		piece := make([]byte, min(length, maxMessageBytes))
		n, err := io.ReadFull(r, piece)
		if err != nil {
			fault = cutOff
		}
		if n > 0 && !yield(string(piece[:n]), fault) || err != nil {
			return false
		}
	}
	return true
}

func readLine(r *bufio.Reader, yield func(text, fault string) bool) bool {
	var line []byte
	for fault := ""; ; {
		part, ended, err := readPart(r)
		if line = append(line, part...); len(bytes.TrimRight(line, terminators)) > maxMessageBytes {
			if fault = tooLong; !yield(string(line[:maxMessageBytes]), fault) {
				return false
			}
			line = append(line[:0], line[maxMessageBytes:]...)
		}
		if !ended && err == nil {
			continue
		}
		// A sender may end its last message by closing.
		if err != nil && !errors.Is(err, io.EOF) {
			fault = cutOff
		}
		return (isBlank(line) || yield(string(line), fault)) && err == nil
	}
}

// readPart takes what has arrived, up to and with the first terminator. It is valid until the next read.
func readPart(r *bufio.Reader) (part []byte, ended bool, err error) {
	if _, err := r.Peek(1); err != nil {
		return nil, false, err
	}
	part, _ = r.Peek(r.Buffered())
	for _, terminator := range []byte(terminators) {
		if end := bytes.IndexByte(part, terminator); end >= 0 {
			part, ended = part[:end+1], true
		}
	}
	_, _ = r.Discard(len(part)) // It is buffered.
	return part, ended, nil
}

func isBlank(text []byte) bool { return len(bytes.Trim(text, " \t\r\n\x00")) == 0 }
