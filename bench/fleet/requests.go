package fleet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/weirdb/weir/bench/upload"
)

const (
	// RequestSamples is the default max_samples_per_send of Prometheus.
	RequestSamples = 2000
	// roundScrapes keeps shards within 10 minutes of each other, since
	// Prometheus refuses a sample that is an hour behind its newest.
	roundScrapes = 20
)

// Requests is a file of remote write bodies.
type Requests struct {
	Path   string
	Rounds []upload.Round
	Bytes  int64
}

// WriteRequests saves what a sender with this many shards would send. As in
// Prometheus, a series' hash picks its shard, and every sample has its own labels.
func (f Fleet) WriteRequests(path string, shards int) (Requests, error) {
	file, err := os.Create(path)
	if err != nil {
		return Requests{}, err
	}
	w := spool{Requests: Requests{Path: path}, out: bufio.NewWriterSize(file, 1<<20), queues: make([]queue, shards)}
	hosts := make([]*host, f.Hosts)
	for i := range hosts {
		hosts[i] = f.host(i)
	}
	for scrape := range f.scrapes() {
		if scrape%roundScrapes == 0 {
			w.Rounds = append(w.Rounds, make(upload.Round, shards))
		}
		for _, h := range hosts {
			h.advance(f.Times.Start, scrape)
		}
		slices.SortStableFunc(hosts, func(a, b *host) int { return cmp.Compare(a.now, b.now) })
		for _, h := range hosts {
			for _, s := range h.series {
				w.add(s.labels, h.now, s.next())
			}
		}
		// A small fleet would take hours to fill a request.
		if scrape%roundScrapes == roundScrapes-1 {
			for shard := range w.queues {
				w.flush(shard)
			}
		}
	}
	return w.Requests, errors.Join(w.out.Flush(), file.Sync(), file.Close())
}

type spool struct {
	Requests
	out        *bufio.Writer
	queues     []queue
	compressed []byte
}

type queue struct {
	message []byte
	samples int
}

func (w *spool) add(labels []byte, at int64, value float64) {
	shard := int(crc32.ChecksumIEEE(labels) % uint32(len(w.queues)))
	q := &w.queues[shard]
	q.message = appendSample(q.message, labels, at, value)
	if q.samples++; q.samples == RequestSamples {
		w.flush(shard)
	}
}

func (w *spool) flush(shard int) {
	q, round := &w.queues[shard], w.Rounds[len(w.Rounds)-1]
	if q.samples == 0 {
		return
	}
	w.compressed = compress(w.compressed, q.message)
	_, _ = w.out.Write(w.compressed) // Flush reports the error.
	round[shard] = append(round[shard], upload.Span{Offset: w.Bytes, Size: int64(len(w.compressed))})
	w.Bytes += int64(len(w.compressed))
	*q = queue{message: q.message[:0]}
}

func compress(buffer, message []byte) []byte { return s2.EncodeSnappy(buffer[:cap(buffer)], message) }

// The protobuf is written by hand, so that a series' labels are encoded only once.

func appendField[T string | []byte](message []byte, number byte, value T) []byte {
	return append(binary.AppendUvarint(append(message, number<<3|2), uint64(len(value))), value...)
}

// encodeLabels returns the labels of a TimeSeries, sorted as the protocol requires.
func encodeLabels(namesAndValues []string) (encoded []byte) {
	pairs := slices.SortedFunc(slices.Chunk(namesAndValues, 2), slices.Compare)
	for _, pair := range pairs {
		encoded = appendField(encoded, 1, appendField(appendField(nil, 1, pair[0]), 2, pair[1]))
	}
	return encoded
}

// appendSample adds a TimeSeries of one sample to a WriteRequest.
func appendSample(request, labels []byte, at int64, value float64) []byte {
	sample := binary.LittleEndian.AppendUint64(append(make([]byte, 0, 32), 1<<3|1), math.Float64bits(value))
	sample = binary.AppendUvarint(append(sample, 2<<3), uint64(at))
	request = binary.AppendUvarint(append(request, 1<<3|2), uint64(len(labels)+2+len(sample)))
	return appendField(append(request, labels...), 2, sample)
}
