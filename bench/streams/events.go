// Package streams measures materialized views beside Flink: a word count, a join, and queries of the Nexmark benchmark.
//
// Invariants:
//   - A row is a function of its table and number alone. Peer.java has the same functions, so both systems
//     get the same rows, and each makes them while its clock runs.
//   - Each system's final result is compared with that of a plain model in Go.
package streams

import "strconv"

// The numbers of Nexmark's model: of every 50 events one is a person, three are auctions and the rest are bids.
const (
	epochEvents   = 50
	epochAuctions = 3
	epochBids     = 46
	firstID       = 1000
	// eventsPerMilli sets the pace of event time, 10,000 a second.
	eventsPerMilli = 10
	// startMillis is 2026-01-01 23:58 UTC, so that a run crosses midnight.
	startMillis = 1767311880000

	distinctWords = 100_000
	sellers       = 100_000
	poolBytes     = 1 << 22
)

// draw is a random number that depends only on a row's number and on what it is for.
func draw(row int64, purpose int64) int64 {
	x := uint64(row*32+purpose+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return int64((x ^ x>>31) >> 1)
}

// pool holds random letters. Cutting text from it costs neither system anything.
var pool = func() string {
	letters := make([]byte, poolBytes+1024)
	for i := range letters {
		letters[i] = byte('a' + draw(int64(i), 31)%26)
	}
	return string(letters)
}()

func text(row, purpose int64, length int) string { return pool[draw(row, purpose)%poolBytes:][:length] }

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

var (
	words       = numbered("word", distinctWords)
	sellerNames = numbered("seller", sellers)
	cities      = numbered("city", 10)
	channels    = numbered("channel-", 10_000)
	states      = []string{"az", "ca", "id", "or", "wa", "wy"}
	powersOfTen = []int64{1, 10, 100, 1000, 10_000, 100_000}
)

func wordAt(n int64) string { return words[draw(n, 0)%distinctWords] }

type item struct{ id, seller, price int64 }

func itemAt(n int64) item { return item{n, draw(n, 1) % sellers, 1 + draw(n, 2)%10_000} }

func ratingAt(n int64) int64 { return 1 + draw(n, 3)%5 }

func millisOf(event int64) int64 { return startMillis + event/eventsPerMilli }

func priceAt(n, purpose int64) int64 {
	return (1000 + draw(n, purpose)%9000) * powersOfTen[draw(n, purpose+1)%6] / 10
}

// recent picks, mostly, the hot one among the ids up to last, and otherwise any of the newest.
func recent(n, purpose, last, hotIn, among int64) int64 {
	if draw(n, purpose)%hotIn > 0 {
		return firstID + last/100*100
	}
	return firstID + last - draw(n, purpose+1)%min(last+1, among)
}

type person struct {
	id, millis                            int64
	name, email, card, city, state, extra string
}

func personAt(n int64) person {
	return person{
		firstID + n, millisOf(n * epochEvents),
		text(n, 4, 12), text(n, 5, 17), text(n, 6, 19), cities[draw(n, 7)%10], states[draw(n, 8)%6], text(n, 9, 128),
	}
}

type auction struct {
	id, initial, reserve, millis, expires, seller, category int64
	name, description, extra                                string
}

func auctionAt(n int64) auction {
	epoch := n / epochAuctions
	millis, initial := millisOf(epoch*epochEvents+1+n%epochAuctions), priceAt(n, 10)
	return auction{
		firstID + n, initial, initial + priceAt(n, 12), millis, millis + 1 + draw(n, 14)%333, recent(n, 15, epoch, 4, 1000), 10 + draw(n, 17)%5,
		text(n, 18, 12), text(n, 19, 52), text(n, 20, 380),
	}
}

type bid struct {
	auction, bidder, price, millis int64
	channel, url, extra            string
}

func bidAt(n int64) bid {
	epoch := n / epochBids
	channel := draw(n, 27) % 10_000
	if draw(n, 28)%2 == 0 {
		channel %= 4
	}
	return bid{
		recent(n, 21, epoch*epochAuctions+epochAuctions-1, 2, 100), recent(n, 23, epoch, 4, 1000), priceAt(n, 25),
		millisOf(epoch*epochEvents + 1 + epochAuctions + n%epochBids), channels[channel], text(n, 29, 56), text(n, 30, 68),
	}
}
