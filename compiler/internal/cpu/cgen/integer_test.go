package cgen

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func (r *rig) codeType() tensor.DType {
	return []tensor.DType{tensor.Uint8, tensor.Int8}[r.random.IntN(2)]
}

// codes are half of them at the ends of their range, where sums of 16 bits would saturate.
func (r *rig) codes(dtype tensor.DType, layout sym.Layout) placed {
	p := r.place(dtype, layout)
	low, high := graph.CodeRange(dtype)
	for i := range p.buffer.Count() {
		p.buffer.SetInt(i, int64(min(max(float64(r.between(-128, 384))+low, low), high)))
	}
	return p
}

// middle returns the zero point of symmetric codes.
func middle(dtype tensor.DType, rank int) placed {
	low, _ := graph.CodeRange(dtype)
	return given(tensor.Scalar(dtype, low+128).Reshaped(slices.Repeat(tensor.Shape{1}, rank)))
}

// requantizing scales sums by a power of two, adds signed codes, and gives codes of a type.
func requantizing(sums, codes tensor.DType) graph.Expr {
	f := tensor.Float32
	return graph.Expr{
		graph.OperandStep(sums, 0), graph.OperandStep(tensor.Int8, 1), graph.LiteralStep(f, 0x1p-9),
		{Op: graph.Cast, DType: f}, {Op: graph.Cast, DType: f, Args: [3]int{1}},
		{Op: graph.Mul, DType: f, Args: [3]int{3, 2}},
		{Op: graph.Add, DType: f, Args: [3]int{5, 4}}, {Op: graph.Saturate, DType: codes, Args: [3]int{6}},
	}
}

// agreeOnCodes checks a product of x and random weights, as exact sums or with an epilogue. Each variant is a kernel.
func (r *rig) agreeOnCodes(
	product graph.Op, order []int, x placed, weights tensor.Shape, filterAxis int, s func(Tuned) Tiling,
) {
	rank := len(weights)
	one := slices.Repeat(tensor.Shape{1}, rank)
	w := r.codes(r.codeType(), dense(weights...))
	in := []placed{x, w, r.codes(x.DType, dense(one...)), middle(w.DType, rank)}
	switch r.random.IntN(3) {
	case 0:
		in[3] = r.codes(w.DType, dense(one.With(filterAxis, weights[filterAxis])...))
	case 1: // pairs of products that just fit 16 bits, and some that just do not
		zero := in[3].buffer.Int(0)
		for i := range w.buffer.Count() {
			limit := int64(64 + flag(r.random.IntN(16) == 0))
			w.buffer.SetInt(i, zero+min(max(w.buffer.Int(i)-zero, -limit), limit))
		}
	}
	var op graph.Op = graph.Centered{Product: product}
	if x.DType == tensor.Uint8 {
		shape := r.reference(op, in).Shape
		op = graph.Fused{Anchor: op, Arity: 4, Epilogue: requantizing(tensor.Int32, x.DType)}
		in = append(in, r.codes(tensor.Int8, r.padded(shape, order)))
	}
	r.agreeTuned(op, order, in, true, s)
}

// integerTile takes steps of four mostly, where the target and the weights allow it.
func (r *rig) integerTile(tuned Tuned) Tiling {
	s, p := Tiling{Rows: 6, Vectors: 2}, tuned.(*IntegerProduct)
	if p.Codes.input == tensor.Int8 {
		s = Tiling{Rows: 2, Vectors: 3, Compact: true}
	}
	s.StepCodes, s.HasDotProducts, s.BlockRows = 2, r.target.HasDotProducts, r.between(1, p.Y.Output)
	if p.Codes.IsSymmetric() && (s.HasDotProducts || r.target.ISA != "neon") && r.random.IntN(4) > 0 {
		s.StepCodes = 4
	}
	return s
}

// With a power in the expression, it runs on scalars.
func TestSaturate(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, op := range []graph.ScalarOp{graph.Mul, graph.Pow} {
			var b exprBuilder
			x := b.apply(op, b.operand(tensor.Float32, 0), b.literal(1))
			var results []int
			for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Int8, tensor.Uint16, tensor.Int16} {
				saturated := b.Add(graph.Step{Op: graph.Saturate, DType: dtype, Args: [3]int{x}})
				results = append(results, b.cast(saturated, tensor.Float32))
			}
			r.agreeOnEach(&b, edges(tensor.Float32), tensor.New(tensor.Float32, tensor.Shape{1}), results)
		}
	})
}

func TestIntegerProducts(t *testing.T) {
	withRig(t, func(r *rig) {
		for range 30 {
			depth, order := r.between(1, 90), [][]int{{0, 1, 2, 3}, {0, 2, 1, 3}}[r.random.IntN(2)]
			x := r.codes(r.codeType(), r.padded(tensor.Shape{r.between(1, 2), 3, r.between(1, 30), depth}, order))
			r.agreeOnCodes(graph.MatMul{}, order, x, tensor.Shape{1, 1, depth, r.between(2, 70)}, 3, r.integerTile)
		}
		for range 50 {
			groups := max(r.between(-1, 3), 1)
			w, image, order := r.someWindow(groups*r.between(1, 24), 4, 3)
			layout := r.padded(image, order)
			if w.Size[0] > 1 && r.random.IntN(3) == 0 {
				layout = r.anyLayout(image, 1, 1, 1, 1, -1)
			}
			weights := slices.Concat(tensor.Shape{groups * r.between(2, 40), image[1] / groups}, w.Size)
			conv := graph.Conv{Window: w, Groups: groups}
			r.agreeOnCodes(conv, order, r.codes(r.codeType(), layout), weights, 0, r.integerTile)
		}
	})
}

func (r *rig) winogradTile(points int) Tiling {
	return Tiling{
		Winograd: points, Rows: 6, Vectors: 2, BlockRows: 6 * r.between(1, 3),
		StepCodes: 2, HasDotProducts: r.target.HasDotProducts,
	}
}

func TestIntegerWinograd(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, size := range some(1, []int{3, 3}, []int{3}) {
			for range 10 {
				w := graph.NewWindow(size...)
				image, order := tensor.Shape{r.between(1, 2), 2 * (r.target.Lanes + r.random.IntN(12))}, []int{0}
				for axis, taps := range size {
					w.Before[axis], w.After[axis] = r.random.IntN(taps+1), r.random.IntN(taps)
					image, order = append(image, taps+r.between(1, 14)), append(order, 2+axis)
				}
				order = append(order, 1)
				weights := slices.Concat(tensor.Shape{r.target.Lanes + r.random.IntN(40), image[1]}, size)
				codes := r.codes(r.codeType(), r.padded(image, order))
				r.agreeOnCodes(graph.Conv{Window: w, Groups: 1}, order, codes, weights, 0, func(tuned Tuned) Tiling {
					points := tuned.(*IntegerProduct).WinogradPoints(r.target.Lanes)
					return r.winogradTile(points[r.random.IntN(len(points))])
				})
			}
		}
	})
}

// With 114 channels the largest sum is just within what 6 points leave room for.
func TestIntegerWinogradIsOfferedUpToWhereItWraps(t *testing.T) {
	withRig(t, func(r *rig) {
		for channels, want := range map[int][]int{114: {6, 4}, 116: {4}} {
			x := r.place(tensor.Uint8, channelsLast(1, channels, 6, 6))
			w := r.place(tensor.Int8, dense(16, channels, 3, 3))
			copy(x.buffer.Data, slices.Repeat([]byte{255}, x.buffer.Count()))
			copy(w.buffer.Data, slices.Repeat([]byte{0x80}, w.buffer.Count()))
			in := []placed{x, w, given(tensor.New(tensor.Uint8, tensor.Shape{1, 1, 1, 1})), middle(tensor.Int8, 4)}
			op := graph.Centered{Product: graph.Conv{Window: graph.NewWindow(3, 3), Groups: 1}}
			r.agreeTuned(op, []int{0, 2, 3, 1}, in, true, func(tuned Tuned) Tiling {
				require.Equal(t, want, tuned.(*IntegerProduct).WinogradPoints(r.target.Lanes))
				return r.winogradTile(want[0])
			})
		}
	})
}

func TestIntegerDepthwise(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range 24 {
			w, image, order := r.someWindow(r.between(2, 30), 5, 2)
			last := len(w.Size) - 1 // each width and stride is a kernel of its own
			w.Size[last], w.Dilations[last], w.Strides[last], image[2+last] = 3, 1, 1, image[2+last]+2
			x := r.codes(r.codeType(), r.padded(image, order))
			strip := func(Tuned) Tiling { return Tiling{Rows: 4, Vectors: 1} }
			if r.shipsLittle = i%2 == 1; i%3 == 0 {
				r.agreeTuned(graph.Pool{Window: w, Kind: graph.Max}, order, []placed{x}, false, strip)
				continue
			}
			weights := slices.Concat(tensor.Shape{image[1], 1}, w.Size)
			r.agreeOnCodes(graph.Conv{Window: w, Groups: image[1]}, order, x, weights, 0, strip)
		}
	})
}
