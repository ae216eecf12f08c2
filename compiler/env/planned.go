package env

import (
	"context"
	"math"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/training"
)

// planned is what the episodes of a model have in common, where their cost is read from the plan.
type planned struct {
	sketcher       *driver.Sketcher
	usual, fastest *driver.Lowered // under the heuristics of the objective, and of speed
}

func openPlanned(ctx context.Context, m *model) (p *planned, err error) {
	p = &planned{}
	if p.sketcher, err = m.NewSketcher(ctx, m.whole.Lowering); err != nil {
		return nil, err
	}
	if p.fastest, err = p.sketcher.Sketch(ctx, decide.Speed, nil); err != nil {
		return nil, err
	}
	p.usual, err = p.sketcher.Sketch(ctx, m.Objective, nil)
	return p, err
}

// slowdown is the cost model's latency over that of the default speed build.
func (p *planned) slowdown(s *driver.Lowered) float64 { return (s.Cycles + 1) / (p.fastest.Cycles + 1) }

// logCost is the logarithm of the working memory, with the price of any latency past the allowance.
func (e *Environment) logCost(m *model, s *driver.Lowered) float64 {
	return math.Log(float64(max(s.WorkingBytes(), 1))) + e.penalty(m.slowdown(s))
}

func (e *Environment) runPlanned(ctx context.Context, m *model, a advisor.Advisor) (training.Result, error) {
	chosen, err := m.sketcher.Sketch(ctx, m.Objective, a)
	if err != nil {
		return training.Result{}, err
	}
	reward := e.logCost(m, m.usual) - e.logCost(m, chosen)
	return training.Result{Reward: reward}, nil
}

func (e *Environment) measurePlanned(
	ctx context.Context, m *model, a, b advisor.Advisor,
) (_ training.Measurement, err error) {
	var sketches [2]*driver.Lowered
	for side, contender := range []advisor.Advisor{a, b} {
		if sketches[side], err = m.sketcher.Sketch(ctx, m.Objective, contender); err != nil {
			return training.Measurement{}, err
		}
	}
	exact := func(name, unit string, of func(*driver.Lowered) float64) training.Metric {
		return training.Metric{Name: name, Unit: unit, A: []float64{of(sketches[0])}, B: []float64{of(sketches[1])}}
	}
	usual := e.logCost(m, m.usual)
	cost := exact("cost", "", func(s *driver.Lowered) float64 { return math.Exp(e.logCost(m, s) - usual) })
	cost.Decisive = true
	return training.Measurement{Metrics: []training.Metric{
		cost, exact("arena", "bytes", func(s *driver.Lowered) float64 { return float64(max(s.WorkingBytes(), 1)) }),
		exact("estimated_latency", "", m.slowdown),
	}}, nil
}
