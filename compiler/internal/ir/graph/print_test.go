package graph

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestValuesKeepTheirNumbersAsAGraphChanges(t *testing.T) {
	b := NewBuilder("g", nil)
	y := b.Apply(Exp, b.Apply(Neg, b.Input("x", sym.Type{DType: tensor.Float32, Shape: sym.Dims(2)})))
	y.Name = "y"
	g := b.Finish([]*Value{b.Apply(Abs, y)}, nil)
	var p Printer
	before := p.Print(g)
	require.NoError(t, g.Rewrite(nil, func(b *Builder, n *Node) []*Value {
		if n.Output() != y {
			return nil
		}
		return []*Value{b.Apply(Tanh, g.Inputs[0])}
	}))
	after := p.Print(g)
	require.Equal(t, "  %2: float32[2] = Map{tanh($0)}(%0)", after[1].Text)
	require.Equal(t, before[3:], after[2:])
}
