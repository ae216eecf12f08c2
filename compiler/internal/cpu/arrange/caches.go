package arrange

import (
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// forCaches keeps the graph's order, and makes a group of each chain that fusion has marked.
func forCaches(g *graph.Graph, d *decide.Decider, planner *schedule.Planner) (*Plan, error) {
	q, ports := sequenceOf(g)
	plan := &Plan{Sequence: q, Ports: ports}
	var s *survey
	for to := len(q.Steps); to > 0; {
		from := chainStart(q, to-1)
		part, span := Part{From: to - 1, Alive: []int{0}, TripBytes: schedule.Whole}, (*band.Span)(nil)
		if from < to-1 {
			span = q.Span(from, to)
		}
		if span != nil {
			if s == nil {
				s = newSurvey(q, &pricer{planner, map[*graph.Node]*priceList{}}, nil)
			}
			var err error
			if part, err = s.sizeBands(span, d); err != nil {
				return nil, err
			}
		}
		plan.Parts, to = append(plan.Parts, part), part.From
	}
	slices.Reverse(plan.Parts)
	return plan, nil
}

func chainStart(q *band.Sequence, step int) int {
	for q.Steps[step].TakesTurns && q.Steps[step].Accesses[1].Storage.InArena {
		step = q.Steps[step].Accesses[1].Storage.First()
	}
	return step
}

// sizeBands offers heights around the greatest at which any one layer's band fits the cache, with its input.
func (s *survey) sizeBands(span *band.Span, d *decide.Decider) (Part, error) {
	cache := d.Target.L2 * d.Threads
	all := s.Steps[span.From+slices.Index(span.Paces, slices.Max(span.Paces))].Rows
	rows := all
	for rows > 1 && bandBytes(span, span.InStep(rows)) > cache*3/4 {
		rows--
	}
	rows = tensor.CeilDiv(all, tensor.CeilDiv(all, rows))
	heights := slices.Compact([]int{max(rows/4, 1), max(rows/2, 1), rows, min(2*rows, all)})
	var ways []*way
	var options []*decide.Arrangement
	for _, height := range heights {
		w := s.bandedWay(span, span.InStep(height), false)
		option := s.describe(w, w.within(math.MaxInt))
		option.Name = fmt.Sprint("rows", height)
		ways, options = append(ways, w), append(options, option)
	}
	site := s.stretch(decide.Height, span.From, cache)
	decision, err := d.Arrange(s.Steps[span.From].Name+" (height)", site, options, slices.Index(heights, rows))
	return ways[decision.Index].part([]string{decision.ID()}), err
}

func bandBytes(span *band.Span, heights []int) (most int) {
	for i, step := range span.Steps[span.From:span.To] {
		w := step.Window()
		in, out := step.Accesses[1].RowBytes(), step.Accesses[0].RowBytes()
		most = max(most, heights[i]*out+((heights[i]-1)*w.Stride+w.Reach)*in)
	}
	return most
}
