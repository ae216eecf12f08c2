package interp

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// blockSize is how many elements of a Map are computed at a time, so that its temporaries stay in cache.
const blockSize = 4096

// mapElements cuts the output into blocks along its outer axes.
func mapElements(ctx context.Context, expr graph.Expr, in []*tensor.Tensor, out *tensor.Tensor) error {
	rest, steps := out.Data, slices.Repeat([]int{1}, out.Rank())
	layouts := make([]sym.Layout, len(in))
	for i, t := range in {
		layouts[i] = sym.LayoutOf(t).Broadcast(sym.Ints(out.Shape...))
	}
	var fill func(start []int, shape tensor.Shape) error
	fill = func(start []int, shape tensor.Shape) error {
		if shape.Count() <= blockSize {
			operands := make([]*tensor.Tensor, len(in))
			for i, t := range in {
				operands[i] = layouts[i].Sliced(sym.Ints(start...), steps, sym.Ints(shape...)).Select(t)
			}
			rest = rest[copy(rest, evaluateExpr(expr, operands, shape).Data):]
			return ctx.Err()
		}
		axis := slices.IndexFunc(shape, func(extent int) bool { return extent > 1 })
		half := shape[axis] / 2
		if err := fill(start, shape.With(axis, half)); err != nil {
			return err
		}
		return fill(tensor.Shape(start).With(axis, start[axis]+half), shape.With(axis, shape[axis]-half))
	}
	return fill(make([]int, out.Rank()), out.Shape)
}

// evaluateExpr takes operands that all have the given shape.
func evaluateExpr(expr graph.Expr, operands []*tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	results := make([]*tensor.Tensor, len(expr))
	for i, step := range expr {
		if step.Op == graph.Operand {
			results[i] = operands[step.Args[0]]
			continue
		}
		args := make([]*tensor.Tensor, step.Op.Arity())
		for a := range args {
			args[a] = results[step.Args[a]]
		}
		results[i] = tensor.New(step.DType, shape)
		evaluateStep(step, args, results[i])
	}
	return results[len(expr)-1]
}

func evaluateStep(step graph.Step, args []*tensor.Tensor, out *tensor.Tensor) {
	switch {
	case step.Op == graph.Literal:
		copy(out.Data, bytes.Repeat(tensor.Scalar(step.DType, step.Value()).Data, out.Count()))
	case step.Op == graph.Bitcast:
		copy(out.Data, args[0].Data)
	case step.Op == graph.Cast:
		cast(args[0], out)
	case step.Op == graph.Saturate:
		saturate(args[0], out)
	case step.Op == graph.MulHigh:
		ys, addends := widen[int64](args[1]), widen[int64](args[2])
		for i, x := range widen[int64](args[0]) {
			out.SetInt(i, addends[i]+(x*ys[i]+1<<31)>>32)
		}
	case step.Op == graph.RoundedProduct:
		for i := range out.Count() {
			out.SetInt(i, int64(math.RoundToEven(args[0].Float(i)*args[1].Float(i))))
		}
	case step.Op == graph.Lookup:
		table := step.Elements()
		for i, index := range tensor.Elements[int32](args[0]) {
			out.SetInt(i, table.Int(min(int(uint32(index)), table.Count()-1)))
		}
	case step.Op == graph.Select:
		size := out.DType.Size()
		for i, condition := range args[0].Data {
			chosen := args[2]
			if condition != 0 {
				chosen = args[1]
			}
			copy(out.Data[i*size:(i+1)*size], chosen.Data[i*size:])
		}
	case step.Op == graph.Not && out.DType == tensor.Bool:
		apply(func(x, _ int64) int64 { return 1 - x }, args, out)
	case out.DType == tensor.Float32 && (step.Op == graph.Mul || step.Op == graph.Sub):
		left, right := tensor.Elements[float32](args[0]), tensor.Elements[float32](args[1])
		scaleOrShift(step.Op, left, right, tensor.Elements[float32](out))
	case args[0].DType.IsFloat():
		apply(floatOp(step.Op), args, out)
	case args[0].DType.IsUnsigned():
		apply(integerOp[uint64](step.Op), args, out)
	default:
		apply(integerOp[int64](step.Op), args, out)
	}
}

// apply calls f on each pair of elements. A unary operator gets its argument twice.
func apply[W wide](f func(x, y W) W, args []*tensor.Tensor, out *tensor.Tensor) {
	xs := widen[W](args[0])
	ys := xs
	if len(args) == 2 {
		ys = widen[W](args[1])
	}
	for i, x := range xs {
		xs[i] = f(x, ys[i])
	}
	narrow(out, xs)
}

// scaleOrShift gives what apply would, several times sooner, for the operators that are folded over whole weights.
func scaleOrShift(op graph.ScalarOp, xs, ys, out []float32) {
	for i, x := range xs {
		if op == graph.Mul {
			out[i] = x * ys[i]
		} else {
			out[i] = x - ys[i]
		}
	}
}
