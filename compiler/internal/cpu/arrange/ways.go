package arrange

import (
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// A way runs some consecutive steps: one whole, or a group in bands.
type way struct {
	from, to  int
	group     *band.Group // nil for a step that runs whole
	loads     []load
	tripBytes int
	moving    float64 // cycles
	least     int     // the lowest goal that it can keep to
}

// An outlay is what steps are expected to take.
type outlay struct {
	bytes  int
	cycles float64
}

func (o outlay) then(next outlay) outlay {
	return outlay{max(o.bytes, next.bytes), o.cycles + next.cycles}
}

// within returns the outlay with the fastest schedules that keep to a goal, where any do.
func (w *way) within(goal int) outlay {
	o := outlay{cycles: w.moving}
	for i := range w.loads {
		l := &w.loads[i]
		p := l.within(goal)
		o = o.then(outlay{l.alive + p.scratch, l.cycles(p)})
	}
	return o
}

// name spells a way for replay files.
func (w *way) name() string {
	if w.group == nil {
		return "whole"
	}
	heights := w.group.Heights
	name := fmt.Sprintf("layers%d/rows%d", len(heights), heights[len(heights)-1])
	if len(heights) > 1 {
		name += fmt.Sprintf("-%08x", crc32.ChecksumIEEE(fmt.Append(nil, heights)))
	}
	if w.group.Overwrites {
		name += "/overwriting"
	}
	return name
}

func (s *survey) wholeWay(step int) *way {
	l := load{alive: s.AliveDuring(step), prices: s.pricesOf(step, 0, schedule.Whole)}
	return &way{
		from: step, to: step + 1, loads: []load{l}, tripBytes: schedule.Whole, least: l.alive + l.within(0).scratch,
	}
}

func (s *survey) pricesOf(step, height, tripBytes int) []price {
	if s.lists[step] == nil {
		s.lists[step] = s.pricer.listOf(s.Steps[step])
	}
	return s.pricer.prices(s.lists[step], s.Steps[step], min(height, s.Steps[step].Rows), tripBytes)
}

// bandedWay returns nil if the heights do not go together.
func (s *survey) bandedWay(span *band.Span, heights []int, overwrites bool) *way {
	g := span.Group(heights, overwrites)
	if g == nil {
		return nil
	}
	memory := g.Memory()
	w := &way{
		from: span.From, to: span.To, group: g, loads: make([]load, len(heights)),
		tripBytes: memory.Windows, moving: kind.MoveCycles(s.pricer.Target, memory.Moves, memory.Copied),
	}
	for i, height := range heights {
		w.tripBytes += s.pricesOf(w.from+i, height, 0)[0].weights
	}
	for i, height := range heights {
		l := &w.loads[i]
		l.alive, l.height = memory.Alive[i], min(height, s.Steps[w.from+i].Rows)
		l.turns, l.firstRows, l.lastRows = g.Turns(w.from + i)
		l.prices = s.pricesOf(w.from+i, height, w.tripBytes)
		w.least = max(w.least, l.alive+l.within(0).scratch)
	}
	return w
}

// banded returns the ways in which the steps from and up to can take turns.
func (s *survey) banded(from, to int) []*way {
	ways, isKnown := s.ways[[2]int{from, to}]
	if isKnown {
		return ways
	}
	if span := s.Span(from, to); span != nil {
		for _, heights := range s.heightsFor(span) {
			if to-from > 1 {
				ways = append(ways, s.bandedWay(span, heights, false))
			}
			if span.Output != nil {
				ways = append(ways, s.bandedWay(span, heights, true))
			}
		}
	}
	ways = append(slices.DeleteFunc(ways, func(w *way) bool { return w == nil }), s.polishedWays[[2]int{from, to}]...)
	s.ways[[2]int{from, to}] = ways
	return ways
}

// heightsFor lists heights of two kinds. With the first, all steps take a turn in each trip, so a window is alive only
// while it is used. With the second, each step has the height that suits it at some price of memory.
func (s *survey) heightsFor(span *band.Span) (all [][]int) {
	add := func(heights []int) {
		isSame := func(other []int) bool { return slices.Equal(other, heights) }
		if !slices.ContainsFunc(all, isSame) {
			all = append(all, heights)
		}
	}
	slowest := s.Steps[span.From+slices.Index(span.Paces, slices.Max(span.Paces))]
	for rows := max(1, 1<<int(math.Log2(float64(slowest.Rows)))/fewestTurns); rows < slowest.Rows; rows *= 2 {
		add(span.InStep(rows))
	}
	for level := range memoryPrices {
		heights := make([]int, span.To-span.From)
		for i := range heights {
			heights[i] = s.suitedHeights(span.From + i)[level]
		}
		add(heights)
	}
	return all
}

// In step, a height is tried down to that which cuts the slowest step into about so many turns.
const fewestTurns = 128

// memoryPrices are in shares of the model's time, for all the memory that it takes with every step whole.
var memoryPrices = [...]float64{1.0 / 64, 1.0 / 16, 1.0 / 4, 1, 4, 64}

func (s *survey) suitedHeights(at int) *[len(memoryPrices)]int {
	if s.suited[at] != nil {
		return s.suited[at]
	}
	step, heights := s.Steps[at], new([len(memoryPrices)]int)
	rowBytes := 0
	for _, a := range step.Accesses {
		if a.Storage.InArena {
			rowBytes += a.Advance
		}
	}
	for level, share := range memoryPrices {
		perByte, least := share*s.fastest.cycles/float64(s.fastest.bytes+1), math.Inf(1)
		for height := 1; height < step.Rows; height *= 2 {
			for _, p := range s.pricesOf(at, height, s.pricer.Target.L2) {
				// Only one step's scratch is alive at a time, so that counts for less than a window.
				cost := p.cycles*float64(step.Rows)/float64(height) + perByte*float64(height*rowBytes/2+p.scratch/4)
				if cost < least {
					least, heights[level] = cost, height
				}
			}
		}
	}
	s.suited[at] = heights
	return heights
}

// reheighted returns the ways that differ from w in the height of one step, and maybe of those after it too.
func (s *survey) reheighted(w *way, i int) (ways []*way) {
	g := w.group
	for _, end := range slices.Compact([]int{i + 1, len(g.Heights)}) {
		for _, scale := range []func(int) int{func(h int) int { return h / 2 }, func(h int) int { return 2 * h }} {
			heights := slices.Clone(g.Heights)
			for at := i; at < end; at++ {
				if height := scale(heights[at]); height > 0 && height < 2*s.Steps[w.from+at].Rows {
					heights[at] = height
				}
			}
			if heights[i] == g.Heights[i] {
				continue
			}
			if other := s.bandedWay(g.Span, heights, g.Overwrites); other != nil {
				ways = append(ways, other)
			}
		}
	}
	return ways
}

// polished changes one height at a time, while that brings a way nearer to a goal or makes it faster within that.
func (s *survey) polished(w *way, goal int) *way {
	// The sum over the steps shows progress that their peak does not.
	excess := func(w *way) (bytes int) {
		for i := range w.loads {
			bytes += max(w.loads[i].alive+w.loads[i].within(0).scratch-goal, 0)
		}
		return bytes
	}
	perByte := 4 * s.fastest.cycles / float64(goal)
	cost := func(w *way) float64 { return w.within(goal).cycles + perByte*float64(excess(w)) }
	for {
		best, least := w, cost(w)
		for i := range w.loads {
			for _, other := range s.reheighted(best, i) {
				if c := cost(other); c < least {
					best, least = other, c
				}
			}
		}
		if best == w {
			return w
		}
		w = best
	}
}
