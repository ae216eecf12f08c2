package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Extents may be open, so they enter a computation as values. Constant ones become constants.

// Extents adds an int64 vector.
func (b *Builder) Extents(extents ...sym.Int) value {
	return b.Numbers(tensor.Shape{len(extents)}, extents...)
}

// Extent adds a number of rank 0 and of like's element type.
func (b *Builder) Extent(like value, n sym.Int) value {
	if fixed, isConst := n.Const(); isConst {
		return b.Integer(like.DType, fixed)
	}
	return b.Cast(b.Number(n), like.DType)
}

// ScaleBy is Scale for an extent.
func (b *Builder) ScaleBy(x value, factor sym.Int) value {
	if sym.Same(factor, 1) {
		return x
	}
	return b.Mul(x, b.Extent(x, factor))
}

// ShiftBy is Shift for an extent.
func (b *Builder) ShiftBy(x value, offset sym.Int) value {
	if sym.Same(offset, 0) {
		return x
	}
	return b.Add(x, b.Extent(x, offset))
}

// ClampTo limits x to the range from 0 to high.
func (b *Builder) ClampTo(x value, high sym.Int) value {
	return b.Smaller(b.Relu(x), b.Extent(x, high))
}

// Within is Between up to an extent.
func (b *Builder) Within(x value, low float64, high sym.Int) value {
	return b.Both(b.AtMost(b.Scalar(x, low), x), b.AtMost(x, b.Extent(x, high)))
}

// Divides reports whether an extent splits evenly into a positive number of parts, and guards the answer.
func Divides[N sym.Number](parts N, extent sym.Int) bool {
	return sym.Less(0, parts) && sym.Equal(sym.Mod(extent, parts), 0)
}
