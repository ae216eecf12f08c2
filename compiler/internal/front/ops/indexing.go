package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The IR gathers and scatters along one axis. This file has NumPy's indexing by several arrays on top of that.

// Coordinate returns each element's position along one axis, in a form that broadcasts to the shape.
func (b *Builder) Coordinate(shape sym.Shape, axis int) value {
	return b.Along(b.Iota(shape[axis]), axis, len(shape))
}

// checkedIndex counts negative indices from the end, and fails the run if one is out of range.
// Without that, an index too large for its own axis would land in the next row.
func (b *Builder) checkedIndex(indices value, extent sym.Int) value {
	if !indices.DType.IsInteger() {
		failf("the indices are %v, not integers", indices.Type)
	}
	return b.Gather(b.Iota(extent), 0, indices)
}

// CheckedLengths returns lengths as int64, and fails the run unless each is from 0 to longest.
func (b *Builder) CheckedLengths(lengths value, longest sym.Int) value {
	lengths = b.Cast(lengths, tensor.Int64)
	return b.Checked(lengths, b.Within(lengths, 0, longest), graph.BadLength)
}

// rowNumber joins int64 coordinates on the first axes of a shape into positions in row-major order.
func (b *Builder) rowNumber(shape sym.Shape, coordinates []value) value {
	row := b.Integer(tensor.Int64, 0)
	for axis, coordinate := range coordinates {
		if axis == 0 {
			row = coordinate
		} else {
			row = b.Add(b.ScaleBy(row, shape[axis]), coordinate)
		}
	}
	return row
}

// Pick returns x[coordinates...]. The coordinates broadcast together, and lie within their axes.
func (b *Builder) Pick(x value, coordinates ...value) value {
	indexed := len(coordinates)
	rows := b.Reshape(x, slices.Concat(sym.Shape{x.Shape[:indexed].Count()}, x.Shape[indexed:]))
	return b.Gather(rows, 0, b.rowNumber(x.Shape, coordinates))
}

// Put returns x with the updates combined into x[coordinates...].
func (b *Builder) Put(kind graph.Reduction, x, updates value, coordinates ...value) value {
	indexed := len(coordinates)
	rows, width := b.rowNumber(x.Shape, coordinates), x.Shape[indexed:].Count()
	if want := slices.Concat(rows.Shape, x.Shape[indexed:]); !updates.Shape.Equal(want) {
		failf("the updates have shape %v, but the indices need %v", updates.Shape, want)
	}
	matrix, places := b.Flatten(x, indexed), b.Flat(rows)
	scattered := b.Node(graph.Scatter{Kind: kind}, matrix, places, b.Shaped(updates, rows.Count(), width))[0]
	return b.Reshape(scattered, x.Shape)
}

// ElementCoordinates returns coordinates that follow the indices along one axis of a shape,
// and stay put along the others.
func (b *Builder) ElementCoordinates(shape sym.Shape, indices value, axis int) []value {
	if indices.Rank() != len(shape) {
		failf("indices %v need the rank of the data, %v", indices.Shape, shape)
	}
	coordinates := make([]value, len(shape))
	for a, extent := range shape {
		switch {
		case a == axis:
			coordinates[a] = b.checkedIndex(indices, extent)
		case sym.Less(extent, indices.Shape[a]):
			failf("indices %v are larger than the data %v along axis %d", indices.Shape, shape, a)
		default:
			coordinates[a] = b.Coordinate(indices.Shape, a)
		}
	}
	return coordinates
}

// TakeAlong is NumPy's take_along_axis.
func (b *Builder) TakeAlong(x, indices value, axis int) value {
	return b.Pick(x, b.ElementCoordinates(x.Shape, indices, axis)...)
}

// Diagonals numbers the diagonals of a matrix: each element is its column minus its row.
func (b *Builder) Diagonals(matrix sym.Shape) value {
	return b.Sub(b.Coordinate(matrix, 1), b.Coordinate(matrix, 0))
}

// TupleCoordinates splits the last axis of indices into coordinates on a shape,
// which has their first axes in common with them.
func (b *Builder) TupleCoordinates(shape sym.Shape, indices value, common int) []value {
	last := indices.Rank() - 1
	depth := indices.Shape[last].Fix()
	if common < 0 || common > last || depth < 1 || common+depth > len(shape) ||
		!shape[:common].Equal(indices.Shape[:common]) {
		failf("indices %v with %d batch axes do not fit data %v", indices.Shape, common, shape)
	}
	var coordinates []value
	for axis := range common {
		coordinates = append(coordinates, b.Coordinate(indices.Shape[:last], axis))
	}
	for i := range depth {
		coordinates = append(coordinates, b.checkedIndex(b.At(indices, last, i), shape[common+i]))
	}
	return coordinates
}

// WriteCache overwrites positions along one axis, which is the positions' last.
// They broadcast along the axes before it.
func (b *Builder) WriteCache(cache, update, positions value) value {
	axis := positions.Rank() - 1
	var coordinates []value
	for a := range axis {
		coordinates = append(coordinates, b.Coordinate(cache.Shape[:axis+1], a))
	}
	return b.Put(graph.Overwrite, cache, update, append(coordinates, b.checkedIndex(positions, cache.Shape[axis]))...)
}

// PutRows returns x with the updates combined into those of its rows that the indices name.
func (b *Builder) PutRows(kind graph.Reduction, x, updates, indices value) value {
	return b.Put(kind, x, updates, b.checkedIndex(indices, x.Shape[0]))
}
