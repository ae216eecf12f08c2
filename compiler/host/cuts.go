package host

import (
	"cmp"
	"math"
	"runtime"
	"slices"
)

// cutSearch chooses where to cut a network. Fewer layers nearly always take less memory, which guides the search,
// but it returns only pieces that it has seen fit.
type cutSearch struct {
	*layers
	fits     func(from, to int, r room) bool
	furthest int // the most layers that found room
}

// run returns the cuts, with the first and the last, and the room for each piece between them.
// It returns nil if it finds none.
func (s *cutSearch) run(rooms []room) (cuts []int, used []room) {
	if s.fits(0, s.count(), rooms[0]) {
		return []int{0, s.count()}, rooms[:1]
	}
	// The roomiest first takes the fewest devices, but a large last layer needs the roomiest last.
	reversed := slices.Clone(rooms)
	slices.Reverse(reversed)
	for _, order := range [][]room{rooms, reversed} {
		if cuts, used = s.fill(order); cuts != nil {
			s.balance(cuts, used)
			break
		}
	}
	return cuts, used
}

// fill gives each room in turn as many layers as it holds.
func (s *cutSearch) fill(rooms []room) (cuts []int, used []room) {
	cuts = []int{0}
	for _, r := range rooms {
		from := cuts[len(cuts)-1]
		if s.fits(from, s.count(), r) {
			return append(cuts, s.count()), append(used, r)
		}
		if to := bisect(from, s.count(), func(to int) bool { return s.fits(from, to, r) }); to > from {
			cuts, used, s.furthest = append(cuts, to), append(used, r), max(s.furthest, to)
		}
	}
	return nil, nil
}

// balance moves each cut back, the last first, towards an equal share of work for each core, since a pipeline is as
// slow as its slowest part. Among near cuts it prefers one that few bytes cross.
func (s *cutSearch) balance(cuts []int, rooms []room) {
	// A tensor that crosses is reordered, written, and read again by another core.
	const flopsPerCrossingByte = 4 * flopsPerByte
	cores := func(rooms []room) (count float64) {
		for _, r := range rooms {
			count += float64(cmp.Or(r.threads, runtime.NumCPU()))
		}
		return count
	}
	moved := slices.Clone(cuts)
	for i := len(rooms) - 1; i > 0; i-- {
		end := moved[i+1]
		latest := min(cuts[i], end-1)
		earliest := bisect(latest, i-1, func(from int) bool { return s.fits(from, end, rooms[i]) })
		share := float64(s.work[end]) * cores(rooms[:i]) / cores(rooms[:i+1])
		least := math.Inf(1)
		for cut := earliest; cut <= latest; cut++ {
			cost := math.Abs(float64(s.work[cut])-share) + flopsPerCrossingByte*float64(s.crossingBytes(cut))
			if cost < least {
				moved[i], least = cut, cost
			}
		}
	}
	for i, r := range rooms {
		if !s.fits(moved[i], moved[i+1], r) {
			return
		}
	}
	copy(cuts, moved)
}

// bisect returns the number nearest to bad for which ok holds, or good itself. It tries only numbers between the two.
func bisect(good, bad int, ok func(int) bool) int {
	for max(good, bad)-min(good, bad) > 1 {
		if middle := (good + bad) / 2; ok(middle) {
			good = middle
		} else {
			bad = middle
		}
	}
	return good
}
