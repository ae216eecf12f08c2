package graph

import (
	"cmp"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// At returns a copy of g with the constant shapes that it has for these values of its scope's symbols, which must pass
// the guards. It adds no guard, so the interpreter can try one open graph on many shapes. The copy has no places.
func (g *Graph) At(symbols []int) (*Graph, error) {
	return g.at(func(x sym.Int) int { return x.At(symbols) })
}

// AtExample is At for the scope's example.
func (g *Graph) AtExample() (*Graph, error) { return g.at(sym.Int.Example) }

func (g *Graph) at(p point) (fixed *Graph, err error) {
	err = Catch(func() { fixed = p.graph(g) })
	return fixed, err
}

// point gives each Int of a scope its value.
type point func(sym.Int) int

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
		values[i] = sym.Of(p(x))
	}
	return values
}

func (p point) op(op Op) Op {
	switch op := op.(type) {
	case Numbers:
		return Numbers{op.Shape, p.ints(op.Values)}
	case Iota:
		return Iota{sym.Of(p(op.Count))}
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
		return Loop{p.graph(op.Body), op.Carried, sym.Of(p(op.Capacity))}
	case Region:
		bodies := op.Bodies()
		for i, body := range bodies {
			bodies[i] = p.graph(body)
		}
		return op.WithBodies(bodies)
	}
	return op
}

// infer stops the build if op does not fit its inputs. The message has the example's numbers, which users know.
func infer(op Op, in []sym.Type) []sym.Type {
	out, err := op.Infer(in)
	if err == nil {
		return out
	}
	example, plain := point(sym.Int.Example), make([]sym.Type, len(in))
	for i, typ := range in {
		plain[i] = sym.TypeOf(typ.Example())
	}
	_, plainErr := example.op(op).Infer(plain)
	panic(failure{cmp.Or(plainErr, err)})
}

// atExample returns a part of a message with the example's numbers in place of symbols.
func atExample(part any) any {
	switch part := part.(type) {
	case sym.Int:
		return part.Example()
	case []sym.Int:
		return []int(sym.Shape(part).Example())
	case sym.Shape:
		return part.Example()
	case sym.Type:
		return part.Example()
	case []sym.Type:
		types := make([]tensor.Type, len(part))
		for i, typ := range part {
			types[i] = typ.Example()
		}
		return types
	}
	return part
}
