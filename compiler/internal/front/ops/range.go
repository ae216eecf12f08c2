package ops

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Range counts from start up to limit, in steps of delta. Each is one number.
func (b *Builder) Range(start, limit, delta value) value {
	start, limit, delta = b.Single(start), b.Single(limit), b.Single(delta)
	if step := delta.Constant(); step != nil && step.Float(0) == 0 {
		failf("delta is zero")
	}
	var count sym.Int
	if start.DType.IsInteger() {
		count = b.countOfIntegers(start, limit, delta)
	} else {
		count = b.countOfFloats(start, limit, delta)
	}
	if count.Example() > MaxTable {
		failf("a range of %v elements is past the limit of %d", count, MaxTable)
	}
	return b.Add(b.Mul(b.Cast(b.Iota(sym.Max(count, 0)), start.DType), delta), start)
}

func (b *Builder) countOfIntegers(start, limit, delta value) sym.Int {
	sizes := b.SizesOfEach(b.Sub(b.Cast(limit, tensor.Int64), b.Cast(start, tensor.Int64)), delta)
	span, step := sizes[0][0], sizes[1][0]
	if sym.AtMost(step, 0) {
		if sym.Equal(step, 0) {
			failf("delta is zero")
		}
		span, step = sym.Mul(span, -1), sym.Mul(step, -1)
	}
	return sym.Add(sym.Div(sym.Sub(span, 1), step), 1) // CeilDiv could overflow
}

func (b *Builder) countOfFloats(start, limit, delta value) sym.Int {
	count := b.Apply(graph.Ceil, b.Div(b.Cast(b.Sub(limit, start), tensor.Float64), b.Cast(delta, tensor.Float64)))
	if _, isArithmetic := graph.Unknowns(count); !isArithmetic { // every count that is not finite becomes the largest
		count = b.KeepWhere(b.Less(b.Apply(graph.Abs, count), b.Scalar(count, math.Inf(1))), count, math.Inf(1))
	}
	size := b.Size(count)
	if size.Is(math.MaxInt64) {
		failf("delta is zero, or a bound is not finite")
	}
	return size
}
