package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The IR gathers and scatters along one axis. This file has NumPy's indexing by several arrays on top of that.

// coordinate returns each element's position along one axis, in a form that broadcasts to the shape.
func (b *builder) coordinate(shape tensor.Shape, axis int) value {
	return b.along(b.iota(shape[axis]), axis, len(shape))
}

// checkedIndex counts negative indices from the end, and fails the run if one is out of range.
// Without that, an index too large for its own axis would land in the next row.
func (b *builder) checkedIndex(indices value, extent int) value {
	if !indices.DType.IsInteger() {
		failf("the indices are %v, not integers", indices.Type)
	}
	return b.Gather(b.iota(extent), 0, indices)
}

// checkedLengths returns lengths as int64, and fails the run unless each is from 0 to longest.
func (b *builder) checkedLengths(lengths value, longest int) value {
	lengths = b.Cast(lengths, tensor.Int64)
	return b.Checked(lengths, b.between(lengths, 0, float64(longest)), graph.BadLength)
}

// rowNumber joins int64 coordinates on the first axes of a shape into positions in row-major order.
func (b *builder) rowNumber(shape tensor.Shape, coordinates []value) value {
	row := b.integer(tensor.Int64, 0)
	for axis, coordinate := range coordinates {
		if axis == 0 {
			row = coordinate
		} else {
			row = b.Add(b.scale(row, float64(shape[axis])), coordinate)
		}
	}
	return row
}

// pick returns x[coordinates...]. The coordinates broadcast together, and lie within their axes.
func (b *builder) pick(x value, coordinates ...value) value {
	indexed := len(coordinates)
	rows := b.Reshape(x, slices.Concat(tensor.Shape{x.Shape[:indexed].Count()}, x.Shape[indexed:]))
	return b.Gather(rows, 0, b.rowNumber(x.Shape, coordinates))
}

// put returns x with the updates combined into x[coordinates...].
func (b *builder) put(kind graph.Reduction, x, updates value, coordinates ...value) value {
	indexed := len(coordinates)
	rows, width := b.rowNumber(x.Shape, coordinates), x.Shape[indexed:].Count()
	if want := slices.Concat(rows.Shape, x.Shape[indexed:]); !updates.Shape.Equal(want) {
		failf("the updates have shape %v, but the indices need %v", updates.Shape, want)
	}
	scattered := b.Node(graph.Scatter{Kind: kind}, b.flatten(x, indexed), b.flat(rows), b.reshape(updates, rows.Count(), width))[0]
	return b.Reshape(scattered, x.Shape)
}

// elementCoordinates returns coordinates that follow the indices along one axis of a shape, and stay put along the others.
func (b *builder) elementCoordinates(shape tensor.Shape, indices value, axis int) []value {
	if indices.Rank() != len(shape) {
		failf("indices %v need the rank of the data, %v", indices.Shape, shape)
	}
	coordinates := make([]value, len(shape))
	for a, extent := range shape {
		switch {
		case a == axis:
			coordinates[a] = b.checkedIndex(indices, extent)
		case indices.Shape[a] > extent:
			failf("indices %v are larger than the data %v along axis %d", indices.Shape, shape, a)
		default:
			coordinates[a] = b.coordinate(indices.Shape, a)
		}
	}
	return coordinates
}

// takeAlong is NumPy's take_along_axis.
func (b *builder) takeAlong(x, indices value, axis int) value {
	return b.pick(x, b.elementCoordinates(x.Shape, indices, axis)...)
}

// flat returns x's elements as a vector.
func (b *builder) flat(x value) value { return b.reshape(x, x.Count()) }

// at returns one position along an axis, without that axis.
func (b *builder) at(x value, axis, position int) value {
	return b.squeeze(b.Narrow(x, axis, position, 1), axis)
}

// stackLast joins values of one shape along a new last axis.
func (b *builder) stackLast(parts ...value) value { return b.stack(parts[0].Rank(), parts) }
