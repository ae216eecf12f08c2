package env

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/internal/stats"
	"github.com/nnc/nnc/training"
)

// So many limits are tried, in equal ratios from the speed build's memory down to the least.
const tradeOffLimits = 8

// TradeOffs implements [training.Trader]. It has none unless the objective is memory.
func (e *Environment) TradeOffs(
	ctx context.Context, module string, tuned advisor.Advisor, timed bool,
) (_ training.TradeOffs, err error) {
	if e.aim.Cost != decide.WorkingMemory {
		return nil, nil
	}
	m, err := e.acquire(ctx, module)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.models.release(m)) }()
	searched, err := m.sketcher.Sketch(ctx, m.Objective, tuned)
	if err != nil {
		return nil, err
	}
	_, leanest, err := m.sketcher.Within(ctx, decide.Speed, 1)
	if err != nil {
		return nil, err
	}
	var points training.TradeOffs
	add := func(p training.TradeOff, s *driver.Lowered) {
		p.Bytes, p.EstimatedLatency = s.WorkingBytes(), m.slowdown(s)
		if !slices.ContainsFunc(points, func(other training.TradeOff) bool { return other.Bytes == p.Bytes }) {
			points = append(points, p)
		}
	}
	add(training.TradeOff{Objective: string(decide.Speed)}, m.fastest)
	add(training.TradeOff{Objective: string(m.Objective)}, m.usual)
	add(training.TradeOff{Objective: string(m.Objective), IsTuned: true}, searched)
	least, most := float64(leanest.WorkingBytes()), float64(m.fastest.WorkingBytes())
	for step := 0.0; step < tradeOffLimits && 0 < least && least < most; step++ {
		limit := int(math.Ceil(least*math.Pow(most/least, step/tradeOffLimits)/1000)) * 1000
		_, sketch, err := m.sketcher.Within(ctx, decide.Speed, limit)
		if err != nil {
			return nil, err
		}
		add(training.TradeOff{Objective: string(decide.Speed), Limit: limit}, sketch)
	}
	slices.SortFunc(points, func(a, b training.TradeOff) int { return b.Bytes - a.Bytes })
	if timed {
		err = e.timeTradeOffs(ctx, m, points, tuned)
	}
	return points, err
}

func (e *Environment) timeTradeOffs(
	ctx context.Context, planned *model, points training.TradeOffs, tuned advisor.Advisor,
) (err error) {
	config := planned.Config
	config.Objective = decide.Speed
	m := &model{Planner: planned.Planner, whole: planned.whole}
	if m.machine, err = openMachine(ctx, config); err != nil {
		return err
	}
	fastest, err := e.lowerWith(ctx, m, config)
	if err != nil {
		return err
	}
	for i, p := range points {
		if config.Objective, config.MaxRAM, config.Advisor = decide.Objective(p.Objective), p.Limit, nil; p.IsTuned {
			config.Advisor = tuned
		}
		lean, err := e.lowerWith(ctx, m, config)
		if err != nil {
			return err
		}
		request := wholeRuns
		request.Blocks = 5
		_, blocks, err := e.race(ctx, m, [2]*driver.Lowered{fastest, lean}, request)
		if err != nil {
			return err
		}
		latency := latencyOf(blocks)
		floats.Div(latency.B, latency.A)
		points[i].Latency = stats.Median(latency.B)
	}
	return nil
}
