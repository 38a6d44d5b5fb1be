package fleet

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var now = time.Unix(1798156923, 0)

func TestAHostsSeries(t *testing.T) {
	f := New(2, 24, 1, now)
	h := f.host(1)
	distinct, panel := map[string]bool{}, 0
	for _, s := range h.series {
		if distinct[string(s.labels)] = true; s.name == PanelMetric {
			panel++
		}
	}
	if len(h.series) != SeriesPerHost || len(distinct) != SeriesPerHost || panel != 20 {
		t.Errorf("%d series, %d distinct, %d in the panel", len(h.series), len(distinct), panel)
	}
	previous, changed := make([]float64, len(h.series)), map[int]bool{}
	for scrape := range f.scrapes() {
		h.advance(f.Times.Start, scrape)
		if (h.now-f.Times.Start)/Interval != int64(scrape) {
			t.Fatalf("scrape %d is at %d, outside its interval", scrape, h.now)
		}
		for i, s := range h.series {
			value := s.next()
			if scrape > 0 && value != previous[i] {
				changed[i] = true
				if strings.HasSuffix(s.name, "_total") && (value < previous[i]) != h.rebooted {
					t.Fatalf("%s went from %v to %v in scrape %d; the restart is in %d", s.name, previous[i], value, scrape, h.rebootAt)
				}
			}
			previous[i] = value
		}
	}
	if constants := len(h.series) - len(changed); constants < 50 || constants > 80 {
		t.Errorf("%d series are constant, want about a third", constants)
	} else {
		t.Logf("%d series are constant", constants)
	}
}

func TestTheSeedDecidesTheBytes(t *testing.T) {
	write := func(seed uint64) []byte {
		requests, err := New(2, 1, seed, now).WriteRequests(filepath.Join(t.TempDir(), "requests"), 3)
		if err != nil {
			t.Fatal(err)
		}
		content, err := os.ReadFile(requests.Path)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	if first := write(1); !bytes.Equal(first, write(1)) || bytes.Equal(first, write(2)) {
		t.Error("equal seeds must give equal requests, and others different ones")
	}
}
