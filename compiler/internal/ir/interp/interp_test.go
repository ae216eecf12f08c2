package interp

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

type (
	shape  = tensor.Shape
	floats = []float32
)

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

func vector[T tensor.Element](values ...T) *tensor.Tensor {
	return tensor.Of(shape{len(values)}, values)
}

func counting(extents ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, extents)
	for i := range t.Count() {
		t.SetInt(i, int64(i+1))
	}
	return t
}

func run(
	t *testing.T, build func(b *graph.Builder, in []*graph.Value) []*graph.Value, inputs ...*tensor.Tensor,
) ([]*tensor.Tensor, error) {
	b := graph.NewBuilder("test", nil)
	var in []*graph.Value
	for _, input := range inputs {
		in = append(in, b.Input("x", sym.TypeOf(input.Type)))
	}
	return Run(t.Context(), b.Finish(build(b, in), nil), inputs)
}

func runOp(t *testing.T, op graph.Op, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	return run(t, func(b *graph.Builder, in []*graph.Value) []*graph.Value { return b.Node(op, in...) }, inputs...)
}

func requireTensor(t *testing.T, want, got *tensor.Tensor, name any) {
	t.Helper()
	require.Equal(t, want.String(), got.String(), name)
	for i := range want.Count() {
		if want.DType.IsFloat() && !math.IsInf(want.Float(i), 0) {
			require.InDelta(t, want.Float(i), got.Float(i), 1e-6, "%v: element %d", name, i)
		} else {
			size := want.DType.Size()
			require.Equal(t, want.Data[i*size:][:size], got.Data[i*size:][:size], "%v: element %d", name, i)
		}
	}
}

func TestOperators(t *testing.T) {
	strided := graph.Window{Size: []int{2}, Strides: []int{2}, Dilations: []int{2}, Before: []int{1}, After: []int{0}}
	for _, c := range []struct {
		op   graph.Op
		in   []*tensor.Tensor
		want *tensor.Tensor
	}{
		{graph.Reduce{Kind: graph.Mean, Axes: []int{0, 2}}, all(counting(2, 2, 2)),
			tensor.Of(shape{1, 2, 1}, floats{3.5, 5.5})},
		{graph.Reduce{Kind: graph.Sum, Axes: []int{0}}, all(vector[int8](100, 100)), vector[int8](-56)},
		{graph.Reduce{Kind: graph.Max, Axes: []int{0}}, all(vector(1, nan, 3)), vector(nan)},
		{graph.Reduce{Kind: graph.Max, Axes: []int{0}}, all(vector[int16]()), vector[int16](math.MinInt16)},
		{graph.Reduce{Kind: graph.Min, Axes: []int{0}}, all(vector[uint64]()), vector[uint64](math.MaxUint64)},
		{graph.Reduce{Kind: graph.Min, Axes: []int{0}}, all(vector(true, false)), vector(false)},
		{graph.Reduce{Kind: graph.ArgMax, Axes: []int{0}}, all(vector[float32](1, 3, 3)), vector[int64](1)},
		{graph.Reduce{Kind: graph.ArgMin, Axes: []int{0}}, all(vector(1, 0, nan, nan)), vector[int64](2)},
		{graph.Scan{Kind: graph.Product, Axis: 0}, all(counting(3, 2)),
			tensor.Of(shape{3, 2}, floats{1, 2, 3, 8, 15, 48})},
		{graph.Sort{}, all(vector(nan, 2, -inf, 2)), vector[int64](2, 1, 3, 0)},
		{graph.Sort{Descending: true}, all(vector(2, nan, inf, 2)), vector[int64](1, 2, 0, 3)},
		{graph.MatMul{}, all(counting(2, 1, 2), counting(1, 2, 2)), tensor.Of(shape{2, 1, 2}, floats{7, 10, 15, 22})},
		{graph.MatMul{}, all(counting(1, 5), counting(5, 1)), tensor.Of(shape{1, 1}, floats{55})},
		{graph.MatMul{}, all(counting(1, 0), counting(0, 2)), tensor.Of(shape{1, 2}, floats{0, 0})},
		{graph.Conv{Window: graph.NewWindow(2, 2), Groups: 1}, all(counting(1, 1, 2, 3), counting(1, 1, 2, 2)),
			tensor.Of(shape{1, 1, 1, 2}, floats{37, 47})},
		{graph.Conv{Window: strided, Groups: 2}, all(counting(1, 2, 4), counting(2, 1, 2)),
			tensor.Of(shape{1, 2, 2}, floats{4, 10, 24, 50})},
		{graph.Pool{Window: strided, Kind: graph.Max}, all(tensor.Of(shape{1, 1, 4}, []int8{9, -2, 9, -4})),
			tensor.Of(shape{1, 1, 2}, []int8{-2, -2})},
		{graph.Concat{Axis: 1}, all(counting(2, 1), counting(2, 2)), tensor.Of(shape{2, 3}, floats{1, 1, 2, 2, 3, 4})},
		{graph.Gather{Axis: 1}, all(counting(2, 3), vector[int64](-1, 0)), tensor.Of(shape{2, 2}, floats{3, 1, 6, 4})},
		{
			graph.Scatter{Kind: graph.Sum},
			all(counting(2, 1), vector[int64](1, -1), counting(2, 1)), tensor.Of(shape{2, 1}, floats{1, 5}),
		},
		{
			graph.Slice{Start: sym.Ints(4), Step: []int{-2}, Shape: sym.Dims(3)},
			all(counting(5)), vector[float32](5, 3, 1),
		},
		{
			graph.Pad{Before: sym.Ints(1), After: sym.Ints(2)},
			all(counting(1), tensor.Scalar(tensor.Float32, 7)), vector[float32](7, 1, 7, 7),
		},
		{graph.Softmax{}, all(vector(1000, 1000, -inf)), vector[float32](0.5, 0.5, 0)},
		{graph.Normalize{Axes: []int{0}, Epsilon: 3, Centered: true}, all(vector[float32](1, 3)),
			vector[float32](-0.5, 0.5)},
	} {
		got, err := runOp(t, c.op, c.in...)
		require.NoError(t, err)
		requireTensor(t, c.want, got[0], c.op)
	}
}

func all(tensors ...*tensor.Tensor) []*tensor.Tensor { return tensors }

func TestScalarOperators(t *testing.T) {
	for _, c := range []struct {
		op   graph.ScalarOp
		in   []*tensor.Tensor
		want *tensor.Tensor
	}{
		{graph.Div, all(vector[int64](7, -7, 1, math.MinInt64), vector[int64](2, 2, 0, -1)),
			vector[int64](3, -3, 0, math.MinInt64)},
		{graph.Div, all(vector[uint64](math.MaxUint64), vector[uint64](2)), vector[uint64](math.MaxInt64)},
		{graph.Rem, all(vector[int8](-7, 7, 1), vector[int8](2, -2, 0)), vector[int8](-1, 1, 0)},
		{graph.Pow, all(vector[int32](3, 2, -1, -1, 0), vector[int32](4, -1, -3, -2, 0)),
			vector[int32](81, 0, -1, 1, 1)},
		{graph.ShiftLeft, all(vector[int8](1, 1, 1), vector[int8](7, 8, -1)), vector[int8](-128, 0, 0)},
		{graph.ShiftRight, all(vector[int8](-8, -8), vector[int8](2, 100)), vector[int8](-2, -1)},
		{graph.Not, all(vector(true, false)), vector(false, true)},
		{graph.Not, all(vector[uint8](1)), vector[uint8](254)},
		{graph.Maximum, all(vector(nan, 1), vector(1, nan)), vector(nan, nan)},
		{graph.LessEqual, all(vector(nan, 1, 2), vector[float32](1)), vector(false, true, false)},
		{graph.Round, all(vector[float32](0.5, 1.5, -2.5)), vector[float32](0, 2, -2)},
		{graph.Gelu, all(vector(1, -1, -inf)), vector[float32](0.8413447, -0.1586553, 0)},
		{graph.Sigmoid, all(vector(-inf, 0, inf)), vector[float32](0, 0.5, 1)},
		{graph.Select, all(vector(true, false), vector[int16](1), vector[int16](2, 3)), vector[int16](1, 3)},
		{graph.Cast, all(vector(nan, inf, -inf, -1.9)), vector[int64](0, math.MaxInt64, math.MinInt64, -1)},
		{graph.Cast, all(vector(inf, -5, 1<<63)), vector[uint64](math.MaxUint64, 0, 1<<63)},
		{graph.Cast, all(vector[float32](257, -1)), vector[uint8](1, 255)},
		{graph.Cast, all(vector(nan, 0.5, 0)), vector(true, true, false)},
		{graph.Cast, all(vector[uint64](1 << 63)), vector[float32](1 << 63)},
		{graph.Cast, all(vector[int32](256)), vector(true)},
	} {
		got, err := run(t, func(b *graph.Builder, in []*graph.Value) []*graph.Value {
			if c.op == graph.Cast {
				return []*graph.Value{b.Cast(in[0], c.want.DType)}
			}
			return []*graph.Value{b.Apply(c.op, in...)}
		}, c.in...)
		require.NoError(t, err)
		requireTensor(t, c.want, got[0], c.op)
	}
}

func TestMapBroadcastsAcrossBlocks(t *testing.T) {
	const rows, columns = 3, 2*blockSize + 1
	got, err := run(t, func(b *graph.Builder, in []*graph.Value) []*graph.Value {
		return []*graph.Value{b.Mul(in[0], in[1])}
	}, counting(rows, 1), counting(1, columns))
	require.NoError(t, err)
	for i, product := range got[0].Ints() {
		require.Equal(t, (i/columns+1)*(i%columns+1), product)
	}
}

// doubling doubles its value while it is under 8, and stacks the counter.
func doubling(capacity int) graph.Loop {
	b := graph.NewBuilder("body", nil)
	counter, x := b.Input("counter", graph.CounterType), b.Input("x", sym.Type{DType: tensor.Float32})
	x = b.Add(x, x)
	body := b.Finish([]*graph.Value{b.Apply(graph.Less, x, b.Scalar(x, 8)), x, counter}, nil)
	return graph.Loop{Body: body, Carried: 1, Capacity: sym.Of(capacity)}
}

func TestLoopEndsAtItsConditionLimitOrCapacity(t *testing.T) {
	for _, c := range []struct {
		limit, want float64
		stacked     []int64
	}{{9, 8, []int64{0, 1, 2, 0}}, {2, 4, []int64{0, 1, 0, 0}}, {9, 4, []int64{0, 1}}, {-1, 1, []int64{0}}} {
		got, err := runOp(t, doubling(len(c.stacked)),
			tensor.Scalar(tensor.Int64, c.limit), tensor.Scalar(tensor.Bool, 1), tensor.Scalar(tensor.Float32, 1))
		require.NoError(t, err)
		require.Equal(t, c.want, got[0].Float(0))
		require.Equal(t, c.stacked, tensor.Elements[int64](got[1]))
	}
}

func endless(b *graph.Builder) *graph.Value {
	body := b.Nested("body")
	counter, x := body.Input("counter", graph.CounterType), body.Input("x", graph.ConditionType)
	yes := b.Constant(tensor.Scalar(tensor.Bool, 1))
	loop := graph.Loop{Body: body.Finish([]*graph.Value{x, x}, nil), Carried: 1}
	return b.Node(loop, b.Scalar(counter, 1<<62), yes, yes)[0]
}

func TestRunCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	b := graph.NewBuilder("", NewFolder())
	_, err := Run(ctx, b.Finish([]*graph.Value{endless(b)}, nil), nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestErrorsNameTheNodeOrInput(t *testing.T) {
	b := graph.NewBuilder("", nil)
	b.Sources = []string{"lookup"}
	ids := b.Input("ids", sym.TypeOf(vector[int64](0).Type))
	g := b.Finish([]*graph.Value{b.Gather(b.Constant(counting(3)), 0, ids)}, nil)
	_, err := Run(t.Context(), g, all(vector[int64](-4)))
	require.EqualError(t, err, `node "lookup": index -4 is out of range for an axis of 3 elements`)
	_, err = Run(t.Context(), g, all(vector[int32](0)))
	require.EqualError(t, err, `input "ids" is int32[1], not int64[1]`)
}
