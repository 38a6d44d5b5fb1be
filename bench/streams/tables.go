package streams

import "encoding/binary"

// table is an input. Its columns are declared in words that both systems read.
type table struct {
	name, columns string
	// rows returns how many it has after some of a workload's events.
	rows   func(events int64) int64
	append func(c copyRow, n int64) copyRow
}

// copyRow is a row in PostgreSQL's binary COPY format.
type copyRow []byte

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	// postgresEpochMillis is the start of the year 2000.
	postgresEpochMillis = 946684800000
)

func (c copyRow) of(fields uint16) copyRow { return binary.BigEndian.AppendUint16(c, fields) }

func (c copyRow) int(i int64) copyRow {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(c, 8), uint64(i))
}

func (c copyRow) time(millis int64) copyRow { return c.int((millis - postgresEpochMillis) * 1000) }

func (c copyRow) text(s string) copyRow {
	return append(binary.BigEndian.AppendUint32(c, uint32(len(s))), s...)
}

func everyEvent(events int64) int64 { return events }

// wideBytes is the text of each row of the large join.
const wideBytes = 240

var (
	wordTable = &table{"words", "word VARCHAR(99)", everyEvent, func(c copyRow, n int64) copyRow { return c.of(1).text(wordAt(n)) }}

	sellerTable = &table{
		"seller", "id BIGINT, name VARCHAR(99), rating BIGINT", func(events int64) int64 { return min(events, sellers) },
		func(c copyRow, n int64) copyRow { return c.of(3).int(n).text(sellerNames[n]).int(ratingAt(n)) },
	}
	itemTable = &table{
		"item", "id BIGINT, uid BIGINT, price BIGINT", func(events int64) int64 { return max(events-sellers, 0) },
		func(c copyRow, n int64) copyRow {
			i := itemAt(n)
			return c.of(3).int(i.id).int(i.seller).int(i.price)
		},
	}

	personTable = &table{
		"person", "id BIGINT, name VARCHAR(99), email VARCHAR(99), card VARCHAR(99), city VARCHAR(99), state VARCHAR(99), date_time TIMESTAMP(3), extra VARCHAR(999)",
		func(events int64) int64 { return events / epochEvents },
		func(c copyRow, n int64) copyRow {
			p := personAt(n)
			return c.of(8).int(p.id).text(p.name).text(p.email).text(p.card).text(p.city).text(p.state).time(p.millis).text(p.extra)
		},
	}
	auctionTable = &table{
		"auction", "id BIGINT, item_name VARCHAR(99), description VARCHAR(99), initial_bid BIGINT, reserve BIGINT, date_time TIMESTAMP(3), " +
			"expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra VARCHAR(999)",
		func(events int64) int64 { return events / epochEvents * epochAuctions },
		func(c copyRow, n int64) copyRow {
			a := auctionAt(n)
			return c.of(10).int(a.id).text(a.name).text(a.description).int(a.initial).int(a.reserve).time(a.millis).time(a.expires).int(a.seller).int(a.category).text(a.extra)
		},
	}
	bidTable = &table{
		"bid", "auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR(99), url VARCHAR(99), date_time TIMESTAMP(3), extra VARCHAR(999)",
		func(events int64) int64 { return events / epochEvents * epochBids },
		func(c copyRow, n int64) copyRow {
			b := bidAt(n)
			return c.of(7).int(b.auction).int(b.bidder).int(b.price).text(b.channel).text(b.url).time(b.millis).text(b.extra)
		},
	}

	// In the large join each reply answers a request drawn from all before it.
	requestTable = &table{
		"request", "id BIGINT, body VARCHAR(999)", func(events int64) int64 { return events / 2 },
		func(c copyRow, n int64) copyRow { return c.of(2).int(n).text(text(n, 0, wideBytes)) },
	}
	replyTable = &table{
		"reply", "request BIGINT, body VARCHAR(999)", func(events int64) int64 { return events / 2 },
		func(c copyRow, n int64) copyRow { return c.of(2).int(answeredBy(n)).text(text(n, 1, wideBytes)) },
	}
)

func answeredBy(reply int64) int64 { return draw(reply, 2) % (reply + 1) }
