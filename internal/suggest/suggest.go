// Package suggest finds the name that a mistyped one was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// Nearest returns the candidate closest to name, or "" when none is close
// enough to be a plausible slip.
func Nearest(name string, candidates []string) string {
	typed := []rune(strings.ToLower(name))
	if len(typed) > 256 {
		return ""
	}
	best, bestDistance := "", len(typed)/3+2
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		d := distance(typed, []rune(lower))
		if len(typed) >= 3 && strings.Contains(lower, string(typed)) {
			d = min(d, 2)
		}
		if d < bestDistance && d < max(len(typed), 2) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` for the end of a message, or "".
func Hint(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b []rune) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
