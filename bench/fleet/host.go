package fleet

import (
	"fmt"
	"math"
	"math/rand/v2"
)

const (
	seconds = Interval / 1000
	page    = 4096
	// One host in rebootEvery restarts once, which resets its counters.
	rebootEvery = 25
	// jitterShare of the scrapes start late. Prometheus rounds the others to their schedule.
	jitterShare = 0.1
)

// host is one machine. Its series rise and fall with its activity, as a real one's do.
type host struct {
	name, instance string
	random         *rand.Rand
	series         []*series
	// offset is the place of its scrapes in the interval, in milliseconds.
	offset int64
	// rebootAt is the number of the first scrape after its restart, or -1.
	rebootAt int
	// size scales its traffic, and mood is a slow wander around the daily cycle.
	size, mood float64

	// These describe the current scrape. Activity is about 1 on average.
	now            int64
	activity, boot float64
	rebooted       bool
}

// signal gives a series' next value. It is called once in each scrape.
type signal func() float64

type series struct {
	name string
	// labels are encoded for remote write.
	labels []byte
	next   signal
}

func (f Fleet) host(number int) *host {
	random := rand.New(rand.NewPCG(f.Seed, uint64(number)))
	h := &host{
		name: fmt.Sprintf("host-%03d", number), instance: fmt.Sprintf("10.0.%d.%d:9100", number/200, 10+number%200),
		random: random, offset: 1 + random.Int64N(Interval-2*maxJitter), rebootAt: -1,
		boot: float64(f.Times.Start/1000 - 86400 - random.Int64N(90*86400)), now: f.Times.Start,
	}
	h.size = h.noise(0.6)
	if number%rebootEvery == 1 {
		h.rebootAt = 1 + random.IntN(f.scrapes()-1)
	}
	h.exportCPU()
	h.exportKernel()
	h.exportMemory()
	h.exportStorage()
	h.exportNetwork()
	h.exportItself()
	return h
}

// advance moves the host to a scrape, of which the first is at start plus its offset.
func (h *host) advance(start int64, scrape int) {
	h.now = start + int64(scrape)*Interval + h.offset
	if h.random.Float64() < jitterShare {
		h.now += min(maxJitter, 3+int64(3*h.random.ExpFloat64()))
	}
	if h.rebooted = scrape == h.rebootAt; h.rebooted {
		h.boot = float64(h.now/1000 - seconds)
	}
	h.mood = 0.97*h.mood + 0.06*h.random.NormFloat64()
	h.activity = (1 + 0.4*math.Sin(2*math.Pi*float64(scrape)*seconds/86400)) * math.Exp(h.mood) * h.noise(0.1)
}

// add exports a series. Labels are names and values in turn.
func (h *host) add(name string, next signal, labels ...string) {
	labels = append([]string{"__name__", name, "host", h.name, "instance", h.instance, "job", "node"}, labels...)
	h.series = append(h.series, &series{name, encodeLabels(labels), next})
}

// noise returns a log-normal factor whose median is 1.
func (h *host) noise(sigma float64) float64 { return math.Exp(sigma * h.random.NormFloat64()) }

func constant(value float64) signal { return func() float64 { return value } }

// total counts whole units, starting from what the host's uptime would give at this rate a second.
func (h *host) total(rate float64, rise signal) signal {
	sum := rate * (float64(h.now)/1000 - h.boot)
	return func() float64 {
		if h.rebooted {
			sum = 0
		}
		sum += rise()
		return math.Floor(sum)
	}
}

// counter follows the host's activity, at about this rate a second on a typical host.
func (h *host) counter(rate, sigma float64) signal {
	rate *= h.size * h.noise(0.4)
	return h.total(rate, func() float64 { return rate * seconds * h.activity * h.noise(sigma) })
}

// rare counts events that come in this share of the scrapes.
func (h *host) rare(share float64) signal {
	return h.total(2*share/seconds, func() float64 {
		if h.random.Float64() < share {
			return float64(1 + h.random.IntN(3))
		}
		return 0
	})
}

// gauge is whole numbers that drift around a level, and change in this share of the scrapes.
// Drift and sigma are relative to the level: the first lasts for hours, the second for a scrape.
func (h *host) gauge(level, drift, sigma, share float64) signal {
	level *= h.noise(0.3)
	wander, value := 0.0, math.Round(level)
	return func() float64 {
		if h.random.Float64() < share {
			wander = 0.998*wander + drift*h.random.NormFloat64()
			value = math.Round(level * math.Exp(wander+sigma*h.random.NormFloat64()))
		}
		return value
	}
}

func times(factor float64, s signal) signal { return func() float64 { return s() * factor } }
func over(divisor float64, s signal) signal { return func() float64 { return s() / divisor } }
