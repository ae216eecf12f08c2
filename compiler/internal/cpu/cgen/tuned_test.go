package cgen

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// biasResidualRelu reads an operand along the columns, a whole one and one along the rows.
var biasResidualRelu = graph.Expr{
	graph.OperandStep(tensor.Float32, 0), graph.OperandStep(tensor.Float32, 1), graph.OperandStep(tensor.Float32, 2),
	graph.OperandStep(tensor.Float32, 3), graph.LiteralStep(tensor.Float32, -1),
	{Op: graph.Add, DType: tensor.Float32, Args: [3]int{0, 1}},
	{Op: graph.Sub, DType: tensor.Float32, Args: [3]int{5, 2}},
	{Op: graph.Add, DType: tensor.Float32, Args: [3]int{6, 3}},
	{Op: graph.Maximum, DType: tensor.Float32, Args: [3]int{7, 4}},
}

func (r *rig) between(low, high int) int { return low + r.random.IntN(high-low+1) }

// padded returns a layout in that order whose innermost axis is cut from a longer one.
func (r *rig) padded(shape tensor.Shape, order []int) sym.Layout {
	axis := order[len(order)-1]
	longer := sym.Dims(shape.With(axis, shape[axis]+r.random.IntN(2)*3))
	return sym.Ordered(longer, order).Narrowed(axis, sym.Of(0), sym.Of(shape[axis]))
}

// weights returns a constant that keeps sums of so many terms near 1.
func (r *rig) weights(terms int, shape ...int) placed {
	w := r.floats(dense(shape...))
	for i := range w.buffer.Count() {
		drawn := math.Copysign(max(math.Abs(w.buffer.Float(i)), r.leastWeight), w.buffer.Float(i))
		if w.buffer.SetFloat(i, drawn/math.Sqrt(float64(terms))); r.half != 0 {
			w.buffer.SetFloat(i, tensor.Scalar(r.half, w.buffer.Float(i)).Float(0))
		}
	}
	return w
}

// withEpilogue adds biasResidualRelu to an operator whose result has its axes in that order.
func (r *rig) withEpilogue(op graph.Op, order []int, in ...placed) (graph.Op, []placed) {
	shape, columns := r.reference(op, in).Shape, order[len(order)-1]
	alongColumns := slices.Repeat(tensor.Shape{1}, len(shape)).With(columns, shape[columns])
	return graph.Fused{Anchor: op, Arity: len(in), Epilogue: biasResidualRelu},
		append(in, r.floats(dense(alongColumns...)), r.floats(r.padded(shape, order)),
			r.floats(sym.Ordered(sym.Dims(shape.With(columns, 1)), order)))
}

// agreeTuned checks op's tuned kernel under the tiling that choose gives, with random blocks. The first two calls of
// a test are also baked, and in a thorough run every third, or fewer of the integer ones.
func (r *rig) agreeTuned(op graph.Op, order []int, in []placed, constantWeights bool, choose func(Tuned) Tiling) {
	want := r.reference(op, in)
	out := r.place(want.DType, r.padded(want.Shape, order))
	args, n := append([]placed{out}, in...), &graph.Node{Op: op}
	for i, p := range args {
		v := &graph.Value{Type: sym.Type{DType: p.DType, Shape: p.Shape}, Place: &graph.Place{Layout: p.Layout}}
		if (i == 2 || i == 4 && graph.IsCode(p.DType)) && constantWeights { // the weights, and their zero point
			weights := p.value()
			weights.Half = r.half
			v.Node = &graph.Node{Op: graph.Constant{Value: weights}}
		}
		n.Inputs = append(n.Inputs, v)
	}
	n.Outputs, n.Inputs = n.Inputs[:1], n.Inputs[1:]
	tuned := Describe(n)
	s := choose(tuned)
	s.Lanes, s.BlockPanels = r.target.Lanes, r.between(1, 3)
	s.FarInput, s.FarResult = r.random.IntN(2) == 0, r.random.IntN(2) == 0
	s.KeepsTaps = r.shipsLittle
	switch kernel := tuned.(type) {
	case *Gemm:
		s.Unpadded = r.shipsLittle && constantWeights && s.Panels(kernel.Columns) == 1
	case *Convolution:
		s.Unpadded = r.shipsLittle && s.Winograd == 0 && s.Panels(kernel.Columns) == 1
	}
	s.ServesAnyRows = s.FarInput != s.FarResult
	if p := tuned.Pack(s); p != nil {
		args[2] = given(tensor.New(tensor.Float32, tensor.Shape{p.Floats}))
		p.Fill(tensor.Elements[float32](args[2].buffer))
	}
	if scratch, isFixed := tuned.Launch(s).Scratch.Const(); isFixed {
		require.Equal(r, scratch, ScratchBytes(tuned, s), "%v under %+v", op, s)
	}
	// Winograd's transforms multiply by up to 32, and round accordingly.
	check := r.expect(want, out, map[int]float64{0: 1e-5, 4: 1e-5, 6: 1e-4, 8: 3e-4}[s.Winograd])
	alsoBaked := len(r.trials) < 4 || *thorough && r.random.IntN(3+9*flag(kind.IsInteger(n))) == 0
	for _, baked := range slices.Compact([]bool{false, alsoBaked}) {
		name := fmt.Sprintf("%v of %v under %+v, baked: %v", op, graph.TypesOf(n.Inputs), s, baked)
		r.trials = append(r.trials, trial{name, tuned.Launch(s), baked, args, func(status byte, buffer *tensor.Tensor) {
			check(name, status, buffer)
		}})
	}
}

func (r *rig) someTile() Tiling {
	tiles := some(2, Tiling{Rows: 4, Vectors: 3}, Tiling{Rows: 2, Vectors: 4, Compact: true},
		Tiling{Rows: 6, Vectors: 2}, Tiling{Rows: 1, Vectors: 4}, Tiling{Rows: 8, Vectors: 1})
	s := tiles[r.random.IntN(len(tiles))]
	s.BlockRows = s.Rows * r.between(1, 3)
	return s
}

func TestGemm(t *testing.T) {
	withRig(t, func(r *rig) {
		for range times(40, 120) {
			rows, depth, columns := max(r.between(-8, 30), 1), r.between(1, 20), r.between(2, 70)
			constant := r.random.IntN(2) == 0
			order := [][]int{{0, 1, 2, 3}, {0, 2, 1, 3}}[r.random.IntN(2)]
			a := r.floats(r.padded(tensor.Shape{r.between(1, 2), 3, rows, depth}, order))
			b := r.weights(depth, 1, 1, depth, columns)
			if !constant {
				b = r.floats(r.anyLayout(tensor.Shape{2, 1 + 2*r.random.IntN(2), depth, columns}, 1, 1, 1, -1))
			}
			op, in := r.withEpilogue(graph.MatMul{}, order, a, b)
			r.agreeTuned(op, order, in, constant, func(Tuned) Tiling { return r.someTile() })
		}
	})
}

// someWindow returns a window and an image that it fits.
func (r *rig) someWindow(channels, widest, longestStep int) (w graph.Window, image tensor.Shape, order []int) {
	image, order = tensor.Shape{r.between(1, 2), channels}, []int{0}
	for axis := range min(r.between(1, 5), 2) {
		w.Size, w.Strides = append(w.Size, r.between(1, widest)), append(w.Strides, r.between(1, longestStep))
		w.Dilations = append(w.Dilations, max(r.between(-2, longestStep), 1))
		pads := r.random.IntN(3) * w.Reach(axis) / 2
		w.Before, w.After = append(w.Before, r.between(0, pads)), append(w.After, r.between(0, pads))
		image, order = append(image, w.Reach(axis)+r.random.IntN(4)*r.random.IntN(9)), append(order, 2+axis)
	}
	return w, image, append(order, 1)
}

func (r *rig) convolve(w graph.Window, x placed, order []int, groups, filters int, choose func(Tuned) Tiling) {
	shape := slices.Concat(tensor.Shape{groups * filters, x.Shape[1].Fix() / groups}, w.Size)
	op, in := r.withEpilogue(graph.Conv{Window: w, Groups: groups}, order, x, r.weights(shape[1:].Count(), shape...))
	r.agreeTuned(op, order, in, true, choose)
}

func TestDirectConvolution(t *testing.T) {
	withRig(t, func(r *rig) {
		for range times(60, 150) {
			groups := max(r.between(-1, 3), 1)
			w, image, order := r.someWindow(groups*r.between(1, 11), 4, 3)
			x := r.floats(r.padded(image, order))
			if w.Size[0] > 1 && r.random.IntN(2) == 0 {
				x = r.floats(r.anyLayout(image, 1, 1, 1, 1, -1))
			}
			r.convolve(w, x, order, groups, r.between(2, 40), func(tuned Tuned) Tiling {
				s := r.someTile()
				if c, ok := tuned.(*Convolution); ok {
					s.BlockRows = r.between(1, c.Y.Output)
				}
				return s
			})
		}
	})
}

func TestWinograd(t *testing.T) {
	windows := [][]int{{3, 3, 6}, {3, 3, 8}, {5, 1, 8}, {2, 2, 4}, {3, 3, 4}, {5, 5, 8}, {1, 7, 8}, {2, 3, 6}, {4, 6}}
	withRig(t, func(r *rig) {
		for _, window := range some(4, windows...) {
			s := r.someTile()
			s.Winograd = window[len(window)-1]
			for range 5 {
				w := graph.NewWindow(window[:len(window)-1]...)
				image, order := tensor.Shape{r.between(1, 2), r.target.Lanes + r.random.IntN(12)}, []int{0}
				for axis, size := range w.Size {
					w.Before[axis], w.After[axis] = r.random.IntN(size+1), r.random.IntN(size)
					image, order = append(image, size+r.between(1, 14)), append(order, 2+axis)
				}
				order = append(order, 1)
				r.convolve(w, r.floats(r.padded(image, order)), order, 1, r.target.Lanes+r.random.IntN(40),
					func(Tuned) Tiling { return s })
			}
		}
	})
}

func TestWinogradKeepsOutliersInTheirWindows(t *testing.T) {
	windows := [][]int{{3, 3, 6}, {3, 3, 8}, {2, 2, 4}, {3, 3, 4}, {5, 5, 8}, {1, 7, 8}, {2, 3, 8}, {3, 6}}
	outliers := []float64{math.Inf(1), math.Inf(-1), math.NaN(), -math.MaxFloat32, 1e9, 1e5}
	withRig(t, func(r *rig) {
		// A window that holds the outlier rounds at the size of that times its largest weight. The tolerance is
		// relative to the result, so the outlier's own weight must not be next to nothing.
		r.leastWeight = 0.1
		for i, window := range some(2, windows...) {
			r.half = []tensor.DType{0, tensor.Float16, 0}[i%3]
			s := r.someTile()
			s.Winograd = window[len(window)-1]
			for k, outlier := range slices.Concat(outliers, outliers) {
				w := graph.NewWindow(window[:len(window)-1]...)
				image, order := tensor.Shape{r.between(1, 2), r.target.Lanes + r.random.IntN(12)}, []int{0}
				for axis, size := range w.Size {
					w.Before[axis], w.After[axis] = r.random.IntN(size+1), r.random.IntN(size)
					image, order = append(image, size+r.between(4, 14)), append(order, 2+axis)
				}
				order = append(order, 1)
				x := r.floats(sym.Ordered(sym.Dims(image), order))
				if k >= len(outliers) {
					clear(x.buffer.Data)
				}
				x.buffer.SetFloat(r.random.IntN(x.buffer.Count()), outlier)
				r.convolve(w, x, order, 1, r.target.Lanes+r.random.IntN(40), func(Tuned) Tiling { return s })
			}
		}
	})
}

func TestHalfWeights(t *testing.T) {
	windows := [][]int{
		{3, 3, 6}, {3, 3, 0}, {1, 1, 0}, {3, 3, 8}, {5, 1, 8},
		{2, 2, 4}, {1, 7, 8}, {2, 3, 6}, {4, 6}, {1, 1, 0}, {2, 3, 0},
	}
	withRig(t, func(r *rig) {
		for i, window := range windows[:times(5, len(windows))] {
			r.half = []tensor.DType{tensor.Float16, tensor.BFloat16}[i%2]
			s := r.someTile()
			s.Winograd = window[len(window)-1]
			for range 3 {
				w := graph.NewWindow(window[:len(window)-1]...)
				image, order := tensor.Shape{r.between(1, 2), r.target.Lanes + r.random.IntN(12)}, []int{0}
				for axis, size := range w.Size {
					w.Before[axis] = r.random.IntN(size)
					image, order = append(image, size+r.between(s.BlockRows, 30)), append(order, 2+axis)
				}
				order = append(order, 1)
				r.convolve(w, r.floats(r.padded(image, order)), order, 1, r.target.Lanes+r.random.IntN(40),
					func(Tuned) Tiling { return s })
			}
		}
	})
}

func TestWeightsPackedAtTheirOwnSize(t *testing.T) {
	withRig(t, func(r *rig) {
		r.shipsLittle = true
		for i := range times(3, 12) {
			r.half = []tensor.DType{0, 0, tensor.Float16}[i%3]
			s, order := r.someTile(), []int{0, 2, 3, 1}
			columns := max(s.Vectors*r.target.Lanes-r.between(1, r.target.Lanes), 2)
			if i%3 == 1 {
				s.Vectors, columns = 1, 3
			}
			a := r.floats(dense(1, 1, r.between(1, 9), 11))
			op, in := r.withEpilogue(graph.MatMul{}, tensor.Axes(4), a, r.weights(11, 1, 1, 11, columns))
			r.agreeTuned(op, tensor.Axes(4), in, true, func(Tuned) Tiling { return s })

			w, channels := graph.NewWindow(3, 3), 2*r.target.Lanes
			x := r.floats(r.padded(tensor.Shape{1, channels, 2 + s.BlockRows, 9}, order))
			r.convolve(w, x, order, 1+i%2, columns, func(Tuned) Tiling { return s })
			r.convolve(w, x, order, channels, 1, func(Tuned) Tiling { return Tiling{Rows: 4, Vectors: 1} })
			s.Winograd = []int{6, 4, 8}[i%3]
			r.convolve(w, x, order, 1, channels+3, func(Tuned) Tiling { return s })
		}
	})
}

func TestDepthwise(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range times(40, 200) {
			w, image, order := r.someWindow(r.between(2, 30), 5, 2)
			if last := len(w.Size) - 1; !*thorough && w.Dilations[last] == 1 {
				w.Size[last], image[2+last] = 3, image[2+last]+2 // each width is a kernel of its own
			}
			x := r.floats(r.padded(image, order))
			strip := func(Tuned) Tiling {
				return Tiling{Rows: 4 + times(0, r.random.IntN(2)*3), Vectors: 1, Compact: i%7 == 6}
			}
			if i%3 != 1 {
				r.convolve(w, x, order, image[1], 1, strip)
				continue
			}
			pool := graph.Pool{Window: w, Kind: some(1, graph.Max, graph.Sum)[i%times(1, 2)]}
			op, in := r.withEpilogue(pool, order, x)
			r.agreeTuned(op, order, in, false, strip)
		}
	})
}

func TestAttention(t *testing.T) {
	withRig(t, func(r *rig) {
		for range times(20, 60) {
			queries, keys, depth, width := r.between(1, 30), r.between(2, 60), r.between(1, 20), r.between(1, 40)
			heads := []int{0, 2, 1, 3}
			in := []placed{
				r.weights(depth, 2, 3, queries, depth),
				r.floats(r.padded(tensor.Shape{2, 3, depth, keys}, []int{0, 3, 1, 2})),
				r.floats(r.padded(tensor.Shape{2, 1 + 2*r.random.IntN(2), keys, width}, heads)),
				r.floats(dense(2, 1, 1, keys)), r.floats(dense(1, 3, queries, keys)), r.floats(dense(1, 1, queries, 1)),
			}
			attention := graph.Attention{Scores: biasResidualRelu}
			r.agreeTuned(attention, heads, in, false, func(Tuned) Tiling { return r.someTile() })
		}
	})
}

func TestStreamedAttention(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range times(12, 40) {
			lanes, heads := r.target.Lanes, []int{0, 2, 1, 3}
			tile := some(2, Tiling{Rows: 1, Vectors: 2}, Tiling{Rows: 3, Vectors: 1}, Tiling{Rows: 4, Vectors: 3})
			s := tile[i%len(tile)]
			s.Streams, s.BlockRows = true, s.Rows
			queries, keys := r.between(s.Rows, 8), r.between(2, 3*lanes)
			depth, width := lanes*r.between(1, 3), lanes*r.between(s.Vectors, 4)
			in := []placed{
				r.weights(depth, 2, 3, queries, depth),
				r.floats(r.padded(tensor.Shape{2, 3, depth, keys}, []int{0, 3, 1, 2})),
				r.floats(r.padded(tensor.Shape{2, 1 + 2*r.random.IntN(2), keys, width}, heads)),
				r.floats(dense(2, 1, 1, keys)), r.floats(dense(1, 3, queries, keys)), r.floats(dense(1, 1, queries, 1)),
			}
			r.agreeTuned(graph.Attention{Scores: biasResidualRelu}, heads, in, false, func(tuned Tuned) Tiling {
				require.True(t, tuned.(*Attention).CanStream(lanes))
				return s
			})
		}
	})
}
