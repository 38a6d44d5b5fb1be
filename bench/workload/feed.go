package workload

import (
	"maps"
	"math"
	"slices"
	"sync"
)

// Endless is the end of a feed that runs until it is stopped.
const Endless = math.MaxInt64

// Batch is the rows of one request, from First up to End.
type Batch struct{ First, End int64 }

// Feed hands out part of a stream as requests, and remembers which were acknowledged. It is safe for concurrent use.
type Feed struct {
	stream      Stream
	requestRows int64

	mutex        sync.Mutex
	left         Batch
	acknowledged int64
	pending      map[Batch]bool
}

// Feed cuts some of the stream's rows into requests of about so many bytes.
func (s Stream) Feed(rows Batch, requestBytes int64) *Feed {
	lines := int64(len(s.traceAt))
	return &Feed{stream: s, requestRows: max(1, requestBytes*lines/s.starts[lines]), left: rows, pending: map[Batch]bool{}}
}

// Next appends a request's body to buffer, and returns what to call once it is acknowledged. After the last, the body is nil.
func (f *Feed) Next(buffer []byte) (body []byte, acknowledge func(), err error) {
	f.mutex.Lock()
	batch := Batch{f.left.First, min(f.left.First+f.requestRows, f.left.End)}
	if f.left.First = batch.End; batch.First == batch.End {
		f.mutex.Unlock()
		return nil, nil, nil
	}
	f.pending[batch] = true
	f.mutex.Unlock()
	body, err = f.stream.Append(buffer, batch.First, batch.End)
	return body, func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		delete(f.pending, batch)
		f.acknowledged += batch.End - batch.First
	}, err
}

// Stop hands out no more, and returns the number of the first row that was not.
func (f *Feed) Stop() int64 {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.left.End = f.left.First
	return f.left.End
}

// Acknowledged counts the rows that have been.
func (f *Feed) Acknowledged() int64 {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.acknowledged
}

// Pending returns the requests that were handed out and not acknowledged.
func (f *Feed) Pending() []Batch {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Collect(maps.Keys(f.pending))
}
