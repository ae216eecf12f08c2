package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

type value = *graph.Value

// failf stops the import. The message gets the node, operator and opset put before it.
func failf(format string, args ...any) { graph.Failf(format, args...) }

// builder is the graph's builder, with the algebra that many operators share.
type builder struct {
	*graph.Builder
	*importer
	inRegion bool // building the body of an If, Loop or Call, where no stage can end
}

func (b *builder) nested(name string) *builder { return &builder{b.Nested(name), b.importer, true} }

// convert casts x to a type of the model. A 16-bit float is rounded, and then held as float32.
func (b *builder) convert(x value, dtype tensor.DType) value {
	return b.Cast(b.Cast(x, dtype), computed(dtype))
}

// ints adds an int64 vector.
func (b *builder) ints(elements ...int) value { return b.Constant(vector(convertAll[int64](elements))) }

// integer adds a rank-0 constant, exactly.
func (b *builder) integer(dtype tensor.DType, element int) value {
	t := tensor.New(dtype, nil)
	t.SetInt(0, int64(element))
	return b.Constant(t)
}

// table adds a constant whose element i, in row-major order, is element(i).
func (b *builder) table(dtype tensor.DType, shape tensor.Shape, element func(i int) float64) value {
	checkTable(shape)
	t := tensor.New(dtype, shape)
	for i := range t.Count() {
		t.SetFloat(i, element(i))
	}
	return b.Constant(t)
}

// checkTable refuses a shape that is too large to fill in while importing.
func checkTable(shape tensor.Shape) {
	if err := (tensor.Type{DType: tensor.Bool, Shape: shape}).Check(); err != nil || shape.Count() > maxTable {
		failf("shape %v is negative, or past the limit of %d elements for a computed table", shape, maxTable)
	}
}

// iota adds the int64 vector 0, 1, ..., count-1.
func (b *builder) iota(count int) value {
	return b.table(tensor.Int64, tensor.Shape{count}, func(i int) float64 { return float64(i) })
}

// full repeats one number up to a shape.
func (b *builder) full(dtype tensor.DType, shape tensor.Shape, element float64) value {
	return b.Broadcast(b.Constant(tensor.Scalar(dtype, element)), shape)
}

// single returns a tensor of one element with rank 0.
func (b *builder) single(x value) value {
	if x.Count() != 1 {
		failf("%v is given where one number is needed", x.Type)
	}
	return b.Reshape(x, nil)
}

// along reshapes a vector so that it broadcasts along one axis of a tensor of that rank.
func (b *builder) along(x value, axis, rank int) value {
	return b.Reshape(x, slices.Repeat(tensor.Shape{1}, rank).With(axis, x.Count()))
}

// reshape takes the extents one by one.
func (b *builder) reshape(x value, extents ...int) value { return b.Reshape(x, extents) }

// unsqueeze inserts an axis of extent 1.
func (b *builder) unsqueeze(x value, axis int) value {
	return b.Reshape(x, slices.Insert(slices.Clone(x.Shape), axis, 1))
}

// squeeze removes axes of extent 1.
func (b *builder) squeeze(x value, axes ...int) value {
	var shape tensor.Shape
	for axis, extent := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, extent)
		} else if extent != 1 {
			failf("cannot remove axis %d of %v", axis, x.Type)
		}
	}
	return b.Reshape(x, shape)
}

// moveAxis takes one axis out and puts it back at another place.
func (b *builder) moveAxis(x value, from, to int) value {
	return b.Transpose(x, slices.Insert(slices.Delete(tensor.Axes(x.Rank()), from, from+1), to, from)...)
}

// reverse flips one axis.
func (b *builder) reverse(x value, axis int) value {
	return b.SliceAxis(x, axis, x.Shape[axis]-1, -1, x.Shape[axis])
}

// pad puts copies of a rank-0 fill around each axis. A negative amount crops.
func (b *builder) pad(x value, before, after []int, fill value) value {
	op := graph.Pad{Before: make([]int, x.Rank()), After: make([]int, x.Rank())}
	for axis := range x.Shape {
		op.Before[axis], op.After[axis] = max(before[axis], 0), max(after[axis], 0)
	}
	if slices.ContainsFunc(slices.Concat(op.Before, op.After), func(pad int) bool { return pad > 0 }) {
		x = b.Node(op, x, fill)[0]
	}
	for axis, extent := range x.Shape {
		start := -min(before[axis], 0)
		x = b.Narrow(x, axis, start, extent-start+min(after[axis], 0))
	}
	return x
}

// padEnd appends zeros along an axis, up to an extent.
func (b *builder) padEnd(x value, axis, extent int) value {
	none := make(tensor.Shape, x.Rank())
	return b.pad(x, none, none.With(axis, extent-x.Shape[axis]), b.Scalar(x, 0))
}

func (b *builder) where(condition, x, y value) value { return b.Apply(graph.Select, condition, x, y) }
func (b *builder) less(x, y value) value             { return b.Apply(graph.Less, x, y) }
func (b *builder) equal(x, y value) value            { return b.Apply(graph.Equal, x, y) }

// scale multiplies by a number, unless that is 1.
func (b *builder) scale(x value, factor float64) value {
	if factor == 1 {
		return x
	}
	return b.Mul(x, b.Scalar(x, factor))
}

// shift adds a number, unless that is 0.
func (b *builder) shift(x value, offset float64) value {
	if offset == 0 {
		return x
	}
	return b.Add(x, b.Scalar(x, offset))
}

// clamp limits x to the range from low to high.
func (b *builder) clamp(x value, low, high float64) value {
	return b.Apply(graph.Minimum, b.Apply(graph.Maximum, x, b.Scalar(x, low)), b.Scalar(x, high))
}

func (b *builder) softmax(x value, axis int) value { return b.Node(graph.Softmax{Axis: axis}, x)[0] }

// axesFrom lists the axes from first up to a rank.
func axesFrom(first, rank int) []int { return tensor.Axes(rank)[min(first, rank):] }

func ceilDiv(x, y int) int { return (x + y - 1) / y }
