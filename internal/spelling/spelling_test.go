package spelling

import "testing"

func TestSuggest(t *testing.T) {
	candidates := []string{"count", "count_distinct", "max", "min", "percentile"}
	for word, want := range map[string]string{
		"cuont": "count", "MAX": "max", "mix": "max", "precentil": "percentile", "median": "", "x": "", "": "",
	} {
		if got := Suggest(word, candidates); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}
