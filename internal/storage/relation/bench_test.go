package relation

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

const commitRows = 10_000

// shapes gives the length of each column's text, or 0 for an integer.
var shapes = map[string][]int{"narrow": {8}, "wide": {0, 0, 0, 0, 10, 40, 140}}

func openOnDisk(b *testing.B, width int, keyed bool) *Store {
	objects, err := objstore.OpenDir(b.TempDir())
	must(b, err)
	s, err := Open(b.Context(), objects, Options{Dir: b.TempDir()})
	must(b, err)
	b.Cleanup(func() {
		s.Abandon()
		must(b, objects.Close())
	})
	s.Retain(math.MaxUint64)
	update(b, s, func(tx *Tx) error { return tx.CreateTable(1, width, keyed) })
	return s
}

func sample(shape []int, n int) *column.Changes {
	rows := column.NewChanges(len(shape))
	for ; rows.Rows < n; rows.Rows++ {
		for i, size := range shape {
			value := column.IntValue(rand.Int64N(1 << (12 * (i%4 + 1))))
			if size > 0 {
				value = column.StringValue(strings.Repeat("x", size/2+rand.IntN(size)))
			}
			rows.Vectors[i].Append(value)
		}
	}
	return rows
}

func reportRows(b *testing.B, each int) {
	b.ReportMetric(float64(b.N*each)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkBulkInsert(b *testing.B) {
	for name, shape := range shapes {
		b.Run(name, func(b *testing.B) {
			s, rows := openOnDisk(b, len(shape), false), sample(shape, commitRows)
			b.ReportAllocs()
			for b.Loop() {
				update(b, s, func(tx *Tx) error { return tx.Adopt(1, nil, rows) })
			}
			reportRows(b, commitRows)
		})
	}
}

func BenchmarkSingleInsert(b *testing.B) {
	for _, writers := range []int{1, 16} {
		b.Run(fmt.Sprint(writers, " writers a core"), func(b *testing.B) {
			s, rows := openOnDisk(b, 7, false), sample(shapes["wide"], 1)
			b.SetParallelism(writers)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := s.Update(b.Context(), nil, func(tx *Tx) error { return tx.Insert(1, nil, rows) }); err != nil {
						b.Error(err)
					}
				}
			})
			reportRows(b, 1)
		})
	}
}

func BenchmarkKeyedUpsert(b *testing.B) {
	s, rows := openOnDisk(b, 7, true), sample(shapes["wide"], commitRows)
	for b.Loop() {
		keys, first := new(column.Vector), rand.Int64N(20*commitRows)
		for i := range int64(commitRows) {
			keys.Append(column.StringValue(string(column.AppendKey(nil, column.IntValue(first+i)))))
		}
		update(b, s, func(tx *Tx) error {
			_, err := tx.Delete(1, keys)
			return errors.Join(err, tx.Adopt(1, keys, rows))
		})
	}
	reportRows(b, commitRows)
}

func BenchmarkScan(b *testing.B) {
	const commits = 20
	s, rows := openOnDisk(b, 7, false), sample(shapes["wide"], commitRows)
	for range commits {
		update(b, s, func(tx *Tx) error { return tx.Adopt(1, nil, rows) })
	}
	snapshot := s.Snapshot(nil)
	defer snapshot.Release()
	for _, width := range []int{1, 7} {
		b.Run(fmt.Sprint(width, " columns"), func(b *testing.B) {
			for b.Loop() {
				must(b, snapshot.Scan(b.Context(), 1, allColumns(width), func(*column.Changes) error { return nil }))
			}
			reportRows(b, commits*commitRows)
		})
	}
}
