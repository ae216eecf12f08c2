package graph

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A model's state is bytes that last from one run to the next. They start as zeros.

// Recall has no inputs, and gives the part of the state at an offset.
type Recall struct {
	Offset int
	Type   tensor.Type
}

// Infer implements Op.
func (op Recall) Infer(in []sym.Type) ([]sym.Type, error) {
	return []sym.Type{sym.TypeOf(op.Type)}, arity(in, 0)
}

// Remember writes its first input to the state at an offset, and gives true. Its second input is the Recall of the same
// part, which therefore comes first.
type Remember struct{ Offset int }

// Infer implements Op.
func (Remember) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := arity(in, 2); err != nil {
		return nil, err
	}
	if !in[0].Equal(in[1]) {
		return nil, fmt.Errorf("the state changes from %v to %v", in[1], in[0])
	}
	return result(tensor.Bool, nil), nil
}

// After returns x, in a form that keeps a Remember in the graph.
func (b *Builder) After(remembered, x *Value) *Value {
	return b.Apply(Select, remembered, x, b.Scalar(x, 0))
}

// StateBytes returns the size of the state that g keeps.
func (g *Graph) StateBytes() (bytes int) {
	for _, n := range g.Nodes {
		if op, ok := n.Op.(Recall); ok {
			bytes = max(bytes, op.Offset+op.Type.Bytes())
		}
	}
	return bytes
}
