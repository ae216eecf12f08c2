// Package lower turns a graph with layouts into a program. On the way it asks for each kernel's schedule, and whether
// to bake each call's extents in.
package lower

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Lower returns the program of a graph that has been through the passes. Its memory is not planned yet.
func Lower(g *graph.Graph, d *decide.Decider) (*instr.Program, error) {
	l := &lowerer{
		decider: d, planner: schedule.NewPlanner(d.Config, weightBytes(g)), repeats: 1,
		storage: map[*graph.Value]instr.Ref{}, weights: map[instr.WeightKey]*instr.Buffer{}, tiles: map[tileKey]int{},
		scheduled: map[scheduleKey]decide.Decision{}, offers: map[string]offer{},
	}
	l.roughTotal, l.copies = kind.RoughCyclesOf(d.Target, g), countCopies(g)
	if !d.ShareKernels { // or no advisor is asked
		l.layers = listLayers(g)
	}
	program := &instr.Program{Name: g.Name}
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
	return program, l.chooseKernels()
}

type lowerer struct {
	decider *decide.Decider
	planner *schedule.Planner

	body    []instr.Instr // the block that is being built
	repeats float64       // how often it is expected to run
	storage map[*graph.Value]instr.Ref
	weights map[instr.WeightKey]*instr.Buffer

	launches   []*launch
	tiles      map[tileKey]int
	scheduled  map[scheduleKey]decide.Decision
	offers     map[string]offer
	copies     map[copyKey]int
	roughTotal float64
	layers     layers
}

// graph lowers g so that it reads and writes row-major tensors at the given addresses, which do not overlap.
func (l *lowerer) graph(g *graph.Graph, inputs, outputs []instr.Ref) {
	for i, v := range g.Inputs {
		l.storage[v] = inputs[i]
	}
	var copied []int
	for i, v := range g.Outputs {
		if v.Place == nil {
			graph.Failf("the graph has no layouts")
		}
		storage := v.Place.Storage
		_, isBound := l.storage[storage]
		isWhole := sym.Same(v.Count(), storage.Count()) && sym.Same(v.Place.Offset, 0) && v.Place.IsRowMajor()
		if isBound || storage.Constant() != nil || !isWhole {
			copied = append(copied, i)
			continue
		}
		l.storage[storage] = outputs[i]
	}
	for _, n := range g.Nodes {
		if err := graph.Catch(func() { l.node(n) }); err != nil {
			graph.Failf("node %q: %w", n.Label(), err)
		}
	}
	for _, i := range copied {
		v := g.Outputs[i]
		l.copy(fmt.Sprint("output ", g.OutputNames[i]), v.Node, rowMajor(outputs[i], v.Type), l.operand(v))
	}
}

func (l *lowerer) node(n *graph.Node) {
	switch op := n.Op.(type) {
	case graph.Constant, graph.View:
	case graph.Concat:
		l.concat(n, op.Axis)
	case graph.Call:
		l.graph(op.Body, l.refs(n.Inputs), l.refs(n.Outputs))
	case graph.If:
		l.branch(n, op)
	case graph.Loop:
		l.loop(n, op)
	default:
		l.kernel(n)
	}
}

// concat copies the parts that were not written in place.
func (l *lowerer) concat(n *graph.Node, axis int) {
	whole, start := n.Output().Place, sym.Of(0)
	for _, v := range n.Inputs {
		window := graph.Place{Storage: whole.Storage, Layout: whole.Narrowed(axis, start, v.Shape[axis])}
		if v.Place.Storage != window.Storage || !sym.Same(v.Place.Offset, window.Offset) ||
			!sym.Shape(v.Place.Strides).Same(window.Strides) {
			l.copy(n.Label(), n, l.operand(&graph.Value{Type: v.Type, Place: &window}), l.operand(v))
		}
		start = sym.Add(start, v.Shape[axis])
	}
}
