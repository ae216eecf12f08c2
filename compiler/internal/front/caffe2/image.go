package caffe2

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func toChannelsFirst(b algebra, x value) value { return b.MoveAxis(x, b.Axis(x, -1), b.Axis(x, 1)) }
func toChannelsLast(b algebra, x value) value  { return b.MoveAxis(x, b.Axis(x, 1), b.Axis(x, -1)) }

// inOrder makes an operator for NCHW heed the argument "order". A transpose is only a view, so it costs nothing.
func inOrder(prepare func(*operator) build) func(*operator) build {
	return func(o *operator) build {
		built := prepare(o)
		hasNoOrder := slices.Contains([]string{"Int8ResizeNearest", "Int8RoIAlign", "Int8ChannelShuffle"}, o.GetType())
		if !o.isChannelsLast() && (!hasNoOrder || o.has("order")) {
			return built
		}
		return followedBy(func(b algebra, in []value) []value {
			in[0] = toChannelsFirst(b, in[0])
			return built(b, in)
		}, toChannelsLast)
	}
}

func padImage(o *operator) build {
	pads, mode, element := o.pads(), ops.PadMode(o.text("mode", "constant")), o.float("value", 0)
	modes := []ops.PadMode{ops.PadConstant, ops.PadReflect, ops.PadEdge, ops.PadWrap}
	if !slices.Contains(modes, mode) {
		failf("the mode is %q, not one of %q", mode, modes)
	}
	return unary(func(b algebra, x value) value {
		pads, none := repeatOver(pads, 4), []int{0, 0}
		pads = slices.Concat(none, pads[:2], none, pads[2:])
		return b.PadAxes(x, tensor.Axes(x.Rank()), sym.Ints(pads...), mode, b.Scalar(x, element))
	})
}

func resize(sampler ops.Sampler) func(*operator) build {
	return func(o *operator) build {
		stated, size := []float64{1, 1, o.float("height_scale", 1), o.float("width_scale", 1)}, o.ints("output_size")
		return single(func(b algebra, in []value) value {
			scales := slices.Clone(stated)
			if len(in) > 1 {
				given := b.KnownList(b.Shaped(in[1], 2))
				scales[2], scales[3] = given.Float(0), given.Float(1)
			} else if o.isInt8() && size != nil {
				// Caffe2 rounds these factors down.
				for i, extent := range repeatOver(size, 2) {
					scales[2+i] = float64(extent / in[0].Shape[2+i].Fix())
				}
			}
			for i, scale := range scales {
				scales[i] = float64(float32(scale))
			}
			return b.Resample(in[0], b.ScaledAxes(in[0], tensor.Axes(in[0].Rank()), scales), sampler)
		})
	}
}

// splitRegions takes rows of four corners, which follow the number of their image if there are several.
func splitRegions(b algebra, regions value) (images, corners value) {
	width := regions.Shape[b.Axis(regions, 1)]
	if sym.Equal(width, 4) {
		return b.Full(tensor.Int64, regions.Shape[:1], 0), regions
	}
	parts := b.Split(regions, 1, sym.Ints(1, 4))
	return b.Reshape(b.Cast(parts[0], tensor.Int64), regions.Shape[:1]), parts[1]
}

func roiAlign(o *operator) build {
	options := ops.RoiAlignment{
		Height: o.int("pooled_h", 1), Width: o.int("pooled_w", 1), Scale: o.float("spatial_scale", 1),
		Samples: o.int("sampling_ratio", -1), HalfPixel: o.flag("aligned", false),
	}
	return single(func(b algebra, in []value) value {
		images, regions := splitRegions(b, in[1])
		return b.RoiAlign(in[0], regions, images, options)
	})
}

func roiPool(o *operator) build {
	height, width, scale := o.int("pooled_h", 1), o.int("pooled_w", 1), o.float("spatial_scale", 1)
	return single(func(b algebra, in []value) value { return b.MaxRoiPool(in[0], in[1], height, width, scale) })
}

func channelShuffle(o *operator) build {
	groups := o.int("group", 1)
	return unary(func(b algebra, x value) value { return b.ShuffleChannels(x, groups) })
}

// The style-transfer models take and give bytes [N, H, W, 4], in the order BGRA.
const stylizerPreprocess = "PackedInt8BGRANHWCToNCHWCStylizerPreprocess"

// preprocess leaves out the random noise that Caffe2 adds.
func preprocess(*operator) build {
	return single(func(b algebra, in []value) value {
		x := toChannelsFirst(b, b.Cast(b.Part(in[0], 3, 0, 3), tensor.Float32))
		return b.Sub(x, b.ChannelVector(in[1], x))
	})
}

func deprocess(*operator) build {
	return single(func(b algebra, in []value) value {
		x := toChannelsLast(b, b.Clamp(b.Add(in[0], b.ChannelVector(in[1], in[0])), 0, 255))
		return b.Cast(b.Concat(3, x, b.Full(x.DType, x.Shape.With(3, sym.Of(1)), 255)), tensor.Uint8)
	})
}
