package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Attention is the product that gives the scores, and the one with values of that Width which follows their softmax.
type Attention struct {
	Scores Gemm
	Width  int

	values, result matrixStrides
}

func describeAttention(n *graph.Node) *Attention {
	out, queries, keys := n.Output(), n.Inputs[0], n.Inputs[1]
	last := out.Rank() - 1
	a := &Attention{Width: out.Shape[last], Scores: Gemm{
		Result: Result{Columns: keys.Shape[last], Epilogue: n.Op.(graph.Attention).Scores, arity: graph.AttentionArity},
		Rows:   out.Shape[last-1], Depth: queries.Shape[last],
	}}
	var leading []tensor.Layout
	var strides []matrixStrides
	for i, v := range slices.Concat(n.Outputs, n.Inputs) {
		l := v.Place.Broadcast(slices.Concat(out.Shape[:last-1], v.Shape[last-1:]))
		if i > graph.AttentionArity {
			l = l.Broadcast(out.Shape.With(last, a.Scores.Columns))
		}
		leading = append(leading, tensor.Layout{Shape: l.Shape[:last-1], Strides: l.Strides[:last-1]})
		strides = append(strides, matrixStrides{row: l.Strides[last-1], column: unitIfSingle(l, last)})
	}
	a.Scores.setBatches(tensor.Collapse(leading...), strides)
	a.result, a.Scores.a, a.Scores.b, a.values = strides[0], strides[1], strides[2], strides[3]
	a.Scores.strides = strides[graph.AttentionArity:]
	return a
}

// ElementBytes implements Tuned.
func (a *Attention) ElementBytes() int { return 4 }

// Launch implements Tuned.
func (a *Attention) Launch(s Tiling) Launch {
	scores, block := a.Scores, min(s.BlockRows, a.Scores.Rows)
	padded := pointStride(scores.Columns)
	scores.strides = slices.Concat([]matrixStrides{{row: padded, column: 1}}, scores.strides[1:])
	product := scores.Launch(s)
	for i := range product.Params {
		product.Params[i].Name = "scores." + product.Params[i].Name
	}
	return Launch{
		Family: "attention", Prelude: product.Prelude,
		Params: slices.Concat(product.Params, a.values.params("values", param),
			a.result.params("result", fixedParam), []Param{param("width", a.Width)}),
		Tasks: scores.Batches() * tensor.CeilDiv(scores.Rows, block),
		Scratch: 4 * (s.Panel()*(s.Panels(scores.Columns)*scores.Depth+s.Panels(a.Width)*scores.Columns) +
			block*(padded+1)),
	}
}

// Pack implements Tuned.
func (a *Attention) Pack(Tiling) *Packed { return nil }
