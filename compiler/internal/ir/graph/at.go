package graph

import "github.com/nnc/nnc/compiler/internal/ir/sym"

// At returns a copy of g with the constant shapes that it has for these values of its scope's symbols, which must pass
// the guards. It adds no guard, so the interpreter can try one open graph on many shapes. The copy has no places.
func (g *Graph) At(symbols []int) (fixed *Graph, err error) {
	err = Catch(func() { fixed = point(symbols).graph(g) })
	return fixed, err
}

// point holds a value for each symbol of a scope.
type point []int

func (p point) graph(g *Graph) *Graph {
	b := NewBuilder(g.Name, nil)
	for _, v := range g.Inputs {
		b.Input(v.Name, sym.Type{DType: v.DType, Shape: p.ints(v.Shape)})
	}
	return b.Finish(b.splice(g, b.graph.Inputs, p.op), g.OutputNames)
}

func (p point) ints(open []sym.Int) []sym.Int {
	values := make([]sym.Int, len(open))
	for i, x := range open {
		values[i] = sym.Of(x.At(p))
	}
	return values
}

func (p point) op(op Op) Op {
	switch op := op.(type) {
	case Numbers:
		return Numbers{op.Shape, p.ints(op.Values)}
	case Iota:
		return Iota{sym.Of(op.Count.At(p))}
	case Reshape:
		return Reshape{p.ints(op.Shape)}
	case Slice:
		return Slice{p.ints(op.Start), op.Step, p.ints(op.Shape)}
	case Broadcast:
		return Broadcast{p.ints(op.Shape)}
	case Pad:
		return Pad{p.ints(op.Before), p.ints(op.After)}
	case Fused:
		return Fused{p.op(op.Anchor), op.Arity, op.Epilogue}
	case Loop:
		return Loop{p.graph(op.Body), op.Carried, sym.Of(op.Capacity.At(p))}
	case Region:
		bodies := op.Bodies()
		for i, body := range bodies {
			bodies[i] = p.graph(body)
		}
		return op.WithBodies(bodies)
	}
	return op
}
