package caffe

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func checkImages(images ...value) {
	for _, x := range images {
		if x.Rank() != 4 {
			failf("%v does not have four axes", x.Type)
		}
	}
}

// bilinear is DeepLab's bilinear resizing, which keeps the corners. Its padding is negative, and crops.
func bilinear(l *layer) build {
	p := l.block("interp_param")
	zoom, shrink := p.int("zoom_factor", 1), p.int("shrink_factor", 1)
	before, after := p.int("pad_beg", 0), p.int("pad_end", 0)
	stated := []int{p.int("height", 0), p.int("width", 0)}
	isStated := slices.Min(stated) > 0 && p.has("zoom_factor") == p.has("shrink_factor")
	if hasModel := len(l.bottoms) == 2; p.flag("use_blob_size", hasModel) != hasModel {
		failf("use_blob_size goes with a second bottom")
	}
	if zoom < 1 || shrink < 1 || before > 0 || after > 0 {
		failf("its factors must be positive, and its padding must not be")
	}
	return oneTop(func(b algebra, in []value) value {
		checkImages(in...)
		x, shape := in[0], slices.Clone(in[0].Shape)
		for axis := 2; axis < 4; axis++ {
			x = b.Narrow(x, axis, sym.Of(-before), sym.Add(x.Shape[axis], before+after))
			switch {
			case len(in) == 2:
				shape[axis] = in[1].Shape[axis]
			case isStated:
				shape[axis] = sym.Of(stated[axis-2])
			default:
				shape[axis] = sym.Add(sym.Mul(sym.Div(sym.Sub(x.Shape[axis], 1), shrink), zoom), 1)
			}
		}
		return b.Resample(x, ops.SizedAxes(x, tensor.Axes(4), shape), ops.Bilinear)
	})
}

// upsample repeats pixels, as in the YOLO forks. Given the places that a pooling layer chose, it is SegNet's unpooling.
func upsample(l *layer) build {
	p := l.block("upsample_param")
	// Forks differ in whether scale is an integer.
	// Where there is a stride, as in Darknet, it multiplies the values instead.
	factor, gain := p.float("scale", 2), 1.0
	if p.has("stride") {
		factor, gain = p.float("stride", 2), p.float("scale", 1)
	}
	if factor != float64(int(factor)) {
		l.refuse("Upsample by a fraction")
	}
	factors := []int{p.int("scale_h", int(factor)), p.int("scale_w", int(factor))}
	stated := []int{p.int("upsample_h", 0), p.int("upsample_w", 0)}
	isOdd := []bool{p.flag("pad_out_h", false), p.flag("pad_out_w", false)}
	return oneTop(func(b algebra, in []value) value {
		checkImages(in...)
		x, shape := b.Affine(in[0], gain, 0), slices.Clone(in[0].Shape)
		for i, factor := range factors {
			if shape[2+i] = sym.Mul(shape[2+i], factor); stated[i] > 0 {
				shape[2+i] = sym.Of(stated[i])
			} else if isOdd[i] {
				shape[2+i] = sym.Sub(shape[2+i], 1)
			}
		}
		if len(in) == 1 {
			return b.Resample(x, ops.SizedAxes(x, tensor.Axes(4), shape), ops.Repeating)
		}
		planes, area := shape[:2].Count(), shape[2:].Count()
		starts := b.Shaped(b.ScaleBy(b.Iota(planes), area), planes, 1)
		places := b.Add(starts, b.Cast(b.Flatten(in[1], 2), tensor.Int64))
		zeros := b.Full(x.DType, sym.Shape{shape.Count()}, 0)
		return b.Reshape(b.PutRows(graph.Overwrite, zeros, b.Flatten(x, 2), places), shape)
	})
}
