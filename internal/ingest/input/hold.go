package input

import "io"

// firstReadBytes is all that a sender can make a request hold before it has sent anything.
const firstReadBytes = 32 << 10

// Hold charges bytes to a memory budget, or gives them back if negative. A nil Hold charges nothing.
type Hold func(bytes int64) error

// Charge takes bytes from the budget, or fails and takes none.
func (h Hold) Charge(bytes int) error {
	if h == nil {
		return nil
	}
	return h(int64(bytes))
}

// Release gives back what Resize or ReadAll charged for a buffer.
func (h Hold) Release(buffer []byte) { _ = h.Charge(-cap(buffer)) } // Giving back cannot fail.

// Resize moves a buffer to one of a larger capacity, which it charges before allocating.
func (h Hold) Resize(buffer []byte, capacity int) ([]byte, error) {
	if err := h.Charge(capacity); err != nil {
		return buffer, err
	}
	defer h.Release(buffer)
	return append(make([]byte, 0, capacity), buffer...), nil
}

// ReadAll reads up to MaxRequestBytes. The buffer grows with the bytes that arrive, and
// no further than the length that was claimed, which is negative if unknown.
func (h Hold) ReadAll(r io.Reader, claimed int64) (buffer []byte, err error) {
	for {
		if len(buffer) > MaxRequestBytes {
			return nil, TooLarge("request size", MaxRequestBytes)
		}
		if len(buffer) == cap(buffer) {
			// One spare byte lets the last read report the end.
			capacity := min(max(2*len(buffer), firstReadBytes), MaxRequestBytes) + 1
			if claimed >= int64(len(buffer)) {
				capacity = min(capacity, int(claimed)+1)
			}
			if buffer, err = h.Resize(buffer, capacity); err != nil {
				return nil, err
			}
		}
		n, err := r.Read(buffer[len(buffer):cap(buffer)])
		if buffer = buffer[:len(buffer)+n]; err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream.
			return nil, refusal(err)
		} else if err != nil && len(buffer) <= MaxRequestBytes {
			return buffer, nil
		}
	}
}
