package cgen

import (
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// LaunchFor returns the launch of a kernel that takes no schedule.
func LaunchFor(t *target.Target, op graph.Op, out Operand, in []Operand) Launch {
	epilogue := graph.Identity(out.DType)
	if fused, ok := op.(graph.Fused); ok {
		op, epilogue = fused.Anchor, fused.Epilogue
	}
	switch op := op.(type) {
	case graph.Map:
		return Map(t, op.Expr, out, in)
	case graph.Reduce:
		return Reduce(t, op, epilogue, out, in)
	case graph.Softmax:
		return Softmax(t, op, out, in[0])
	case graph.Normalize:
		return Normalize(t, op, epilogue, out, in)
	case graph.Gather:
		return Gather(op, out, in[0], in[1])
	case graph.Scan:
		return Scan(op, out, in[0])
	case graph.Sort:
		return Sort(op, out, in[0])
	case graph.Forest:
		return Forest(op, out, in)
	case graph.Entropy:
		family := "entropy"
		if op.CountsRuns {
			family = instr.RunNumberFamily
		}
		return Launch{Family: family, Params: []Param{fixedParam("bytes", out.DType.Size())}, Tasks: sym.Of(1)}
	case graph.Recall:
		return stateLaunch(false, op.Offset, out)
	case graph.Remember:
		return stateLaunch(true, op.Offset, in[0])
	case graph.Numbers:
		return Numbers(op.Values...)
	case graph.Iota:
		return Iota(op.Count)
	case graph.Check:
		return Launch{Family: "check", Params: []Param{fixedParam("status", int(op.Fault))}, Tasks: sym.Of(1)}
	case graph.Scatter:
		return Scatter(op, out, in[0], in[1], in[2])
	case graph.Conv:
		return PlainConv(op, out, in[0], in[1])
	case graph.Pool:
		return PlainPool(op, out, in[0])
	case graph.MatMul:
		return PlainMatMul(out, in[0], in[1])
	}
	panic("no kernel for " + graph.OpName(op))
}

func stateLaunch(remembers bool, offset int, part Operand) Launch {
	bytes := sym.Mul(part.Shape.Count(), part.DType.Size())
	params := []Param{fixedParam("remembers", flag(remembers)), param("offset", offset), param("bytes", bytes)}
	return Launch{Family: "state", Params: params, Tasks: sym.Of(1)}
}

// Untuned returns the launch of a node that takes no schedule, and whose values have their places.
func Untuned(t *target.Target, n *graph.Node) Launch {
	described := func(v *graph.Value) Operand { return Operand{DType: v.DType, Layout: v.Place.Layout} }
	in := make([]Operand, len(n.Inputs))
	for i, v := range n.Inputs {
		in[i] = described(v)
	}
	return LaunchFor(t, n.Op, described(n.Output()), in)
}
