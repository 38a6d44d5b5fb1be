package streams

import "strings"

// commitRows is the most rows that one commit holds.
const commitRows = 10_000

// Workload is some tables and a query over them.
type Workload struct {
	ID string
	// Nexmark says that it counts toward their mean.
	Nexmark bool
	tables  []*table
	// events is the size of a full run, and step how many of them make a commit.
	events, step int64
	// inner, if set, is a view of its own named inner_view. In a query, {hop}, {tumble person} and the like stand for windows.
	inner, query string
	// compared lists the columns of the result that the input determines. model gives their rows.
	compared string
	model    func(events int64, result *Digest)
	// upserts says that Flink may send no retractions, so that a row replaces the one with its first column.
	upserts bool
	// progress is a total over the result that equals the rows of the last table so far.
	progress string
}

// Rows counts those of all its tables after some events.
func (w *Workload) Rows(events int64) (rows int64) {
	for _, t := range w.tables {
		rows += t.rows(events)
	}
	return rows
}

var (
	weirWindows = strings.NewReplacer(
		"{hop}", "hop(bid, date_time, INTERVAL '2' SECOND, INTERVAL '10' SECOND)",
		"{tumble ", "tumble(", "}", ", date_time, INTERVAL '10' SECOND)", "{day}", "to_char(date_time, 'YYYY-MM-DD')",
	)
	flinkWindows = strings.NewReplacer(
		"{hop}", "TABLE(HOP(TABLE bid, DESCRIPTOR(date_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND))",
		"{tumble ", "TABLE(TUMBLE(TABLE ", "}", ", DESCRIPTOR(date_time), INTERVAL '10' SECOND))", "{day}", "DATE_FORMAT(date_time, 'yyyy-MM-dd')",
	)
)

const (
	nexmarkEvents = 5_000_000
	// sparseEvents gives the queries that read no bids two million rows.
	sparseEvents = 25_000_000
	sparseStep   = commitRows / (1 + epochAuctions) * epochEvents

	duringAuction = "FROM auction a JOIN bid b ON a.id = b.auction AND b.date_time BETWEEN a.date_time AND a.expires"
	bidsByWindow  = "SELECT auction, count(*) AS num, window_start AS starttime, window_end AS endtime FROM {hop} GROUP BY auction, window_start, window_end"
)

// byPriceBand repeats an aggregate for all bids and for three bands of price.
func byPriceBand(aggregate, name string) string {
	return strings.NewReplacer("@", aggregate, "#", name).Replace("@ AS #0, @ FILTER (WHERE price < 10000) AS #1, " +
		"@ FILTER (WHERE price >= 10000 AND price < 1000000) AS #2, @ FILTER (WHERE price >= 1000000) AS #3")
}

// Workloads are those that both systems run.
var Workloads = []*Workload{
	{
		ID: "words", tables: []*table{wordTable}, events: 10_000_000, step: commitRows,
		inner: "SELECT word, count(*) AS n FROM words GROUP BY word", query: "SELECT sum(n) AS total FROM inner_view",
		compared: "total", model: func(events int64, result *Digest) { result.add(events) }, progress: "total",
	},
	{
		ID: "join", tables: []*table{sellerTable, itemTable}, events: sellers + 5_000_000, step: commitRows,
		query:    "SELECT s.name, count(*) AS n, sum(i.price * s.rating) AS score FROM item i JOIN seller s ON i.uid = s.id GROUP BY s.name",
		compared: "name, n, score", model: modelJoin, progress: "n",
	},
	{
		ID: "q3", Nexmark: true, tables: []*table{personTable, auctionTable}, events: sparseEvents, step: sparseStep,
		query:    "SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca')",
		compared: "name, city, state, id", model: modelQ3,
	},
	{
		ID: "q4", Nexmark: true, tables: []*table{auctionTable, bidTable}, events: nexmarkEvents, step: commitRows,
		query:    "SELECT category, avg(winning) AS mean FROM (SELECT max(b.price) AS winning, a.category " + duringAuction + " GROUP BY a.id, a.category) q GROUP BY category",
		compared: "category, floor(mean)", model: modelQ4,
	},
	{
		ID: "q5", Nexmark: true, tables: []*table{bidTable}, events: nexmarkEvents, step: commitRows,
		query: "SELECT counts.auction, counts.num FROM (" + bidsByWindow + ") counts JOIN (SELECT max(num) AS most, starttime, endtime FROM (" + bidsByWindow +
			") c GROUP BY starttime, endtime) peaks ON counts.starttime = peaks.starttime AND counts.endtime = peaks.endtime AND counts.num >= peaks.most",
		compared: "auction, num", model: modelQ5,
	},
	{
		ID: "q7", Nexmark: true, tables: []*table{bidTable}, events: nexmarkEvents, step: commitRows,
		query: "SELECT b.auction, b.price, b.bidder, b.date_time, b.extra FROM bid b JOIN (SELECT max(price) AS highest, window_end AS endtime FROM {tumble bid} " +
			"GROUP BY window_start, window_end) w ON b.price = w.highest WHERE b.date_time BETWEEN w.endtime - INTERVAL '10' SECOND AND w.endtime",
		compared: "auction, price, bidder, extra", model: modelQ7,
	},
	{
		ID: "q8", Nexmark: true, tables: []*table{personTable, auctionTable}, events: sparseEvents, step: sparseStep,
		query: "SELECT p.id, p.name, p.starttime FROM (SELECT id, name, window_start AS starttime, window_end AS endtime FROM {tumble person} GROUP BY id, name, window_start, window_end) p " +
			"JOIN (SELECT seller, window_start AS starttime, window_end AS endtime FROM {tumble auction} GROUP BY seller, window_start, window_end) a " +
			"ON p.id = a.seller AND p.starttime = a.starttime AND p.endtime = a.endtime",
		compared: "id, name", model: modelQ8,
	},
	{
		ID: "q9", Nexmark: true, tables: []*table{auctionTable, bidTable}, events: nexmarkEvents, step: commitRows,
		query: "SELECT id, item_name, description, initial_bid, reserve, date_time, expires, seller, category, extra, auction, bidder, price, bid_time, bid_extra FROM (" +
			"SELECT a.*, b.auction, b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra, " +
			"row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time) AS place " + duringAuction + ") ranked WHERE place <= 1",
		compared: "id, item_name, price", model: modelQ9, upserts: true,
	},
	{
		ID: "q15", Nexmark: true, tables: []*table{bidTable}, events: nexmarkEvents, step: commitRows,
		query: "SELECT {day} AS bid_day, " + byPriceBand("count(*)", "bids") + ", " + byPriceBand("count(DISTINCT bidder)", "bidders") + ", " +
			byPriceBand("count(DISTINCT auction)", "auctions") + " FROM bid GROUP BY {day}",
		compared: "*", model: modelQ15,
	},
	{
		ID: "q18", Nexmark: true, tables: []*table{bidTable}, events: nexmarkEvents, step: commitRows,
		query: "SELECT auction, bidder, price, channel, url, date_time, extra FROM (" +
			"SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY date_time DESC) AS place FROM bid) ranked WHERE place <= 1",
		compared: "auction, bidder, date_time", model: modelQ18,
	},
}

// largeJoin keeps every row of both tables whole, and reads them back at random. Its events are set by the memory.
var largeJoin = &Workload{
	ID: "large", tables: []*table{requestTable, replyTable}, step: commitRows,
	query:    "SELECT q.id % 100 AS bucket, count(*) AS n FROM request q JOIN reply p ON p.request = q.id AND p.body > q.body GROUP BY 1",
	compared: "bucket, n", model: modelLargeJoin,
}
