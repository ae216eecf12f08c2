package cgen

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// exprBuilder spells expressions in tests.
type exprBuilder struct{ graph.Expr }

func (b *exprBuilder) operand(dtype tensor.DType, index int) int {
	return b.Add(graph.OperandStep(dtype, index))
}

func (b *exprBuilder) literal(value float64) int {
	return b.Add(graph.LiteralStep(tensor.Float32, value))
}

func (b *exprBuilder) cast(arg int, dtype tensor.DType) int {
	return b.Add(graph.Step{Op: graph.Cast, DType: dtype, Args: [3]int{arg}})
}

func (b *exprBuilder) apply(op graph.ScalarOp, args ...int) int {
	step := graph.Step{Op: op, DType: b.Expr[args[len(args)-1]].DType}
	if op.IsComparison() {
		step.DType = tensor.Bool
	}
	copy(step.Args[:], args)
	return b.Add(step)
}

// scaleAndShift is x0 * x1 + x2.
func scaleAndShift() graph.Expr {
	var b exprBuilder
	product := b.apply(graph.Mul, b.operand(tensor.Float32, 0), b.operand(tensor.Float32, 1))
	b.apply(graph.Add, product, b.operand(tensor.Float32, 2))
	return b.Expr
}

var allTypes = []tensor.DType{
	tensor.Float32, tensor.Int64, tensor.Uint16, tensor.Int8,
	tensor.Float64, tensor.Float16, tensor.Bool, tensor.BFloat16,
	tensor.Int16, tensor.Int32, tensor.Uint8, tensor.Uint32, tensor.Uint64,
}

// edges returns a vector of the values at which operators tend to go wrong.
func edges(dtype tensor.DType) *tensor.Tensor {
	floats := []float64{
		0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 300.3, 3e9, 2049, 2051, 65519, 65520,
		6e-8, 3e-5, 1 << 31, 1 << 63, 1 << 64, math.Inf(1), math.NaN(),
	}
	integers := []int64{
		0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128, 1<<15 - 1, 1 << 15,
		1<<31 - 1, 1 << 31, 1<<60 + 1<<36 + 1, math.MaxInt64, math.MinInt64,
	}
	values := tensor.New(dtype, tensor.Shape{2 * len(floats)})
	for i := range values.Count() {
		if sign := 1 - i%2*2; dtype.IsFloat() {
			values.SetFloat(i, float64(sign)*floats[i/2])
		} else {
			values.SetInt(i, int64(sign)*integers[i/2])
		}
	}
	return values
}

// agreeOnEach checks several expressions of two operands, on all pairs of edges, in a single kernel:
// a third operand selects among them. Each is given as the step that holds its result.
func (r *rig) agreeOnEach(b *exprBuilder, x, y *tensor.Tensor, results []int) {
	choice := tensor.New(tensor.Float32, tensor.Shape{len(results), 1, 1})
	chosen := results[0]
	for i, result := range results {
		choice.SetFloat(i, float64(i))
		isChosen := b.apply(graph.Equal, b.operand(tensor.Float32, 2), b.literal(float64(i)))
		chosen = b.apply(graph.Select, isChosen, result, chosen)
	}
	r.agree(graph.Map{Expr: b.Expr}, dense,
		given(x.Reshaped(tensor.Shape{1, 1, x.Count()})), given(y.Reshaped(tensor.Shape{1, y.Count(), 1})),
		given(choice))
}

// applyAll applies each of the operators that is defined on a type, and casts comparisons back to it.
func applyAll(dtype tensor.DType, wanted func(graph.Expr) bool) (*exprBuilder, []int) {
	all := &exprBuilder{}
	var results []int
	for op := graph.Add; op < graph.Select; op++ {
		var one exprBuilder
		result := one.apply(op, []int{one.operand(dtype, 0), one.operand(dtype, 1)}[:op.Arity()]...)
		if op.IsComparison() {
			one.cast(result, dtype)
		}
		_, err := (graph.Map{Expr: one.Expr}).Infer([]sym.Type{{DType: dtype}, {DType: dtype}})
		if err == nil && wanted(one.Expr) {
			results = append(results, all.Append(one.Expr, func(i int) int { return all.operand(dtype, i) }))
		}
	}
	return all, results
}

func TestScalarOperators(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, dtype := range some(4, allTypes...) {
			if b, results := applyAll(dtype, func(graph.Expr) bool { return true }); results != nil {
				r.agreeOnEach(b, edges(dtype), edges(dtype), results)
			}
		}
		var b exprBuilder
		b.apply(graph.Gelu, b.operand(tensor.Float64, 0))
		r.agree(graph.Map{Expr: b.Expr}, dense, r.place(tensor.Float64, dense(50)))
	})
}

func TestVectorOperators(t *testing.T) {
	withRig(t, func(r *rig) {
		b, results := applyAll(tensor.Float32, graph.Expr.IsVector)
		x, y := b.operand(tensor.Float32, 0), b.operand(tensor.Float32, 1)
		for _, bound := range []float64{-2, math.NaN()} {
			results = append(results,
				b.apply(graph.Maximum, x, b.literal(bound)), b.apply(graph.Minimum, b.literal(bound), x))
		}
		p, q := b.cast(x, tensor.Bool), b.apply(graph.Less, y, b.literal(1))
		masks := []int{b.apply(graph.Not, p), b.apply(graph.Select, b.apply(graph.Less, x, y), p, q)}
		for _, op := range []graph.ScalarOp{graph.And, graph.Or, graph.Xor, graph.Equal, graph.Less, graph.LessEqual} {
			masks = append(masks, b.apply(op, p, q))
		}
		for _, mask := range masks {
			results = append(results, b.cast(mask, tensor.Float32))
		}
		r.agreeOnEach(b, edges(tensor.Float32), edges(tensor.Float32), results)
		if family := r.trials[0].launch.Family; family != "map" {
			t.Errorf("the expression ran in %s", family)
		}
	})
}

func TestIntegerLanes(t *testing.T) {
	withRig(t, func(r *rig) {
		narrow := some(1, tensor.Int8, tensor.Int32, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Bool)
		for _, dtype := range narrow {
			b, results := applyAll(dtype, graph.Expr.FitsLanes)
			r.agreeOnEach(b, edges(dtype), edges(dtype), results)
			assert.Equal(t, "map", r.trials[len(r.trials)-1].launch.Family)
		}
	})
}

func TestCastsOnLanes(t *testing.T) {
	types := []tensor.DType{
		tensor.Float32, tensor.Float16, tensor.Int32, tensor.BFloat16,
		tensor.Bool, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16,
	}
	withRig(t, func(r *rig) {
		for _, from := range some(2, types...) {
			// Results are gathered in both wide types, since neither holds all of them.
			for _, wide := range []tensor.DType{tensor.Float32, tensor.Int32} {
				var b exprBuilder
				var results []int
				for _, to := range types {
					results = append(results, b.cast(b.cast(b.operand(from, 0), to), wide))
				}
				r.agreeOnEach(&b, edges(from), tensor.Scalar(from, 0), results)
				assert.Equal(t, "map", r.trials[len(r.trials)-1].launch.Family)
			}
		}
	})
}

func TestCasts(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, from := range some(2, allTypes...) {
			var b exprBuilder
			var results []int
			for _, to := range allTypes {
				result := b.cast(b.operand(from, 0), to)
				if to.IsFloat() { // Compare bits, but not those of NaN.
					wide := b.cast(result, tensor.Float64)
					isNumber := b.apply(graph.Equal, wide, wide)
					wide = b.apply(graph.Select, isNumber, wide, b.Add(graph.LiteralStep(tensor.Float64, 42)))
					result = b.Add(graph.Step{Op: graph.Bitcast, DType: tensor.Int64, Args: [3]int{wide}})
				}
				results = append(results, b.cast(result, tensor.Int64))
			}
			r.agreeOnEach(&b, edges(from), tensor.Scalar(from, 0), results)
		}
	})
}

func TestProductsAreRoundedBeforeFloor(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Int32} {
			// The product rounds up to 7, which a fused multiply-add would not see.
			b := exprBuilder{scaleAndShift()}
			b.cast(b.apply(graph.Floor, len(b.Expr)-1), dtype)
			filled := func(value float32) placed {
				return given(tensor.Of(tensor.Shape{9}, slices.Repeat([]float32{value}, 9)))
			}
			r.agree(graph.Map{Expr: b.Expr}, dense, filled(0.7), filled(10), filled(-7))
		}
	})
}
