package weir_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/weirdb/weir"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A join with a Go function, first collected once and then kept current.
func Example() {
	ctx := context.Background()
	score := func(price float64, rating int) float64 { return price * float64(rating) }
	db := must(weir.Open("", weir.WithFunctions(weir.ScalarFunc("score", score))))
	defer db.Close()

	must(db.Exec(ctx, `
		CREATE TABLE seller (id int PRIMARY KEY, name text, rating int);
		CREATE TABLE item (id int PRIMARY KEY, uid int, price float8);
		INSERT INTO seller VALUES (1, 'north', 4), (2, 'south', 2)`))
	type item struct {
		ID, UID int
		Price   float64
	}
	check(db.Insert(ctx, "item", []item{{10, 1, 2.5}, {11, 2, 8}}))

	scored := db.Table("item").As("i").
		Join(db.Table("seller").As("s"), "i.uid = s.id").
		Select("i.*, s.name, score(i.price, s.rating)")
	fmt.Println(must(scored.OrderBy("id").Collect(ctx)).Values)

	result := must(scored.Materialize(ctx, "result"))
	must(db.Exec(ctx, "UPDATE seller SET rating = $1 WHERE name = $2", 5, "south"))
	fmt.Println(must(result.OrderBy("id").Collect(ctx)).Values)
	// Output:
	// [[10 1 2.5 north 10] [11 2 8 south 16]]
	// [[10 1 2.5 north 10] [11 2 8 south 40]]
}

// A word count, and a total of it. Each new count retracts the old one, so the total is 5 and never 8.
func ExampleTable_Subscribe() {
	ctx := context.Background()
	db := must(weir.Open("", weir.WithFunctions(weir.TableFunc("words", strings.Fields))))
	defer db.Close()
	must(db.Exec(ctx, "CREATE TABLE lines (line text); INSERT INTO lines VALUES ('Hello World')"))

	counts := db.Table("lines").Expand("words(line) AS word").GroupBy("word").Select("word, count(*) AS n")
	total := must(must(counts.Materialize(ctx, "word_count")).Select("sum(n)").Materialize(ctx, "total"))

	more := []string{"Hello", "Hello Bark"}
	for change, err := range total.Subscribe(ctx) {
		check(err)
		fmt.Printf("%+d %v\n", change.Diff, change.Values)
		if !change.Last {
			continue
		} else if len(more) == 0 {
			break
		}
		must(db.Exec(ctx, "INSERT INTO lines VALUES ($1)", more[0]))
		more = more[1:]
	}
	// Output:
	// +1 [2]
	// -1 [2]
	// +1 [3]
	// -1 [3]
	// +1 [5]
}

func ExampleAggregateFunc() {
	ctx := context.Background()
	type sums struct{ Value, Weight float64 }
	weighted := weir.AggregateFunc("weighted_avg", weir.Aggregate[sums]{
		Add:     func(s sums, value, weight float64) sums { return sums{s.Value + value*weight, s.Weight + weight} },
		Retract: func(s sums, value, weight float64) sums { return sums{s.Value - value*weight, s.Weight - weight} },
		Merge:   func(a, b sums) sums { return sums{a.Value + b.Value, a.Weight + b.Weight} },
		Result:  func(s sums) float64 { return s.Value / s.Weight },
	})
	db := must(weir.Open("", weir.WithFunctions(weighted.Version("1"))))
	defer db.Close()

	rows := must(db.From("generate_series(1, $1) AS n", 4).Select("weighted_avg(n, n)").Collect(ctx))
	fmt.Println(rows.Values)
	// Output: [[3]]
}

func ExampleTable_Window() {
	ctx := context.Background()
	db := must(weir.Open(""))
	defer db.Close()
	must(db.Log(ctx, "shop", strings.NewReader(`
{"time": "2026-03-01T10:00:05Z", "status": 500}
{"time": "2026-03-01T10:00:40Z", "status": 503}
{"time": "2026-03-01T10:01:10Z", "status": 200}
{"time": "2026-03-01T10:02:30Z", "status": 500}`)))

	failures := db.Table("logs").Where("status >= $1", 500).
		Window(weir.Tumble("time", time.Minute)).
		GroupBy("window_start").Select("window_start, count(*) AS n").OrderBy("window_start")

	var minutes []struct {
		WindowStart time.Time
		N           int
	}
	check(must(failures.Collect(ctx)).Scan(&minutes))
	for _, m := range minutes {
		fmt.Println(m.WindowStart.Format("15:04"), m.N)
	}
	// Output:
	// 10:00 2
	// 10:02 1
}
