package driver

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// search looks for points, that is values of a stage's symbols, about which nothing is known yet.
type search struct {
	symbols []symbol
	given   []sym.Guard // of the stages before, which every point passes
	derive  func([]int) // if set, it corrects the symbols that follow from others
	first   []int       // if set, it is tried before any other point

	points  [][]int
	seen    map[string]bool
	regions []region
}

// region is the points for which a stage takes the same course as it did at one of them.
type region struct {
	point    []int
	guards   []sym.Guard
	isServed bool
}

// farthest bounds the search along a dimension that the user has not bounded. Plans serve on past it.
const farthest = 1 << 20

// newSearch extends each start by values for the further symbols.
func newSearch(symbols []symbol, given []sym.Guard, starts [][]int) *search {
	const drawn = 400
	// Values that differ, and are odd, meet few conditions by chance. Networks for images want multiples of a stride.
	ordinary := func(i int) int { return 37 + 6*i }
	stride := func(i int) int { return 64 + 32*i }
	s, random := &search{symbols: symbols, given: given, seen: map[string]bool{}}, rand.New(rand.NewPCG(1, 1))
	anything := func(i int) int {
		within := symbols[i].within
		choices := []int{-1, 0, 1, 2, 3, ordinary(i), stride(i), stride(0), random.IntN(5000), within.Low, within.High}
		if choice := choices[random.IntN(len(choices))]; choice > -farthest && choice < sym.AnyExtent.High {
			return choice
		}
		return ordinary(i)
	}
	extend := func(point []int, value func(int) int) {
		point = slices.Clone(point)
		for i := len(point); i < len(symbols); i++ {
			within, v := symbols[i].within, value(i)
			if v > within.High { // and still apart from the others
				v = within.High - i%max((within.High-within.Low)/2, 1)
			}
			point = append(point, max(v, within.Low))
		}
		s.add(point)
	}
	for _, start := range starts {
		extend(start, ordinary)
		extend(start, stride)
		extend(start, func(int) int { return stride(0) })
	}
	for range drawn {
		extend(starts[random.IntN(len(starts))], anything)
	}
	return s
}

func (s *search) add(point []int) {
	if key := fmt.Sprint(point); !s.seen[key] {
		s.seen[key], s.points = true, append(s.points, slices.Clone(point))
	}
}

func (s *search) allows(point []int) bool {
	for i, value := range point {
		within := s.symbols[i].within
		if !within.Holds(value) || value < -farthest || value > farthest && within.High == sym.AnyExtent.High {
			return false
		}
	}
	return holdAt(s.given, point)
}

func holdAt(guards []sym.Guard, point []int) bool {
	return !slices.ContainsFunc(guards, func(g sym.Guard) bool { return !g.Holds(point) })
}

// covers is cautious about a refusal: an extent of 1 broadcasts, and no guard says that there was none.
func (r region) covers(point []int) bool {
	return holdAt(r.guards, point) &&
		(r.isServed || slices.EqualFunc(r.point, point, func(a, b int) bool { return (a == 1) == (b == 1) }))
}

// next returns the point whose plan is likely to serve the most, or nil if all are covered.
func (s *search) next() (best []int) {
	if first := s.first; first != nil && s.allows(first) {
		s.first = nil
		return first
	}
	for _, point := range s.points {
		if s.derive != nil {
			s.derive(point)
		}
		isCovered := func(r region) bool { return r.covers(point) }
		if (best == nil || oddness(point) < oddness(best)) && s.allows(point) &&
			!slices.ContainsFunc(s.regions, isCovered) {
			best = point
		}
	}
	return slices.Clone(best)
}

// oddness ranks points. A plan made for an extent of 1 or less serves little else. A huge point comes last, since it
// may be refused for its size alone, which no guard records.
func oddness(point []int) (rank int) {
	const huge, worst = 1 << 24, 1 << 20
	size := 1
	for _, value := range point {
		size = min(size*max(value, 1), huge)
		switch {
		case value == 1:
			rank += 2
		case value < 1:
			rank += 3
		}
	}
	return rank + map[bool]int{true: worst}[size == huge]
}

// learn records a point's course, and adds the nearest points at which each of its guards is the first to fail.
func (s *search) learn(point []int, guards []sym.Guard, isServed bool) {
	s.add(point)
	s.regions = append(s.regions, region{point, guards, isServed})
	for i, g := range guards {
		if g.IsObvious {
			continue
		}
		earlier := slices.Concat(s.given, guards[:i])
		for symbol := range point {
			for _, moved := range crossings(g, point, symbol) {
				s.repair(moved, earlier, []int{symbol})
			}
		}
		if g.Test == sym.IsNotZero {
			symbols := g.Symbols()
			for _, root := range roots(g, point, symbols) {
				s.repair(root, earlier, symbols)
			}
		}
	}
}

// repair adds points like this one that pass the guards, by moving a few symbols that have not been moved yet.
func (s *search) repair(point []int, guards []sym.Guard, moved []int) {
	const mostMoved = 3
	failed := slices.IndexFunc(guards, func(g sym.Guard) bool { return !g.Holds(point) })
	if failed < 0 {
		s.add(point)
		return
	}
	for symbol := range point {
		if len(moved) < mostMoved && !slices.Contains(moved, symbol) {
			for _, other := range crossings(guards[failed], point, symbol) {
				s.repair(other, guards, append(slices.Clip(moved), symbol))
			}
		}
	}
}

// crossings returns the nearest points along one symbol, upwards and downwards, where a guard answers otherwise.
func crossings(g sym.Guard, point []int, symbol int) (found [][]int) {
	// This many steps find a remainder of a network's stride. From there on, the guard's value is taken to keep its
	// way.
	const near = 130
	other := slices.Clone(point)
	holds, sign := g.Holds(point), cmp.Compare(g.Value(point), 0)
	for _, direction := range []int{1, -1} {
		hasCrossed := func(distance int) bool {
			other[symbol] = point[symbol] + direction*distance
			return g.Holds(other) != holds || distance > near && cmp.Compare(g.Value(other), 0) == -sign && sign != 0
		}
		before, after := 0, 1
		for after <= sym.AnyExtent.High && !hasCrossed(after) {
			if before, after = after, after+1; after > near {
				after = 2 * before
			}
		}
		for after <= sym.AnyExtent.High && after-before > 1 {
			if middle := (before + after) / 2; hasCrossed(middle) {
				after = middle
			} else {
				before = middle
			}
		}
		if hasCrossed(after); g.Holds(other) != holds {
			found = append(found, slices.Clone(other))
		}
	}
	return found
}

// roots returns points at which a guard on several symbols is zero, the squarest first. A dense layer after a flatten
// asks that height times width be some number, and a move along one of them seldom meets that.
func roots(g sym.Guard, point, symbols []int) (found [][]int) {
	const widest, most = 2048, 32
	if len(symbols) < 2 {
		return nil
	}
	other, last := slices.Clone(point), symbols[len(symbols)-1]
	signAt := func(value int) int {
		other[last] = value
		return cmp.Compare(g.Value(other), 0)
	}
	for side := 1; side <= widest; side++ {
		for _, symbol := range symbols {
			other[symbol] = side
		}
		// The guard's value is taken to keep its way along the last symbol.
		far := signAt(farthest)
		if signAt(1+sort.Search(farthest, func(i int) bool { return signAt(1+i) != -far })) == 0 {
			found = append(found, slices.Clone(other))
		}
	}
	lopsided := func(p []int) int { return max(p[last]-p[symbols[0]], p[symbols[0]]-p[last]) }
	slices.SortStableFunc(found, func(a, b []int) int { return cmp.Compare(lopsided(a), lopsided(b)) })
	return found[:min(len(found), most)]
}

// pointsUnder returns some of the points that pass a plan's guards, the most ordinary first.
func (s *search) pointsUnder(guards []sym.Guard) [][]int {
	const most = 50
	isOutside := func(point []int) bool { return !s.allows(point) || !holdAt(guards, point) }
	points := slices.DeleteFunc(slices.Clone(s.points), isOutside)
	slices.SortStableFunc(points, func(a, b []int) int { return cmp.Compare(oddness(a), oddness(b)) })
	return points[:min(len(points), most)]
}
