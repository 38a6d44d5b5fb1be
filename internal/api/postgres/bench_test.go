package postgres

import (
	"bytes"
	"io"
	"testing"
)

const (
	benchRows = 200_000
	benchFill = `CREATE TABLE bid (auction bigint, bidder bigint, price int, channel text, at timestamp);
		INSERT INTO bid SELECT i, i % 1000, i * 7, 'channel-' || i % 100, timestamp '2025-03-01' + i * interval '1 ms' FROM generate_series(1, 200000) i`
)

func reportRows(b *testing.B) { b.ReportMetric(float64(b.N)*benchRows/b.Elapsed().Seconds(), "rows/s") }

// BenchmarkCopyFrom runs from the client's bytes to the commit.
func BenchmarkCopyFrom(b *testing.B) {
	for _, format := range []string{"binary", "text", "csv"} {
		b.Run(format, func(b *testing.B) {
			conn := start(b, Options{}).connect(benchFill).PgConn()
			var data bytes.Buffer
			_, err := conn.CopyTo(b.Context(), &data, "COPY bid TO STDOUT (FORMAT "+format+")")
			must(b, err)
			b.ReportAllocs()
			for b.Loop() {
				_, err := conn.CopyFrom(b.Context(), bytes.NewReader(data.Bytes()), "COPY bid FROM STDIN (FORMAT "+format+")")
				must(b, err)
			}
			reportRows(b)
		})
	}
}

func BenchmarkCopyTo(b *testing.B) {
	conn := start(b, Options{}).connect(benchFill).PgConn()
	b.ReportAllocs()
	for b.Loop() {
		_, err := conn.CopyTo(b.Context(), io.Discard, "COPY bid TO STDOUT")
		must(b, err)
	}
	reportRows(b)
}

func BenchmarkDataRows(b *testing.B) {
	conn := start(b, Options{}).connect(benchFill).PgConn()
	b.ReportAllocs()
	for b.Loop() {
		_, err := conn.ExecParams(b.Context(), "TABLE bid", nil, nil, nil, []int16{1}).Close()
		must(b, err)
	}
	reportRows(b)
}

func BenchmarkPreparedPointQuery(b *testing.B) {
	conn := start(b, Options{}).connect("CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t SELECT i, 'name' || i FROM generate_series(0, 9999) i")
	b.ReportAllocs()
	for id := 0; b.Loop(); id++ {
		var name string
		must(b, conn.QueryRow(b.Context(), "SELECT name FROM t WHERE id = $1", id%10000).Scan(&name))
	}
}
