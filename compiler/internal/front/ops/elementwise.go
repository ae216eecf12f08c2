package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Where takes x where the condition holds, and y elsewhere.
func (b *Builder) Where(condition, x, y value) value { return b.Apply(graph.Select, condition, x, y) }

// Less reports where x < y.
func (b *Builder) Less(x, y value) value { return b.Apply(graph.Less, x, y) }

// Equal reports where x = y.
func (b *Builder) Equal(x, y value) value { return b.Apply(graph.Equal, x, y) }

// Scale multiplies by a number, unless that is 1.
func (b *Builder) Scale(x value, factor float64) value {
	if factor == 1 {
		return x
	}
	return b.Mul(x, b.Scalar(x, factor))
}

// Shift adds a number, unless that is 0.
func (b *Builder) Shift(x value, offset float64) value {
	if offset == 0 {
		return x
	}
	return b.Add(x, b.Scalar(x, offset))
}

// Clamp limits x to the range from low to high.
func (b *Builder) Clamp(x value, low, high float64) value {
	return b.Apply(graph.Minimum, b.Apply(graph.Maximum, x, b.Scalar(x, low)), b.Scalar(x, high))
}

// Convert casts x to a type of the model. A 16-bit float is rounded, and then held as float32.
func (b *Builder) Convert(x value, dtype tensor.DType) value {
	return b.Cast(b.Cast(x, dtype), Computed(dtype))
}

// Affine returns factor*x + offset.
func (b *Builder) Affine(x value, factor, offset float64) value {
	return b.Shift(b.Scale(x, factor), offset)
}

// Combine folds terms with a binary operator.
func (b *Builder) Combine(op graph.ScalarOp, terms []value) value {
	result := terms[0]
	for _, term := range terms[1:] {
		result = b.Apply(op, result, term)
	}
	return result
}

// Differs reports where x and y are not equal.
func (b *Builder) Differs(x, y value) value { return b.Apply(graph.Not, b.Equal(x, y)) }

// AtMost reports where x <= y.
func (b *Builder) AtMost(x, y value) value { return b.Apply(graph.LessEqual, x, y) }

// Both reports where x and y are true.
func (b *Builder) Both(x, y value) value { return b.Apply(graph.And, x, y) }

func (b *Builder) larger(x, y value) value { return b.Apply(graph.Maximum, x, y) }

// Smaller returns the smaller of each pair of elements.
func (b *Builder) Smaller(x, y value) value { return b.Apply(graph.Minimum, x, y) }

// KeepWhere returns x where the condition holds, and one number elsewhere.
func (b *Builder) KeepWhere(condition, x value, elsewhere float64) value {
	return b.Where(condition, x, b.Scalar(x, elsewhere))
}

// Between reports where x lies from low to high, both included.
func (b *Builder) Between(x value, low, high float64) value {
	return b.Both(b.AtMost(b.Scalar(x, low), x), b.AtMost(x, b.Scalar(x, high)))
}

// Plus adds y unless it is nil.
func (b *Builder) Plus(x, y value) value {
	if y == nil {
		return x
	}
	return b.Add(x, y)
}
