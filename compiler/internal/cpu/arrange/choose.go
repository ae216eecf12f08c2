package arrange

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// A chooser puts a plan to the advisor: first the whole of it, and then each stretch in turn.
type chooser struct {
	*decide.Decider
	*study
	survey *survey
	goal   int
	spent  outlay // by the ways that are chosen
}

func (c *chooser) choose(name string) (*Plan, error) {
	chosen, sites, err := c.choosePlan(name)
	if err != nil {
		return nil, err
	}
	if chosen != c.drafts[0] || c.uses == 1 {
		defer chosen.forget() // few episodes will come this way again
	}
	c.survey, c.goal = chosen.survey, chosen.bytes
	plan := &Plan{Sequence: c.survey.Sequence, Ports: c.ports}
	for r := chosen.route; r.first != nil; {
		own := slices.Clip(sites)
		if r, err = c.chooseStretch(r, &own); err != nil {
			return nil, err
		}
		c.spent = c.spent.then(r.first.within(c.goal))
		plan.Parts, r = append(plan.Parts, r.first.part(own)), r.rest
	}
	plan.Goal = max(c.spent.bytes, 1)
	return plan, nil
}

func (c *chooser) delayOf(cycles float64) float64 { return (cycles+1)/(c.fastest+1) - 1 }

// withOtherGoals adds to some drafts the best one's plans for other goals.
func withOtherGoals(drafts []draft) []draft {
	best, plans := drafts[0], drafts[:1:1]
	for _, share := range []float64{0.5, 0.7, 0.85, 0.92, 0.97, 1.03, 1.08, 1.2, 1.5, 2, 3, 5} {
		d := draft{best.survey, best.routeFrom(0, int(share*float64(best.bytes)))}
		if d.exists() && !slices.ContainsFunc(plans, func(other draft) bool { return other.bytes == d.bytes }) {
			plans = append(plans, d)
		}
	}
	plans = append(plans, drafts[1:]...)
	return plans[:min(len(plans), decide.MaxArrangements)]
}

func (c *chooser) choosePlan(name string) (draft, []string, error) {
	best, plans := c.drafts[0], c.drafts
	if len(plans) == 1 {
		return best, nil, nil
	}
	options := make([]*decide.Arrangement, len(plans))
	for i, d := range plans {
		options[i] = &decide.Arrangement{
			Name:      strings.Join(append([]string{fmt.Sprint("bytes", d.bytes)}, d.rewrites...), "/"),
			PlanBytes: d.bytes, PlanDelay: c.delayOf(d.cycles), OwnBytes: d.bytes, OwnDelay: c.delayOf(d.cycles),
			Layers: len(d.Steps), Rewrites: len(d.rewrites),
		}
	}
	decision, err := c.Arrange(name+" (plan)", c.base.stretch(decide.WholePlan, 0, best.bytes), options, 0)
	return plans[decision.Index], []string{decision.ID()}, err
}

// chooseStretch asks how far the first way of a route is to reach, and then for the height of each of its layers.
func (c *chooser) chooseStretch(usual *route, sites *[]string) (*route, error) {
	s, from := c.survey, usual.first.from
	routes := []*route{usual}
	if w := usual.first; w.group != nil || w.within(math.MaxInt).bytes > c.goal {
		s.eachWay(from, c.goal, func(w *way) {
			if rest := s.routeFrom(w.to, c.goal); w != usual.first && w.least < 2*c.goal && rest.exists() {
				routes = append(routes, &route{w.within(c.goal).then(rest.outlay), w, rest})
			}
		})
	}
	r, err := c.ask(decide.Reach, s.Steps[from].Name+" (reach)", routes, sites)
	for i := 0; err == nil && r.first.group != nil && i < len(r.first.loads); i++ {
		if step := s.Steps[from+i]; kind.IsTuned(step.Node) || i == 0 {
			routes = append(routes[:0], r)
			for _, w := range s.reheighted(r.first, i) {
				routes = append(routes, &route{w.within(c.goal).then(r.rest.outlay), w, r.rest})
			}
			r, err = c.ask(decide.Height, step.Name+" (height)", routes, sites)
		}
	}
	return r, err
}

// ask offers the first route, which is the heuristic's, and the most promising of the others.
func (c *chooser) ask(question decide.Question, name string, routes []*route, sites *[]string) (*route, error) {
	cost := func(r *route) float64 { return float64(max(r.bytes, c.goal))/float64(c.goal) + c.delayOf(r.cycles) }
	slices.SortStableFunc(routes[1:], func(a, b *route) int { return cmp.Compare(cost(a), cost(b)) })
	var offered []*route
	var options []*decide.Arrangement
	for _, r := range routes {
		option, whole := c.survey.describe(r.first, r.first.within(c.goal)), c.spent.then(r.outlay)
		option.Name, option.PlanBytes, option.PlanDelay = r.first.name(), whole.bytes, c.delayOf(whole.cycles)
		if !slices.ContainsFunc(options, func(other *decide.Arrangement) bool { return other.Name == option.Name }) {
			offered, options = append(offered, r), append(options, option)
		}
		if len(options) == decide.MaxArrangements {
			break
		}
	}
	if len(offered) == 1 {
		return offered[0], nil
	}
	site := c.survey.stretch(question, routes[0].first.from, c.goal)
	site.SpentDelay = c.delayOf(c.spent.cycles) + 1 - site.Position*c.survey.fastest.cycles/(c.fastest+1)
	decision, err := c.Arrange(name, site, options, 0)
	*sites = append(*sites, decision.ID())
	return offered[decision.Index], err
}

func (s *survey) stretch(question decide.Question, step, goal int) *decide.Stretch {
	return &decide.Stretch{
		Question: question, Goal: goal, WholeBytes: s.fastest.bytes, AliveBytes: s.AliveBefore(step),
		Position: s.before[step] / (s.fastest.cycles + 1), ModelLayers: len(s.Steps),
	}
}

func (s *survey) describe(w *way, own outlay) *decide.Arrangement {
	a := &decide.Arrangement{
		OwnBytes: own.bytes, OwnDelay: (own.cycles - s.before[w.to] + s.before[w.from]) / (s.fastest.cycles + 1),
		LeftBytes: s.AliveBefore(w.to), Layers: w.to - w.from, Rewrites: len(s.rewrites),
	}
	if w.group != nil {
		a.Rows, a.Overwrites = w.group.Heights[len(w.loads)-1], w.group.Overwrites
	}
	return a
}
