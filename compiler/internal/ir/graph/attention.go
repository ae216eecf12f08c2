package graph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Attention takes queries, transposed keys, values and further operands, and gives
// softmax(Scores(queries x keys)) x values, with the softmax along the last axis. Scores is an epilogue, as in Fused.
type Attention struct {
	Scores Expr
	// ZeroesNaN replaces NaN in the softmax by 0, as PyTorch does for a query from which every key is hidden.
	ZeroesNaN bool
}

// AttentionArity is the number of inputs ahead of the operands of Scores.
const AttentionArity = 3

func (op Attention) scores() Fused { return Fused{MatMul{}, 2, op.Scores} }

// Infer implements Op.
func (op Attention) Infer(in []sym.Type) ([]sym.Type, error) {
	if len(in) < AttentionArity {
		return nil, arity(in, AttentionArity)
	}
	scores, err := op.scores().Infer(slices.Concat(in[:2], in[AttentionArity:]))
	if err != nil {
		return nil, err
	}
	return MatMul{}.Infer([]sym.Type{scores[0], in[2]})
}

// Expand implements Composite.
func (op Attention) Expand(b *Builder, in []*Value) []*Value {
	scores := b.Node(op.scores(), slices.Concat(in[:2], in[AttentionArity:])...)[0]
	weights := b.Node(Softmax{scores.Rank() - 1}, scores)[0]
	if op.ZeroesNaN {
		weights = b.Apply(Select, b.Apply(Equal, weights, weights), weights, b.Scalar(weights, 0))
	}
	return []*Value{b.MatMul(weights, in[2])}
}
