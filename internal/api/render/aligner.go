package render

import (
	"bufio"
	"fmt"
	"iter"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	// maxCellRunes keeps one long value from stretching every line.
	maxCellRunes = 160
	gutter       = "  "
)

// aligner aligns cells. It has each formatted twice, to measure and to print, rather than hold them all.
type aligner struct {
	out *bufio.Writer
	// hidden counts the first columns, which are left out.
	hidden int
	widths []int
	// numeric marks the columns that hold only numbers, which align to the right.
	numeric []bool
	clipped bool
}

// print takes lines that yield the cells of a row, or the length of a run of empty buckets.
func (g *aligner) print(header []string, lines iter.Seq2[[]string, int]) error {
	g.widths = make([]int, len(header))
	for i, name := range header {
		header[i] = g.cell(name)
	}
	measure := func(cells []string) {
		for i, cell := range cells {
			g.widths[i] = max(g.widths[i], uniseg.StringWidth(cell))
		}
	}
	measure(header)
	for cells := range lines {
		measure(cells)
	}

	rule := make([]string, len(header))
	for i, width := range g.widths {
		rule[i] = strings.Repeat("─", width)
	}
	fmt.Fprint(g.out, g.align(header)+g.align(rule))
	for cells, skipped := range lines {
		line := g.align(cells)
		if skipped > 0 {
			line = "⋮ " + Count(skipped, "empty bucket") + "\n"
		}
		if _, err := g.out.WriteString(line); err != nil {
			return err
		}
	}
	return nil
}

func (g *aligner) align(cells []string) string {
	var line strings.Builder
	for i, cell := range cells {
		if i < g.hidden {
			continue
		}
		padding := strings.Repeat(" ", g.widths[i]-uniseg.StringWidth(cell))
		if g.numeric[i] {
			line.WriteString(padding + cell + gutter)
		} else {
			line.WriteString(cell + padding + gutter)
		}
	}
	return strings.TrimRight(line.String(), " ") + "\n"
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`)

// cell makes text fit on one line of bounded length.
func (g *aligner) cell(text string) string {
	runes := 0
	for offset := range text {
		if runes++; runes > maxCellRunes {
			text, g.clipped = text[:offset]+"…", true
			break
		}
	}
	return strings.Map(Printable, lineBreaks.Replace(text))
}

func (g *aligner) noteClipping() {
	if g.clipped {
		fmt.Fprint(g.out, "note: long values are cut at …; the json and csv formats show them whole\n")
	}
}
