package kv

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/weirdb/weir/internal/storage/objstore"
)

const runKeys = 500_000

func writeRun(b *testing.B, db *DB, offset uint64) {
	w, key, value := db.NewSortedWriter(), make([]byte, 8), make([]byte, 40)
	for i := range uint64(runKeys) {
		binary.BigEndian.PutUint64(key, i<<10+offset)
		w.Set(key, value)
	}
	must(b, w.Commit())
}

func BenchmarkOpenEmpty(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		db, _, err := Open(b.Context(), objstore.NewMemory(), Options{})
		must(b, err)
		must(b, db.Close())
	}
}

func BenchmarkSortedRun(b *testing.B) {
	db, _ := open(b, objstore.NewMemory(), b.TempDir())
	for offset := uint64(0); b.Loop(); offset++ {
		writeRun(b, db, offset)
	}
	b.ReportMetric(float64(b.N)*runKeys/b.Elapsed().Seconds(), "keys/s")
}

func BenchmarkGet(b *testing.B) {
	db, _ := open(b, objstore.NewMemory(), b.TempDir())
	writeRun(b, db, 0)
	writeRun(b, db, 1)
	for name, offset := range map[string]uint64{"hit": 0, "miss": 2} {
		b.Run(name, func(b *testing.B) {
			key, value := make([]byte, 8), make([]byte, 0, 64)
			for b.Loop() {
				binary.BigEndian.PutUint64(key, rand.Uint64N(runKeys)<<10+offset)
				if _, found, err := db.Get(value, key); err != nil || found != (offset == 0) {
					b.Fatal(found, err)
				}
			}
		})
	}
}
