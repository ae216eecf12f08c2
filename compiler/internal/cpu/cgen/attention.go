package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Attention is the product that gives the scores, and the one with values of that Width which follows their softmax.
type Attention struct {
	Scores Gemm
	Width  int

	width          sym.Int
	values, result matrixStrides
	zeroesNaN      bool
}

func describeAttention(n *graph.Node) *Attention {
	out, queries, keys := n.Output(), n.Inputs[0], n.Inputs[1]
	op, last := n.Op.(graph.Attention), out.Rank()-1
	a := &Attention{Width: out.Shape[last].Usual(), width: out.Shape[last], zeroesNaN: op.ZeroesNaN}
	a.Scores.Result = Result{Epilogue: op.Scores, arity: graph.AttentionArity}
	a.Scores.setExtents(out.Shape[last-1], queries.Shape[last], keys.Shape[last])
	var leading []sym.Layout
	var strides []matrixStrides
	for i, v := range slices.Concat(n.Outputs, n.Inputs) {
		l := v.Place.Broadcast(slices.Concat(out.Shape[:last-1], v.Shape[last-1:]))
		if i > graph.AttentionArity {
			l = l.Broadcast(out.Shape.With(last, a.Scores.columns))
		}
		leading = append(leading, sym.Layout{Shape: l.Shape[:last-1], Strides: l.Strides[:last-1]})
		strides = append(strides, matrixStrides{row: l.Strides[last-1], column: unitIfSingle(l, last)})
	}
	a.Scores.setBatches(sym.Collapse(leading...), strides)
	a.result, a.Scores.a, a.Scores.b, a.values = strides[0], strides[1], strides[2], strides[3]
	a.Scores.strides = strides[graph.AttentionArity:]
	return a
}

// ElementBytes implements Tuned.
func (a *Attention) ElementBytes() int { return 4 }

// With more queries than this, packing the keys and values pays.
const mostStreamedQueries = 8

// CanStream reports whether attention_stream.h can compute a, and has few enough queries to.
func (a *Attention) CanStream(lanes int) bool {
	inVectors := func(extent sym.Int) bool { return extent.IsConst() && extent.Fix()%lanes == 0 }
	g := &a.Scores
	return g.rows.IsConst() && g.Rows <= mostStreamedQueries && inVectors(g.depth) && inVectors(a.width) &&
		g.b.row.Is(1) && a.values.column.Is(1)
}

// Launch implements Tuned.
func (a *Attention) Launch(s Tiling) Launch {
	scores, block := a.Scores, sym.Min(s.block(a.Scores.rows, s.Rows), a.Scores.rows)
	padded := pointStride(scores.columns)
	scores.strides = slices.Concat([]matrixStrides{{row: padded, column: sym.Of(1)}}, scores.strides[1:])
	product := scores.Launch(s)
	for i := range product.Params {
		product.Params[i].Name = "scores." + product.Params[i].Name
	}
	family, floats := "attention", sym.Mul(block, sym.Add(padded, 1))
	if s.Streams {
		family = "attention_stream"
	} else {
		keys := sym.Mul(sym.RoundUp(scores.columns, s.Panel()), scores.depth)
		values := sym.Mul(sym.RoundUp(a.width, s.Panel()), scores.columns)
		floats = sym.Add(floats, sym.Add(keys, values))
	}
	if a.zeroesNaN {
		product.Prelude += macro("ZEROES_NAN", 1)
	}
	return Launch{
		Family: family, Prelude: product.Prelude,
		Params: slices.Concat(product.Params, a.values.params("values", param),
			a.result.params("result", fixedParam), []Param{param("width", a.width)}),
		Tasks:   sym.Mul(scores.batchCount(), sym.CeilDiv(scores.rows, block)),
		Scratch: sym.Mul(4, floats),
	}
}

// Pack implements Tuned.
func (a *Attention) Pack(Tiling) *Packed { return nil }
