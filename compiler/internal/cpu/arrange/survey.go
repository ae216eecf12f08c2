package arrange

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
)

// A survey finds the fastest ways through one sequence, for any goal. It works out only what it is asked for.
type survey struct {
	*band.Sequence
	pricer   *pricer
	rewrites []string // that made the sequence
	fastest  outlay   // with every step whole

	before []float64 // the cycles of that, up to each step
	wholes []*way
	lists  []*priceList
	suited []*[len(memoryPrices)]int
	ways   map[[2]int][]*way
	routes map[int][]*route // by goal, and then by first step

	polishedWays map[[2]int][]*way // which, unlike the others, cannot be worked out again
}

// A route is the fastest way from a step to the end, within a goal.
type route struct {
	outlay
	first *way
	rest  *route
}

var noRoute = &route{outlay: outlay{math.MaxInt, math.Inf(1)}}

func newSurvey(q *band.Sequence, p *pricer, rewrites []string) *survey {
	steps := len(q.Steps)
	s := &survey{
		Sequence: q, pricer: p, rewrites: rewrites, wholes: make([]*way, steps), lists: make([]*priceList, steps),
		suited: make([]*[len(memoryPrices)]int, steps), ways: map[[2]int][]*way{}, routes: map[int][]*route{},
		polishedWays: map[[2]int][]*way{}, before: make([]float64, steps+1),
	}
	for step := range steps {
		s.wholes[step] = s.wholeWay(step)
		s.fastest = s.fastest.then(s.wholes[step].within(math.MaxInt))
		s.before[step+1] = s.fastest.cycles
	}
	return s
}

// Longer groups would take long to survey, and their halos add up to more than a tensor between two of them.
const longestGroup = 48

// eachWay visits those that start at a step, and that are worth a look for a goal.
func (s *survey) eachWay(from, goal int, visit func(*way)) {
	visit(s.wholes[from])
	// A group gains nothing by starting or ending with a step that has room to spare, unless that spares it from
	// keeping a larger tensor whole.
	isTight := func(step int) bool { return s.wholes[step].within(math.MaxInt).bytes > goal/2 }
	grows := func(step int) int { return s.AliveBefore(step+1) - s.AliveBefore(step) }
	if !isTight(from) && grows(from) < goal/16 {
		return
	}
	for to := from + 1; to <= min(from+longestGroup, len(s.Steps)) && s.Steps[to-1].Rows > 0; to++ {
		if s.AliveBefore(to) <= goal && (isTight(to-1) || to > from+1 && -grows(to-1) >= goal/16) {
			for _, w := range s.banded(from, to) {
				visit(w)
			}
		}
	}
}

// routeFrom returns noRoute if no ways from that step on keep to the goal.
func (s *survey) routeFrom(from, goal int) *route {
	known := s.routes[goal]
	if known == nil {
		known = make([]*route, len(s.Steps)+1)
		known[len(s.Steps)], s.routes[goal] = new(route), known
	}
	if known[from] == nil {
		best := *noRoute
		s.eachWay(from, goal, func(w *way) {
			if w.least > goal {
				return
			}
			if rest := s.routeFrom(w.to, goal); rest.cycles < best.cycles {
				if o := w.within(goal).then(rest.outlay); o.cycles < best.cycles {
					best = route{o, w, rest}
				}
			}
		})
		known[from] = &best
	}
	return known[from]
}

func (r *route) exists() bool { return !math.IsInf(r.cycles, 1) }

func (r *route) list() (ways []*way) {
	for ; r.first != nil; r = r.rest {
		ways = append(ways, r.first)
	}
	return ways
}

// leanest returns the route with the least memory among those that take no more than so many cycles, to within a
// hundredth. It looks only below a number of bytes, and returns noRoute if there is none.
func (s *survey) leanest(cycles float64, below int) *route {
	best := s.routeFrom(0, below)
	if !best.exists() || best.cycles > cycles {
		return noRoute
	}
	for step := 0.5; step > 0.005; {
		goal := int(float64(best.bytes) * (1 - step))
		r := s.routeFrom(0, goal)
		if step < 0.1 && (!r.exists() || r.cycles > cycles) {
			s.polish(best, goal)
			r = s.routeFrom(0, goal)
		}
		if r.exists() && r.cycles <= cycles && r.bytes < best.bytes {
			best = r
		} else {
			step /= 2
		}
	}
	return best
}

// polish adds to the survey a better form of each of a route's ways, for a goal.
func (s *survey) polish(r *route, goal int) {
	for _, w := range r.list() {
		if w.group == nil {
			continue
		}
		if better := s.polished(w, goal); better != w {
			span := [2]int{w.from, w.to}
			s.ways[span], s.polishedWays[span] = append(
				s.banded(w.from, w.to),
				better,
			), append(
				s.polishedWays[span],
				better,
			)
			delete(s.routes, goal)
		}
	}
}

// forget frees what can be worked out again, which for a deep model is a hundred megabytes.
func (s *survey) forget() {
	s.ways, s.routes = map[[2]int][]*way{}, map[int][]*route{}
}
