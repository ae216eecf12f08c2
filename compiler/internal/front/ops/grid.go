package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// GridSample reads x at the places in a grid [batch, outputs..., spatial axes], from -1 to 1 and last axis first.
// Constant padding is zeros.
func (b *Builder) GridSample(x, grid value, mode Interpolation, padding PadMode, aligned bool) value {
	rank, at := x.Rank()-2, b.zeroOutside
	if padding != PadConstant {
		at = func(position, weight value, extent sym.Int) tap {
			if padding == PadReflect {
				position = b.reflectInto(position, extent, aligned)
			}
			return tap{index: b.nearestIndex(position, extent), weight: weight}
		}
	}
	return b.InFloats(x, func(x value) value {
		axes := make([][]tap, rank)
		for axis, extent := range x.Shape[2:] {
			position := b.gridPosition(b.Cast(b.At(grid, rank+1, rank-1-axis), x.DType), extent, aligned)
			switch mode {
			case Nearest:
				axes[axis] = []tap{at(b.Apply(graph.Round, position), b.Scalar(x, 1), extent)}
			case Linear:
				axes[axis] = b.linearTaps(position, extent, at)
			default:
				axes[axis] = b.cubicTaps(position, extent, at)
			}
		}
		pixels := b.weightedPixels(b.channelsLast(x), b.Coordinate(grid.Shape[:rank+1], 0), axes)
		return b.MoveAxis(b.Combine(graph.Add, pixels), rank+1, 1)
	})
}

// gridPosition maps -1 and 1 to the centres of an axis' outermost pixels if aligned,
// and otherwise to their outer edges.
func (b *Builder) gridPosition(x value, extent sym.Int, aligned bool) value {
	if aligned {
		if extent.IsConst() {
			return b.Scale(b.Shift(x, 1), float64(extent.Fix()-1)/2)
		}
		return b.Mul(b.Shift(x, 1), b.Scale(b.Extent(x, sym.Sub(extent, 1)), 0.5))
	}
	return b.Scale(b.Shift(b.ScaleBy(b.Shift(x, 1), extent), -1), 0.5)
}

// reflectInto folds positions back into an axis, at the places that gridPosition gives to -1 and 1.
func (b *Builder) reflectInto(position value, extent sym.Int, aligned bool) value {
	low, span := -0.5, extent
	if aligned {
		low, span = 0, sym.Max(sym.Sub(extent, 1), 1)
	}
	phase, period := b.Apply(graph.Abs, b.Shift(position, -low)), sym.Mul(span, 2)
	phase = b.Sub(phase, b.ScaleBy(b.Apply(graph.Floor, b.Div(phase, b.Extent(phase, period))), period))
	return b.Sub(b.Shift(b.Extent(phase, span), low), b.Apply(graph.Abs, b.ShiftBy(phase, sym.Mul(span, -1))))
}
