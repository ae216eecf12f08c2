package env

import (
	"context"
	"math"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/training"
)

// A footprint is what a program takes on a microcontroller, by the cost that each figure is.
type footprint [3]float64

var footprintMetrics = map[decide.Cost]training.Metric{
	decide.Latency:       {Name: "instructions"},
	decide.ShippedBytes:  {Name: "flash", Unit: "bytes"},
	decide.WorkingMemory: {Name: "ram", Unit: "bytes"},
}

// logCostOver prices the other two figures where they pass the heuristic's, so that a gain is not bought with them.
func (f footprint) logCostOver(usual footprint, aim decide.Cost) (cost float64) {
	for i := range f {
		if excess := math.Log(f[i] / usual[i]); decide.Cost(i) == aim {
			cost += excess
		} else {
			cost += excessPrice * max(excess, 0)
		}
	}
	return cost
}

func (e *Environment) onDevices() bool { return e.machines[0].isDevice }

// emulated builds a program and runs it on zeros. Few instructions depend on the data.
func (e *Environment) emulated(ctx context.Context, m *model, a advisor.Advisor) (footprint, error) {
	program, err := e.lower(ctx, m, m.Objective, a)
	if err != nil {
		return footprint{}, err
	}
	key := cache.Key(program.String())
	if known, ok := m.footprints.Load(key); ok {
		return known.(footprint), nil
	}
	session, err := m.LoadProgram(ctx, program.Program)
	if err != nil {
		return footprint{}, err
	}
	defer func() { _ = session.Close() }() // it holds nothing
	var inputs []*tensor.Tensor
	for _, port := range program.Inputs {
		inputs = append(inputs, tensor.New(port.DType, port.Fix().Shape))
	}
	summary, err := session.Compile(ctx, driver.Shapes{})
	if err != nil {
		return footprint{}, err
	}
	run, err := session.Emulate(ctx, inputs)
	if err != nil {
		return footprint{}, err
	}
	f := footprint{
		decide.Latency: float64(run.Instructions), decide.ShippedBytes: float64(summary.Device.FlashBytes),
		decide.WorkingMemory: float64(summary.Device.RAMBytes),
	}
	m.footprints.Store(key, f)
	return f, nil
}

// estimated takes the instructions and the code from the cost model.
func (e *Environment) estimated(ctx context.Context, m *model, a advisor.Advisor) (footprint, error) {
	const usualStack = 300
	s, err := m.sketcher.Sketch(ctx, m.Objective, a)
	if err != nil {
		return footprint{}, err
	}
	ram, flash := s.WorkingBytes()+usualStack, s.CodeBytes+new(weights.Store).Place(s.Program).Fresh.Size
	for _, port := range slices.Concat(s.Inputs, s.Outputs) {
		ram += port.Fix().Bytes()
	}
	return footprint{
		decide.Latency:       s.Cycles + 1,
		decide.ShippedBytes:  float64(flash + 1),
		decide.WorkingMemory: float64(ram),
	}, nil
}

func (e *Environment) runOnDevice(ctx context.Context, m *model, a advisor.Advisor) (_ training.Result, err error) {
	weigh := e.emulated
	if e.options.Estimate {
		weigh = e.estimated
	}
	usual, err := m.usualFootprint(func() (footprint, error) { return weigh(ctx, m, nil) })
	if err != nil {
		return training.Result{}, err
	}
	chosen, err := weigh(ctx, m, a)
	return training.Result{Reward: -chosen.logCostOver(usual, e.aim.Cost)}, err
}

func (m *model) usualFootprint(weigh func() (footprint, error)) (footprint, error) {
	const key = "the heuristic's"
	if known, ok := m.footprints.Load(key); ok {
		return known.(footprint), nil
	}
	usual, err := weigh()
	if err == nil {
		m.footprints.Store(key, usual)
	}
	return usual, err
}

func (e *Environment) measureOnDevice(
	ctx context.Context,
	m *model,
	a, b advisor.Advisor,
) (_ training.Measurement, err error) {
	var sides [3]footprint
	for side, contender := range []advisor.Advisor{nil, a, b} {
		if sides[side], err = e.emulated(ctx, m, contender); err != nil {
			return training.Measurement{}, err
		}
	}
	usual, first, second := sides[0], sides[1], sides[2]
	cost := func(f footprint) []float64 { return []float64{math.Exp(f.logCostOver(usual, e.aim.Cost))} }
	metrics := []training.Metric{{Name: "cost", A: cost(first), B: cost(second), Decisive: true}}
	for i := range usual {
		metric := footprintMetrics[decide.Cost(i)]
		metric.A, metric.B = []float64{first[i]}, []float64{second[i]}
		metrics = append(metrics, metric)
	}
	return training.Measurement{Metrics: metrics}, nil
}
