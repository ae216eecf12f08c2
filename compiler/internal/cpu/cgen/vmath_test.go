package cgen

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestVectorMathsErrorBounds(t *testing.T) {
	const flushed = 2e-38 // results this small may be 0
	gelu := func(x float64) float64 { return max(x, -100) * math.Erfc(-x/math.Sqrt2) / 2 }
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	bounds := []struct {
		op                 graph.ScalarOp
		exact              func(float64) float64
		relative, absolute float64 // the error is within their sum
	}{
		{graph.Exp, math.Exp, 2.5e-7, flushed},
		{graph.Log, math.Log, 1.5e-7, 0},
		{graph.Log1p, math.Log1p, 2.5e-7, 0},
		{graph.Sin, math.Sin, 2e-7, 1e-9},
		{graph.Cos, math.Cos, 2e-7, 1e-9},
		{graph.Tanh, math.Tanh, 3e-7, flushed},
		{graph.Erf, math.Erf, 3e-7, flushed},
		{graph.Sigmoid, sigmoid, 0, 2.5e-7},
		{graph.Sigmoid, sigmoid, 5e-6, 5 * flushed},
		{graph.Gelu, gelu, 1e-7, 2.5e-7},
	}
	xs := []float32{
		float32(math.Inf(1)), float32(math.Inf(-1)), math.MaxFloat32,
		-math.MaxFloat32, math.SmallestNonzeroFloat32, 1, 88.72283, 88.72284,
	}
	for bits, step := 0, (1<<32)/times(100_003, 1_000_003); bits < 1<<32; bits += step {
		xs = append(xs, math.Float32frombits(uint32(bits)), float32(bits)/(1<<32)*20-10)
	}
	xs = append(xs, make([]float32, 16)...) // so that no vector below holds a huge angle
	for x := float32(-8200); x < 8200; x += 0.73 {
		xs = append(xs, x)
	}
	x := given(tensor.Of(tensor.Shape{len(xs)}, xs))

	withRig(t, func(r *rig) {
		for _, bound := range bounds {
			var b exprBuilder
			b.apply(bound.op, b.operand(tensor.Float32, 0))
			r.add(graph.Map{Expr: b.Expr}, x, []placed{x}, func(_ string, _ byte, results *tensor.Tensor) {
				for i, x := range xs {
					got, want := results.Float(i), bound.exact(float64(x))
					isNear := math.Abs(got-want) <= bound.relative*math.Abs(want)+bound.absolute && !math.IsInf(want, 0)
					if !isClose(got, float64(float32(want)), 0) && !isNear {
						require.Failf(t, "too far", "%v(%v) is %v, not %v", bound.op, x, got, want)
					}
				}
			})
		}
	})
}
