package env

import (
	"context"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// lowerEpisode is lower, without the passes before the first decision where latency is only estimated.
func (e *Environment) lowerEpisode(
	ctx context.Context, m *model, objective decide.Objective, a advisor.Advisor,
) (*driver.Lowered, error) {
	switch {
	case m.planned == nil:
		return e.lower(ctx, m, objective, a)
	case a == nil && objective == m.Objective:
		return m.usual, nil
	case a == nil && objective == decide.Speed:
		return m.fastest, nil
	}
	e.cores.RLock()
	defer e.cores.RUnlock()
	return m.sketcher.Sketch(ctx, objective, a)
}

// judgeEpisode is judge, or the cost model in its place. That builds only the kernels whose size it does not know yet.
func (e *Environment) judgeEpisode(ctx context.Context, m *model, first, second *driver.Lowered) (change, error) {
	if !e.options.Estimate {
		return e.judge(ctx, m, first, second)
	}
	programs := [2]*driver.Lowered{first, second}
	c, whole := change(regionsOf(programs)), 1.0
	before, after := first.Calls(), second.Calls()
	for _, call := range before {
		whole += call.Cycles
	}
	for _, r := range c {
		if !r.changed() {
			continue
		}
		for _, at := range r.calls[1] {
			r.latency += after[at].Cycles / whole
		}
		for _, at := range r.calls[0] {
			r.latency -= before[at].Cycles / whole
		}
	}
	if e.forSize() && !c.isEmpty() {
		return c, e.weighSize(ctx, m, c, programs)
	}
	return c, nil
}
