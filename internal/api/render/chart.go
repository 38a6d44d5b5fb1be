package render

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
)

const (
	chartWidth = 60
	// loneHeight is the height of the chart of a single series. Several get one line each.
	loneHeight = 6
	// maxBarWidth is how far a bucket stretches when there are few.
	maxBarWidth    = 4
	maxChartSeries = 12
	maxCharts      = 3
)

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// plot is one column of one series, as a bar for each character across. A bar without data is NaN.
type plot struct {
	bars      []float64
	low, high float64
}

// axis maps bucket times to bars.
type axis struct {
	first, last, step int64 // in milliseconds
	buckets, width    int
}

// printCharts draws the first few numeric columns of a time series, oldest on the left.
func (t *table) printCharts() {
	shown := t.Series[:min(len(t.Series), maxChartSeries)]
	for i, charts := 1, 0; t.Step >= time.Millisecond && i < len(t.Columns) && charts < maxCharts; i++ {
		if !t.numeric[len(t.GroupBy)+i] {
			continue
		}
		if x, ok := t.newAxis(t.Vectors[i], shown); ok {
			t.printChart(x, i, shown)
			charts++
		}
	}
}

// newAxis spans the buckets that have a value, if there are at least two.
func (t *table) newAxis(values *column.Vector, shown []dql.Series) (axis, bool) {
	x := axis{first: math.MaxInt64, last: math.MinInt64, step: t.Step.Milliseconds()}
	for _, series := range shown {
		for row := series.Start; row < series.End; row++ {
			if millis := t.Vectors[0].Ints()[row]; plottable(values.At(row)) {
				x.first, x.last = min(x.first, millis), max(x.last, millis)
			}
		}
	}
	if x.last <= x.first {
		return x, false
	}
	x.buckets = x.bucket(x.last) + 1
	if x.width = chartWidth; x.buckets < chartWidth {
		x.width = x.buckets * min(chartWidth/x.buckets, maxBarWidth)
	}
	return x, true
}

func plottable(v column.Value) bool {
	return !v.IsNull() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
}

// bucket rounds, because a day in which the clocks change is not a whole step long.
func (x axis) bucket(millis int64) int { return int((millis - x.first + x.step/2) / x.step) }

func (t *table) printChart(x axis, index int, shown []dql.Series) {
	fmt.Fprintf(t.out, "\n%s, %s to %s", t.cell(t.Columns[index]), t.formatTime(x.first), t.formatTime(x.last))
	if x.buckets > x.width {
		fmt.Fprint(t.out, ", highest bucket in each bar")
	}
	fmt.Fprintln(t.out)
	if len(t.GroupBy) == 0 {
		t.printTall(newPlot(x, t.Vectors[0], t.Vectors[index], shown[0]))
		return
	}
	labels, labelWidth := make([]string, len(shown)), 0
	for i, series := range shown {
		labels[i] = t.cell(strings.Join(series.Tags, " "))
		labelWidth = max(labelWidth, uniseg.StringWidth(labels[i]))
	}
	for i, series := range shown {
		p := newPlot(x, t.Vectors[0], t.Vectors[index], series)
		fmt.Fprintf(t.out, "%s%*s │%s│", labels[i], labelWidth-uniseg.StringWidth(labels[i]), "", p.line(0, 1))
		if p.low < p.high {
			fmt.Fprintf(t.out, " %s to %s", brief(p.low), brief(p.high))
		} else if p.low == p.high {
			fmt.Fprintf(t.out, " %s", brief(p.low))
		}
		fmt.Fprintln(t.out)
	}
	if more := len(t.Series) - len(shown); more > 0 {
		fmt.Fprintf(t.out, "and %d more, not drawn\n", more)
	}
}

func (t *table) printTall(p plot) {
	var labels [loneHeight]string
	labels[0], labels[loneHeight-1] = brief(min(p.low, 0)), brief(p.high)
	labelWidth := max(len(labels[0]), len(labels[loneHeight-1]))
	for level := loneHeight - 1; level >= 0; level-- {
		fmt.Fprintf(t.out, "%*s │%s\n", labelWidth, labels[level], strings.TrimRight(p.line(level, loneHeight), " "))
	}
}

// newPlot keeps the highest value where buckets share a bar, so that no spike is lost.
func newPlot(x axis, times, values *column.Vector, series dql.Series) plot {
	p := plot{bars: make([]float64, x.width), low: math.Inf(1), high: math.Inf(-1)}
	for i := range p.bars {
		p.bars[i] = math.NaN()
	}
	for row := series.Start; row < series.End; row++ {
		v := values.At(row)
		if !plottable(v) {
			continue
		}
		p.low, p.high = min(p.low, v.Float()), max(p.high, v.Float())
		start := x.bucket(times.Ints()[row]) * x.width / x.buckets
		for i := start; i < start+max(1, x.width/x.buckets); i++ {
			if math.IsNaN(p.bars[i]) || v.Float() > p.bars[i] {
				p.bars[i] = v.Float()
			}
		}
	}
	return p
}

// line draws one level of a plot that is height lines tall. Bars rise from zero, or from a negative low.
func (p plot) line(level, height int) string {
	base := min(p.low, 0)
	line := make([]rune, len(p.bars))
	for i, value := range p.bars {
		filled := 0
		if !math.IsNaN(value) {
			// Halving keeps the difference of two large floats finite.
			if filled = 1; p.high/2 > base/2 {
				filled += int(math.Round((value/2 - base/2) / (p.high/2 - base/2) * float64(8*height-1)))
			}
		}
		line[i] = eighths[min(max(filled-8*level, 0), 8)]
	}
	return string(line)
}

func brief(f float64) string {
	if size := math.Abs(f); size >= 1000 && size < 1e15 {
		return strconv.FormatFloat(f, 'f', 0, 64)
	}
	return strconv.FormatFloat(f, 'g', 4, 64)
}
