package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// reshapeProducts rewrites the float32 convolutions and matrix products that no tuned kernel suits into ones that do.
func reshapeProducts(c *Config, g *graph.Graph) error {
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		in := v.Node.Inputs
		if len(in) != 2 || v.DType != tensor.Float32 || in[0].Shape.IsEmpty() {
			return nil
		}
		switch op := v.Node.Op.(type) {
		case graph.MatMul:
			if picked := pickRows(b, in[0], in[1]); picked != nil {
				return picked
			}
			return weightsOnTheRight(b, in[0], in[1])
		case graph.Conv:
			switch {
			case !isConstant(in[1]):
				return convAsMatMul(b, op, in[0], in[1], v.Shape)
			case len(op.Size) > 2:
				return sliceVolume(b, op, in[0], in[1], v.Shape)
			case hasFewFiltersPerChannel(op, in[1].Constant().Shape, c.Decider.Target.Lanes):
				return repeatChannels(b, op, in[0], in[1])
			}
		}
		return nil
	})
}

// weightsOnTheRight turns W x into (x' W')', since only the right operand is packed ahead of time.
// With many columns, packing x at run time costs less than the transposition.
func weightsOnTheRight(b *graph.Builder, w, x *graph.Value) *graph.Value {
	const fewColumns = 16
	last := x.Rank() - 1
	if !isConstant(w) || isConstant(x) || w.Constant().Shape[:last-1].Count() > 1 ||
		x.Shape[last].Usual() >= min(w.Constant().Shape[last-1], fewColumns) {
		return nil
	}
	swapped := innermost(tensor.Axes(x.Rank()), last-1)
	return b.Transpose(b.MatMul(b.Transpose(x, swapped...), b.Transpose(w, swapped...)), swapped...)
}

func hasFewFiltersPerChannel(op graph.Conv, weights tensor.Shape, lanes int) bool {
	return op.Groups > 1 && weights[1] == 1 && weights[0] > op.Groups && weights[0]/op.Groups < lanes
}

// repeatChannels makes a convolution with a few filters for each channel into a depthwise one.
func repeatChannels(b *graph.Builder, op graph.Conv, x, w *graph.Value) *graph.Value {
	filters := w.Constant().Shape[0]
	split := b.Reshape(x, sym.Dims(x.Shape[:2], 1, x.Shape[2:]))
	repeated := b.Broadcast(split, split.Shape.With(2, sym.Of(filters/op.Groups)))
	op.Groups = filters
	return b.Node(op, b.Reshape(repeated, x.Shape.With(1, w.Shape[0])), w)[0]
}

// padAxis puts a window's padding along one of its axes into x.
func padAxis(b *graph.Builder, w graph.Window, x *graph.Value, axis int) *graph.Value {
	if w.Before[axis] == 0 && w.After[axis] == 0 {
		return x
	}
	none := make(sym.Shape, x.Rank())
	pad := graph.Pad{Before: none.With(2+axis, sym.Of(w.Before[axis])), After: none.With(2+axis, sym.Of(w.After[axis]))}
	return b.Node(pad, x, b.Scalar(x, 0))[0]
}

// tapOf returns what one tap along one axis of a window reads of x, which is padded already, for so many outputs.
func tapOf(b *graph.Builder, w graph.Window, x *graph.Value, axis, tap int, outputs sym.Int) *graph.Value {
	return b.SliceAxis(x, 2+axis, sym.Of(tap*w.Dilations[axis]), w.Strides[axis], outputs)
}

// sliceVolume makes a convolution over three or more axes into a sum, over the taps of the first, of convolutions
// whose batch holds that axis.
func sliceVolume(b *graph.Builder, op graph.Conv, x, w *graph.Value, shape sym.Shape) *graph.Value {
	if len(op.Size) <= 2 {
		return b.Node(op, x, w)[0]
	}
	if op.Size[0] > mostUnrolledTaps {
		return nil
	}
	inner := graph.Conv{Groups: op.Groups, Window: graph.Window{
		Size: op.Size[1:], Strides: op.Strides[1:], Dilations: op.Dilations[1:],
		Before: op.Before[1:], After: op.After[1:],
	}}
	batched := func(s sym.Shape) sym.Shape { return sym.Dims(sym.Mul(s[0], s[2]), s[1], s[3:]) }
	swapped := tensor.Axes(x.Rank())
	swapped[1], swapped[2] = 2, 1
	x = padAxis(b, op.Window, x, 0)
	var sum *graph.Value
	for tap := range op.Size[0] {
		planes := tapOf(b, op.Window, x, 0, tap, shape[2])
		filters := b.Reshape(narrow(b, w, 2, tap, 1), batched(w.Shape.With(2, sym.Of(1))))
		images := b.Reshape(b.Transpose(planes, swapped...), batched(planes.Shape))
		part := sliceVolume(b, inner, images, filters, batched(shape))
		switch {
		case part == nil:
			return nil
		case sum == nil:
			sum = part
		default:
			sum = b.Add(sum, part)
		}
	}
	return b.Transpose(b.Reshape(sum, tensor.Permute(shape, swapped)), swapped...)
}

// Each tap becomes a node, so a rewrite must not take too many.
const mostUnrolledTaps = 16

// convAsMatMul multiplies weights that are computed at run time by the windows laid out as rows.
func convAsMatMul(b *graph.Builder, op graph.Conv, x, w *graph.Value, shape sym.Shape) *graph.Value {
	const leastWork, mostBytes = 1 << 16, 1 << 28
	depth, filters := w.Shape[1:].Count(), sym.Div(w.Shape[0], op.Groups)
	pixels, work := shape[2:].Count(), shape.Usual().Count()*depth.Usual()
	if slices.Max(op.Size) > mostUnrolledTaps || filters.Usual() < 4 ||
		work < leastWork || 4*work/filters.Usual() > mostBytes {
		return nil
	}
	// Each round moves the taps of one axis into the channels, inside the channel that they belong to.
	for axis, size := range op.Size {
		x = padAxis(b, op.Window, x, axis)
		taps := make([]*graph.Value, size)
		for tap := range taps {
			picked := tapOf(b, op.Window, x, axis, tap, shape[2+axis])
			taps[tap] = b.Reshape(picked, sym.Dims(picked.Shape[:2], 1, picked.Shape[2:]))
		}
		x = b.Reshape(b.Concat(2, taps...), x.Shape.With(1, sym.Mul(x.Shape[1], size)).With(2+axis, shape[2+axis]))
	}
	windows := b.Reshape(x, sym.Dims(shape[0], op.Groups, depth, pixels))
	return b.Reshape(b.MatMul(b.Reshape(w, sym.Dims(1, op.Groups, filters, depth)), windows), shape)
}
