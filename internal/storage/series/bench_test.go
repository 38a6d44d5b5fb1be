package series

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

const (
	fleetStart    = 1_700_006_400e9 // a midnight
	scrapeEvery   = 30e9
	scrapesAnHour = 120
)

// metric is a kind of series. next takes a level of activity from 0 to 1 and the last value.
type metric struct {
	name           string
	names, perHost int
	next           func(r *rand.Rand, level, last float64) float64
}

// hostMetrics are 200 series under 36 names, with values like those of node_exporter.
var hostMetrics = []metric{
	{"cpu_seconds_total", 1, 20, func(r *rand.Rand, level, last float64) float64 {
		return math.Round(100*last+3000*level*level*(0.8+0.4*r.Float64())) / 100
	}},
	{"network_bytes_total", 4, 6, func(r *rand.Rand, level, last float64) float64 {
		return last + math.Round(math.Pow(1e7, level)*r.ExpFloat64())
	}},
	{"disk_time_seconds_total", 4, 6, func(r *rand.Rand, level, last float64) float64 {
		return math.Round(1000*last+2000*level*r.ExpFloat64()) / 1000
	}},
	{"errors_total", 8, 6, func(r *rand.Rand, _, last float64) float64 { return last + float64(r.IntN(200)/199) }},
	{"size_bytes", 6, 10, func(_ *rand.Rand, level, _ float64) float64 { return 4096 * math.Round(1e8*level) }},
	{"memory_bytes", 10, 2, func(r *rand.Rand, level, last float64) float64 {
		return max(last, 1<<30) + 4096*math.Round(2000*level*r.NormFloat64())
	}},
	{"load", 2, 1, func(r *rand.Rand, level, last float64) float64 {
		return math.Round(80*last+200*level*r.Float64()) / 100
	}},
	{"scrape_duration_seconds", 1, 2, func(r *rand.Rand, _, _ float64) float64 { return float64(2e7+r.IntN(1e7)) / 1e9 }},
}

// fleet makes the batches of remote writes, each of one scrape of ten hosts.
type fleet struct {
	*batcher
	random         *rand.Rand
	hosts, scrapes int
	levels, values []float64
}

func newFleet(hosts int) *fleet {
	f := &fleet{batcher: newBatcher(), random: rand.New(rand.NewPCG(1, 2)), hosts: hosts, values: make([]float64, 200*hosts)}
	for i := range f.values {
		f.levels, f.values[i] = append(f.levels, f.random.Float64()), float64(f.random.IntN(1e6))
	}
	return f
}

func (f *fleet) scrape(times int) []*column.Batch {
	for range times {
		series := 0
		for first := 0; first < f.hosts; first += 10 {
			var at []int64
			for host := first; host < min(f.hosts, first+10); host++ {
				at = append(at, fleetStart+int64(f.scrapes)*scrapeEvery+(int64(host)*293+f.random.Int64N(20))*1e6)
			}
			series = f.write(first, at, series)
		}
		f.scrapes++
	}
	return f.take()
}

func (f *fleet) write(firstHost int, times []int64, series int) int {
	for _, m := range hostMetrics {
		for n := range m.names {
			f.from(fmt.Sprint(m.name, n))
			for i, time := range times {
				host := fmt.Sprint("host-", firstHost+i)
				for device := range m.perHost {
					f.values[series] = m.next(f.random, f.levels[series], f.values[series])
					f.tag("device", "abcdefghijklmnopqrst"[device:device+1])
					f.tag("host", host)
					f.tag("job", "node")
					f.set("value", column.FloatValue(f.values[series]))
					f.end(time)
					series++
				}
			}
		}
	}
	return series
}

func reportPerSample(b *testing.B, rows int, size int64) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/sample")
	if size > 0 {
		b.ReportMetric(float64(size)/float64(rows), "B/sample")
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, scrapes := range []int{10, scrapesAnHour} {
		batches := newFleet(100).scrape(scrapes)
		for format, encode := range map[string]func([]*column.Batch) ([]byte, segment.Info, error){"series": Encode, "parquet": segment.Encode} {
			b.Run(fmt.Sprint(format, "/", scrapes, " scrapes"), func(b *testing.B) {
				var info segment.Info
				for b.Loop() {
					var err error
					_, info, err = encode(batches)
					check(b, err)
				}
				reportPerSample(b, info.Rows, info.Size)
			})
		}
	}
}

// BenchmarkFourHours merges and scans 9.6 million samples of 20,000 series.
func BenchmarkFourHours(b *testing.B) {
	f := newFleet(100)
	var inputs []Input
	for range 4 {
		inputs = append(inputs, Input{File: encode(b, f.scrape(scrapesAnHour))})
	}
	data, info, err := Merge(b.Context(), inputs)
	file := inMemory(b, data, info, err)
	b.Run("merge", func(b *testing.B) {
		for b.Loop() {
			_, _, err := Merge(b.Context(), inputs)
			check(b, err)
		}
		reportPerSample(b, info.Rows, info.Size)
	})
	var buffer column.Vector
	scan := func(b *testing.B, s *Segment, sel column.Selection, names ...string) (rows int) {
		blocks, err := s.Blocks(b.Context(), nil, sel)
		check(b, err)
		for block := range slices.Values(blocks) {
			for _, name := range names {
				_, err := column.Borrow(b.Context(), block, name, &buffer)
				check(b, err)
			}
			rows += block.Len()
		}
		return rows
	}
	for _, name := range []string{"value", column.TimeName} {
		b.Run("cold scan of "+name, func(b *testing.B) {
			for b.Loop() {
				scan(b, Open(file, segment.NewCache(1<<30)), everything, name)
			}
			reportPerSample(b, info.Rows, 0)
		})
	}
	edge := column.Selection{
		Source: func(name string) bool { return name == "cpu_seconds_total0" },
		Times:  column.Ranges{{Start: fleetStart + 4500e9, End: fleetStart + 5400e9}},
	}
	for name, cacheFor := range map[string]int{"warm": math.MaxInt, "cold": 1} {
		b.Run(name+" 15 minutes of 2,000 series", func(b *testing.B) {
			var s *Segment
			rows := 0
			for i := 0; b.Loop(); i++ {
				if i%cacheFor == 0 {
					s = Open(file, segment.NewCache(1<<30))
				}
				rows = scan(b, s, edge, column.TimeName, "value", column.SeriesName, "host")
			}
			b.ReportMetric(float64(rows), "rows")
		})
	}
}
