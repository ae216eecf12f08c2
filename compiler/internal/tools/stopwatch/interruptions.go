package stopwatch

import (
	"cmp"
	"slices"
	"time"
)

// A run on one thread can tell how long the system kept it off its core. That time is taken out, so a
// busy machine widens intervals only by what it does to the caches.

// discount takes the time that each run lost out of its calls, first out of those that are furthest
// above their best time, and any rest out of the longest.
func discount(runs [][]time.Duration, lost []time.Duration) {
	best := slices.Clone(runs[0])
	calls := make([]int, len(best))
	for call := range calls {
		calls[call] = call
		for _, run := range runs {
			best[call] = min(best[call], run[call])
		}
	}
	for i, run := range runs {
		if lost[i] <= 0 || len(run) == 0 {
			continue
		}
		left := lost[i]
		slices.SortFunc(calls, func(a, b int) int { return cmp.Compare(run[b]-best[b], run[a]-best[a]) })
		for _, call := range calls {
			taken := min(left, run[call]-best[call])
			run[call], left = run[call]-taken, left-taken
		}
		longest := slices.Index(run, slices.Max(run))
		run[longest] = max(run[longest]-left, 1)
	}
}
