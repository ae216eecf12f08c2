package arrange

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
)

// A rewrite is other work that gives the same results.
type rewrite struct {
	name  string
	works []band.Work
}

// A draft is a plan as the heuristic would make it.
type draft struct {
	*survey
	*route
}

// A brief says which plan the heuristic is to find: the leanest within so many cycles, unless a faster one keeps to
// the goal.
type brief struct {
	cycles float64
	goal   int
}

// Each round of rewriting surveys the model several times.
const mostRewrites = 10

// drafts returns the best plan for the sequence as it is, and for each rewriting that it tried. The best of all is
// first.
//
// It rewrites greedily, where the best plan so far is most crowded.
func (b brief) drafts(base *survey) []draft {
	all := []draft{{base, b.route(base, base.fastest.bytes)}}
	for round := range mostRewrites {
		best := all[0]
		if best.bytes <= b.goal && best.cycles <= base.fastest.cycles*1.02 {
			break
		}
		for _, r := range best.ideas(round == 0) {
			s := newSurvey(best.With(r.works), best.pricer, append(slices.Clip(best.rewrites), r.name))
			if route := b.route(s, max(best.bytes, b.goal)); route.exists() {
				all = append(all, draft{s, route})
			}
			s.forget()
		}
		if slices.SortStableFunc(all, b.compare); all[0] == best {
			break
		}
	}
	return all
}

func (b brief) route(s *survey, below int) *route {
	if b.goal == 0 || !s.routeFrom(0, b.goal).exists() {
		// Polishing on the way down may open a route to the goal.
		if r := s.leanest(b.cycles, below); r.bytes > b.goal {
			return r
		}
		delete(s.routes, b.goal)
	}
	s.polish(s.routeFrom(0, b.goal), b.goal)
	return s.routeFrom(0, b.goal)
}

// compare lets time count for a little, so that a rewrite which only saves time for later rounds is kept too.
func (b brief) compare(x, y draft) int {
	const timeWeight, rewriteWeight = 0.1, 0.002
	cost := func(d draft) float64 {
		return math.Log(float64(max(d.bytes, b.goal, 1))) + timeWeight*math.Log(d.cycles+1) +
			rewriteWeight*float64(len(d.rewrites))
	}
	misses := func(d draft) float64 { return min(float64(max(d.bytes-b.goal, 0)), 1) }
	return cmp.Or(cmp.Compare(misses(x), misses(y)), cmp.Compare(cost(x), cost(y)))
}

func (d draft) ideas(isFirst bool) (rewrites []rewrite) {
	near := d.bytes * 9 / 10
	crowded := slices.DeleteFunc(d.list(), func(w *way) bool { return w.within(d.bytes).bytes < near })
	if len(crowded) == 0 {
		return nil
	}
	if isFirst {
		rewrites = reorderings(d.Sequence)
	}
	return slices.Concat(rewrites, d.statistics(near/2), d.partsApart(d.bytes), d.recomputations(crowded, d.bytes),
		d.strips(d.list(), crowded))
}
