// Package spelling finds the word that was probably meant, for the errors of every language and of the settings.
package spelling

import "strings"

// Suggest returns the candidate nearest to word by edit distance, ignoring
// case, or "" if none is close enough to be a likely slip. The earlier
// candidate wins a tie.
func Suggest(word string, candidates []string) string {
	const mostEdits = 3
	typed := []rune(strings.ToLower(word))
	// One edit for every three characters, but never the whole word.
	allowed := min(max(1, len(typed)/3), mostEdits, len(typed)-1)
	best := ""
	for _, candidate := range candidates {
		known := []rune(strings.ToLower(candidate))
		if max(len(typed)-len(known), len(known)-len(typed)) > allowed {
			continue
		}
		if distance := editDistance(typed, known); distance <= allowed {
			best, allowed = candidate, distance-1
		}
	}
	return best
}

// editDistance counts insertions, deletions, replacements and swaps of
// neighbours.
func editDistance(a, b []rune) int {
	twoBack, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range a {
		current[0] = i + 1
		for j := range b {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			current[j+1] = min(replace, previous[j+1]+1, current[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				current[j+1] = min(current[j+1], twoBack[j-1]+1)
			}
		}
		twoBack, previous, current = previous, current, twoBack
	}
	return previous[len(b)]
}
