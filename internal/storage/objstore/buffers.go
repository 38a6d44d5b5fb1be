package objstore

import (
	"math/bits"
	"sync"
)

// Buffers of a size between these are recycled, since fresh memory costs more than filling it does.
const (
	minRecycledBits = 16
	maxRecycledBits = 23
)

// recycled holds buffers by the number of bits in their capacity.
var recycled [maxRecycledBits + 1]sync.Pool

// NewBuffer returns so many bytes, which may not be zero.
func NewBuffer(size int) []byte {
	class := bits.Len(uint(size))
	if class <= minRecycledBits || class > maxRecycledBits {
		return make([]byte, size)
	}
	if buffer, ok := recycled[class].Get().(*[]byte); ok && cap(*buffer) >= size && cap(*buffer) <= size+size/4 {
		return (*buffer)[:size]
	}
	// Its successor is likely to be of about the same size.
	return make([]byte, size, min(size+size/32, 1<<class-1))
}

// Recycle offers NewBuffer bytes that nothing uses any more, such as those that a store has returned.
func Recycle(data []byte) {
	if class := bits.Len(uint(cap(data))); class > minRecycledBits && class <= maxRecycledBits {
		recycled[class].Put(&data)
	}
}
