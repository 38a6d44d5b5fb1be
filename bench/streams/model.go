package streams

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// Digest stands for a result, whatever the order of its rows.
type Digest struct{ Rows, Sum int64 }

// addLine takes a row whose values are joined by tabs.
func (d *Digest) addLine(line []byte) {
	d.Rows, d.Sum = d.Rows+1, d.Sum+int64(crc32.ChecksumIEEE(line))
}

func (d *Digest) add(values ...any) {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = fmt.Sprint(v)
	}
	d.addLine([]byte(strings.Join(texts, "\t")))
}

func (w *Workload) check(system string, events int64, got Digest) error {
	var want Digest
	if w.model(events, &want); got != want || want.Rows == 0 {
		return fmt.Errorf("%s gives a wrong result for %s: %+v, where the model has %+v", system, w.ID, got, want)
	}
	return nil
}

func modelJoin(events int64, result *Digest) {
	var totals [sellers]struct{ n, score int64 }
	for n := range itemTable.rows(events) {
		i := itemAt(n)
		totals[i.seller].n++
		totals[i.seller].score += i.price * ratingAt(i.seller)
	}
	for seller, total := range totals {
		if total.n > 0 {
			result.add(sellerNames[seller], total.n, total.score)
		}
	}
}

func modelLargeJoin(events int64, result *Digest) {
	counts := map[int64]int64{}
	for n := range replyTable.rows(events) {
		if request := answeredBy(n); text(n, 1, wideBytes) > text(request, 0, wideBytes) {
			counts[request%100]++
		}
	}
	for bucket, n := range counts {
		result.add(bucket, n)
	}
}

func modelQ3(events int64, result *Digest) {
	for n := range auctionTable.rows(events) {
		a := auctionAt(n)
		if p := personAt(a.seller - firstID); a.category == 10 && (p.state == "or" || p.state == "id" || p.state == "ca") {
			result.add(p.name, p.city, p.state, a.id)
		}
	}
}

// winningPrices returns the highest bid made during each auction that has one.
func winningPrices(events int64) map[int64]int64 {
	prices := map[int64]int64{}
	for n := range bidTable.rows(events) {
		b := bidAt(n)
		if a := auctionAt(b.auction - firstID); b.millis >= a.millis && b.millis <= a.expires {
			prices[a.id] = max(prices[a.id], b.price)
		}
	}
	return prices
}

func modelQ4(events int64, result *Digest) {
	sums, counts := map[int64]int64{}, map[int64]int64{}
	for id, price := range winningPrices(events) {
		category := auctionAt(id - firstID).category
		sums[category], counts[category] = sums[category]+price, counts[category]+1
	}
	for category, sum := range sums {
		result.add(category, sum/counts[category])
	}
}

const windowMillis, slideMillis = 10_000, 2000

func modelQ5(events int64, result *Digest) {
	type place struct{ window, auction int64 }
	counts, most := map[place]int64{}, map[int64]int64{}
	for n := range bidTable.rows(events) {
		b := bidAt(n)
		for window := b.millis / slideMillis; window*slideMillis+windowMillis > b.millis; window-- {
			counts[place{window, b.auction}]++
		}
	}
	for at, count := range counts {
		most[at.window] = max(most[at.window], count)
	}
	for at, count := range counts {
		if count == most[at.window] {
			result.add(at.auction, count)
		}
	}
}

func modelQ7(events int64, result *Digest) {
	highest := map[int64]int64{}
	for n := range bidTable.rows(events) {
		b := bidAt(n)
		highest[b.millis/windowMillis] = max(highest[b.millis/windowMillis], b.price)
	}
	for n := range bidTable.rows(events) {
		b := bidAt(n)
		// BETWEEN includes the end of a window, which is the start of the next.
		for window := (b.millis - 1) / windowMillis; window <= b.millis/windowMillis; window++ {
			if b.price == highest[window] {
				result.add(b.auction, b.price, b.bidder, b.extra)
			}
		}
	}
}

func modelQ8(events int64, result *Digest) {
	seen := map[int64]bool{}
	for n := range auctionTable.rows(events) {
		a := auctionAt(n)
		if p := personAt(a.seller - firstID); !seen[p.id] && p.millis/windowMillis == a.millis/windowMillis {
			seen[p.id] = true
			result.add(p.id, p.name)
		}
	}
}

func modelQ9(events int64, result *Digest) {
	for id, price := range winningPrices(events) {
		result.add(id, auctionAt(id-firstID).name, price)
	}
}

func modelQ15(events int64, result *Digest) {
	type sighting struct{ day, column, id int64 }
	const dayMillis = 86_400_000
	counts, seen := map[int64]*[12]int64{}, map[sighting]bool{}
	for n := range bidTable.rows(events) {
		b, band := bidAt(n), int64(2)
		if b.price < 10_000 {
			band = 1
		} else if b.price >= 1_000_000 {
			band = 3
		}
		day := b.millis / dayMillis
		if counts[day] == nil {
			counts[day] = new([12]int64)
		}
		for _, band := range [...]int64{0, band} {
			counts[day][band]++
			for _, s := range [...]sighting{{day, 4 + band, b.bidder}, {day, 8 + band, b.auction}} {
				if !seen[s] {
					seen[s] = true
					counts[day][s.column]++
				}
			}
		}
	}
	for day, columns := range counts {
		row := []any{time.UnixMilli(day * dayMillis).UTC().Format(time.DateOnly)}
		for _, count := range columns {
			row = append(row, count)
		}
		result.add(row...)
	}
}

func modelQ18(events int64, result *Digest) {
	latest := map[[2]int64]int64{}
	for n := range bidTable.rows(events) {
		b := bidAt(n)
		latest[[2]int64{b.auction, b.bidder}] = b.millis
	}
	for pair, millis := range latest {
		result.add(pair[0], pair[1], time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.999"))
	}
}
