package arrange

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Ports are the storages that stand for the memory of a graph's caller.
type Ports struct{ Inputs, Outputs []*graph.Value }

// sequenceOf lists a graph's work, with a copy for each part of a concatenation and each output that was not written
// in its place.
func sequenceOf(g *graph.Graph) (*band.Sequence, Ports) {
	ports, isGiven := Ports{Inputs: g.Inputs}, map[*graph.Value]bool{}
	for _, v := range g.Inputs {
		isGiven[v] = true
	}
	var works []band.Work
	for _, n := range g.Nodes {
		switch op := n.Op.(type) {
		case graph.Constant, graph.View:
		case graph.Concat:
			works = append(works, joins(n, op.Axis)...)
		default:
			works = append(works, band.Work{Node: n, Name: n.Label()})
		}
	}
	for i, v := range g.Outputs {
		storage := v.Place.Storage
		isWhole := sym.Same(v.Count(), storage.Count()) && sym.Same(v.Place.Offset, 0) && v.Place.IsRowMajor()
		if isGiven[storage] || storage.Constant() != nil || !isWhole {
			storage = stored(v, sym.RowMajor(v.Shape))
			works = append(works, copyOf("output "+g.OutputNames[i], v.Node, storage, v))
		}
		isGiven[storage], ports.Outputs = true, append(ports.Outputs, storage)
	}
	isIdle := func(w band.Work) bool { return !w.Info().Region && w.Output().Shape.IsEmpty() }
	return band.NewSequence(slices.DeleteFunc(works, isIdle), func(v *graph.Value) bool { return isGiven[v] }), ports
}

func joins(n *graph.Node, axis int) (copies []band.Work) {
	whole, start := n.Output().Place, sym.Of(0)
	for _, v := range n.Inputs {
		window := whole.Narrowed(axis, start, v.Shape[axis])
		if v.Place.Storage != whole.Storage || !sym.Same(v.Place.Offset, window.Offset) ||
			!sym.Shape(v.Place.Strides).Same(window.Strides) {
			copies = append(copies, copyOf(n.Label(), n, band.View(n.Output(), whole.Storage, window), v))
		}
		start = sym.Add(start, v.Shape[axis])
	}
	return copies
}

// stored returns a value of like's name and element type, with storage of its own in a dense layout.
func stored(like *graph.Value, layout sym.Layout) *graph.Value {
	v := band.View(like, nil, layout)
	v.Place.Storage = v
	return v
}

// copyOf returns a copy on behalf of a node, which may be nil.
func copyOf(name string, behalf *graph.Node, to, from *graph.Value) band.Work {
	return workOf(name+" (copy)", behalf, graph.Map{Expr: graph.Identity(to.DType)}, to, from)
}

func workOf(name string, behalf *graph.Node, op graph.Op, out *graph.Value, in ...*graph.Value) band.Work {
	n := &graph.Node{Op: op, Outputs: []*graph.Value{out}, Inputs: in}
	if behalf != nil {
		n.Sources, n.Sites = behalf.Sources, behalf.Sites
	}
	return band.Work{Node: n, Name: name}
}

// withOperands returns the work with its operands replaced. If none changes it keeps its node, and so its prices.
func withOperands(w band.Work, replace func(v *graph.Value, isInput bool) *graph.Value) band.Work {
	n := *w.Node
	n.Outputs, n.Inputs = slices.Clone(n.Outputs), slices.Clone(n.Inputs)
	for i, v := range n.Outputs {
		n.Outputs[i] = replace(v, false)
	}
	for i, v := range n.Inputs {
		n.Inputs[i] = replace(v, true)
	}
	if !slices.Equal(n.Outputs, w.Outputs) || !slices.Equal(n.Inputs, w.Inputs) {
		w.Node = &n
	}
	return w
}
