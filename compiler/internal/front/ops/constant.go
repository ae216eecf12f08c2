package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Ints adds an int64 vector.
func (b *Builder) Ints(elements ...int) value {
	t := tensor.New(tensor.Int64, tensor.Shape{len(elements)})
	for i, element := range elements {
		t.SetInt(i, int64(element))
	}
	return b.Constant(t)
}

// Integer adds a rank-0 constant, exactly.
func (b *Builder) Integer(dtype tensor.DType, element int) value {
	t := tensor.New(dtype, nil)
	t.SetInt(0, int64(element))
	return b.Constant(t)
}

// Table adds a constant whose element i, in row-major order, is element(i).
func (b *Builder) Table(dtype tensor.DType, shape tensor.Shape, element func(i int) float64) value {
	checkTable(shape)
	t := tensor.New(dtype, shape)
	for i := range t.Count() {
		t.SetFloat(i, element(i))
	}
	return b.Constant(t)
}

// Iota adds the int64 vector 0, 1, ..., count-1.
func (b *Builder) Iota(count sym.Int) value {
	if fixed, isConst := count.Const(); isConst {
		checkTable(tensor.Shape{fixed})
	}
	return b.Builder.Iota(count)
}

// Full repeats one number up to a shape.
func (b *Builder) Full(dtype tensor.DType, shape sym.Shape, element float64) value {
	return b.Broadcast(b.Constant(tensor.Scalar(dtype, element)), shape)
}
