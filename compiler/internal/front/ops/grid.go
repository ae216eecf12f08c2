package ops

import "github.com/nnc/nnc/compiler/internal/ir/graph"

// GridSample reads x at the places in a grid [batch, outputs..., spatial axes], from -1 to 1 and last axis first.
// Constant padding is zeros.
func (b *Builder) GridSample(x, grid value, mode Interpolation, padding PadMode, aligned bool) value {
	rank, at := x.Rank()-2, b.zeroOutside
	if padding != PadConstant {
		at = func(position, weight value, extent int) tap {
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
func (b *Builder) gridPosition(x value, extent int, aligned bool) value {
	if aligned {
		return b.Scale(b.Shift(x, 1), float64(extent-1)/2)
	}
	return b.Scale(b.Shift(b.Scale(b.Shift(x, 1), float64(extent)), -1), 0.5)
}

// reflectInto folds positions back into an axis, at the places that gridPosition gives to -1 and 1.
func (b *Builder) reflectInto(position value, extent int, aligned bool) value {
	low, span := -0.5, float64(extent)
	if aligned {
		low, span = 0, float64(max(extent-1, 1))
	}
	phase := b.Apply(graph.Abs, b.Shift(position, -low))
	phase = b.Sub(phase, b.Scale(b.Apply(graph.Floor, b.Div(phase, b.Scalar(phase, 2*span))), 2*span))
	return b.Sub(b.Scalar(phase, low+span), b.Apply(graph.Abs, b.Shift(phase, -span)))
}
