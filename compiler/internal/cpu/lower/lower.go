// Package lower turns a graph with layouts into a program. On the way it has the kernels arranged in bands, and asks
// for each one's schedule, and whether to bake each call's extents in.
package lower

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/arrange"
	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Lower returns the program of a graph that has been through the passes. Its memory is not planned yet.
func Lower(g *graph.Graph, d *decide.Decider) (*instr.Program, error) { return new(Memo).Program(g, d) }

// Memo makes lowering quicker for a model that is lowered many times under one configuration and many advisors.
// It serves one of them at a time.
type Memo struct {
	offers  schedule.Offers
	surveys arrange.Memo
}

// Program is Lower, with what earlier calls have found.
func (m *Memo) Program(g *graph.Graph, d *decide.Decider) (*instr.Program, error) {
	l := &lowerer{
		decider: d, planner: schedule.NewPlanner(d.Config, weightBytes(g), &m.offers), surveys: &m.surveys, repeats: 1,
		storage: map[*graph.Value]instr.Ref{}, weights: map[instr.WeightKey]*instr.Buffer{}, tiles: map[tileKey]int{},
		scheduled: map[scheduleKey]decide.Decision{}, roughTotal: kind.RoughCyclesOf(d.Target, g),
		setting: setting{tripBytes: schedule.Whole},
	}
	if !d.ShareKernels { // or no advisor is asked
		l.layers = listLayers(g)
	}
	program := &instr.Program{Name: g.Name, StateBytes: g.StateBytes()}
	var inputs, outputs []instr.Ref
	for i, v := range g.Inputs {
		program.Inputs = append(program.Inputs, instr.Port{Name: v.Name, Type: v.Type})
		buffer := &instr.Buffer{Name: v.Name, Space: instr.Input, Size: v.Bytes(), Port: i}
		inputs = append(inputs, instr.Ref{Buffer: buffer})
	}
	for i, v := range g.Outputs {
		program.Outputs = append(program.Outputs, instr.Port{Name: g.OutputNames[i], Type: v.Type})
		buffer := &instr.Buffer{Name: g.OutputNames[i], Space: instr.Output, Size: v.Bytes(), Port: i}
		outputs = append(outputs, instr.Ref{Buffer: buffer})
	}
	if err := graph.Catch(func() { l.graph(g, inputs, outputs) }); err != nil {
		return nil, err
	}
	program.Body = l.body
	for _, pending := range l.launches {
		program.Cycles += pending.cycles * pending.repeats
	}
	if err := l.chooseKernels(); err != nil {
		return nil, err
	}
	if l.decider.Target.Device != nil && !l.decider.SkipKernels {
		program.CodeBytes = l.deviceCodeBytes()
	}
	return program, nil
}

type lowerer struct {
	decider *decide.Decider
	planner *schedule.Planner
	surveys *arrange.Memo

	body    []instr.Instr // the block that is being built
	repeats float64       // how often it is expected to run
	setting setting
	storage map[*graph.Value]instr.Ref
	weights map[instr.WeightKey]*instr.Buffer

	launches   []*launch
	tiles      map[tileKey]int
	scheduled  map[scheduleKey]decide.Decision
	roughTotal float64
	layers     layers
}

// A setting is what the plan says of the step that is being lowered.
type setting struct {
	goal, alive int // the working memory to stay within, or 0, and the part of it that tensors take
	tripBytes   int
	sites       []string
}

// graph lowers g so that it reads and writes row-major tensors at the given addresses, which do not overlap.
func (l *lowerer) graph(g *graph.Graph, inputs, outputs []instr.Ref) {
	outer, surveys := l.setting, l.surveys
	defer func() { l.setting, l.surveys = outer, &arrange.Memo{IsNested: true} }()
	l.surveys = &arrange.Memo{IsNested: true}
	plan, err := surveys.Arrange(g, l.decider, l.planner)
	if err != nil {
		graph.Failf("%w", err)
	}
	for i, storage := range plan.Inputs {
		l.storage[storage] = inputs[i]
	}
	for i, storage := range plan.Outputs {
		l.storage[storage] = outputs[i]
	}
	for _, part := range plan.Parts {
		enter := func(step int) {
			l.setting = setting{
				plan.Goal,
				part.Alive[step-part.From],
				part.TripBytes,
				slices.Concat(outer.sites, part.Sites),
			}
		}
		step := plan.Steps[part.From]
		err := graph.Catch(func() {
			if enter(part.From); part.Group != nil {
				l.bands(part.Group, enter)
			} else {
				l.work(step.Work)
			}
		})
		if err != nil {
			graph.Failf("node %q: %w", step.Label(), err)
		}
	}
}

func (l *lowerer) work(w band.Work) {
	switch op := w.Op.(type) {
	case graph.Call:
		l.graph(op.Body, l.refs(w.Inputs), l.refs(w.Outputs))
	case graph.If:
		l.branch(w.Node, op)
	case graph.Loop:
		l.loop(w.Node, op)
	default:
		guardAgainstEmptyInputs(w.Node)
		l.emit(l.kernel(w, l.schedule(w, w.Node)))
	}
}
