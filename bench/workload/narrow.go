package workload

import (
	"math"
	"math/rand/v2"
	"strconv"
)

// NarrowSource holds rows of a time, a status, a service and a duration, evenly spread over Day.
const NarrowSource = "narrow"

var narrowServices = []string{"gateway", "search", "catalog", "cart", "checkout", "payment", "account", "shipping", "review", "mail"}

// NarrowQueries returns the queries that are asked with and without sampling.
func NarrowQueries() []Query {
	return []Query{
		{ID: "S1", Title: "successes by hour", Kind: Total, Stepped: true, DQL: `L::narrow:(count(*)) { status = 200 } [::1h]`},
		{ID: "S2", Title: "server errors by hour", Kind: Total, Stepped: true, DQL: `L::narrow:(count(*)) { status >= 500 } [::1h]`},
		{ID: "S3", Title: "count by service", Kind: Total, By: "service", DQL: `L::narrow:(count(*)) BY service`},
		{ID: "S4", Title: "average by hour", Kind: Average, Stepped: true, DQL: `L::narrow:(avg(duration_ms)) [::1h]`},
	}
}

// AppendNarrow appends as CSV, with a header, the rows from start up to end of so many in all.
// Server errors swing between 1% and 3% every 47 minutes, and a service has 2.5% to 25% of the rows.
func AppendNarrow(dst []byte, start, end, total int64) []byte {
	const swingMillis = 47 * 60_000
	millisOf := func(row int64) int64 { return int64(float64(row) / float64(total) * float64(Day.End-Day.Start)) }
	errorShare := uint16(math.MaxUint16 * (0.02 + 0.01*math.Sin(2*math.Pi*float64(millisOf(start))/swingMillis)))
	random := rand.NewPCG(1, uint64(start))
	dst = append(dst, "time,status,service,duration_ms\n"...)
	for row := start; row < end; row++ {
		bits, status := random.Uint64(), ",200,"
		switch lot := uint16(bits); {
		case lot < errorShare:
			status = ",500,"
		case lot > math.MaxUint16/20*19:
			status = ",404,"
		case lot > math.MaxUint16/20*17:
			status = ",304,"
		}
		service := 0
		for lots := bits >> 16; service < len(narrowServices)-1 && lots&3 != 0; lots >>= 2 {
			service++
		}
		dst = append(append(strconv.AppendInt(dst, Day.Start+millisOf(row), 10), status...), narrowServices[service]...)
		dst = append(strconv.AppendUint(append(dst, ','), 1+(bits>>40&0xff)*(bits>>48&0xff)>>6, 10), '\n')
	}
	return dst
}
