package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("RoiAlign", 10, roiAlign)
	define("MaxRoiPool", 1, maxRoiPool)
}

// maxBinSamples bounds RoiAlign's adaptive sampling along one axis of a bin, so that an absurd box cannot stall the run.
const maxBinSamples = 1024

// poolRegions loops over boxes [R, 4], which lie in the numbered images of x, and stacks what pool makes of each.
// Pool gets x as [N, H, W, C], and the box's first and last position along H and W. It returns [height, width, C].
func (b *builder) poolRegions(x, boxes, images value, pool func(r *region, x, image value, first, last [2]value) value) value {
	if boxes.Shape[1] != 4 || images.Count() != boxes.Shape[0] {
		failf("regions %v do not fit image numbers %v", boxes.Shape, images.Shape)
	}
	images, x = b.checkedIndex(b.flat(images), x.Shape[0]), b.channelsLast(x)
	pooled := b.stackEach(boxes.Shape[0], func(r *region, i value) value {
		box := r.Gather(r.pass(boxes), 0, i)
		first, last := [2]value{r.at(box, 0, 1), r.at(box, 0, 0)}, [2]value{r.at(box, 0, 3), r.at(box, 0, 2)}
		return pool(r, r.pass(x), r.Gather(r.pass(images), 0, i), first, last)
	})
	return b.moveAxis(pooled, 3, 1)
}

// overSamples carries a value through counts[0] by counts[1] steps. Each step gets its two numbers.
func (b *builder) overSamples(counts [2]value, start value, step func(r *region, sample [2]value, carried value) value) value {
	rows, columns := b.Cast(counts[0], tensor.Int64), b.Cast(counts[1], tensor.Int64)
	return b.accumulate(b.Mul(rows, columns), start, func(r *region, i, carried value) value {
		row, column := r.Div(i, r.pass(columns)), r.Apply(graph.Rem, i, r.pass(columns))
		return step(r, [2]value{r.Cast(row, start.DType), r.Cast(column, start.DType)}, carried)
	})
}

func roiAlign(b *builder, n *node) value {
	x, boxes := n.inputOfRank(0, 4), b.scale(n.inputOfRank(1, 2), n.float("spatial_scale", 1))
	bins := tensor.Shape{n.int("output_height", 1), n.int("output_width", 1)}
	halfPixel := n.opset >= 16 && n.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel"
	if halfPixel {
		boxes = b.shift(boxes, -0.5)
	}
	merge, neutral, ratio := graph.Add, 0.0, n.int("sampling_ratio", 0)
	if n.choice("mode", "avg", "max") == "max" {
		merge, neutral = graph.Maximum, math.Inf(-1)
	}
	if ratio > maxBinSamples {
		failf("sampling ratio %d is past the limit of %d", ratio, maxBinSamples)
	}
	return b.poolRegions(x, boxes, n.input(2), func(r *region, x, image value, first, last [2]value) value {
		var binSize, binStarts, counts [2]value
		for axis := range bins {
			size := r.Sub(last[axis], first[axis])
			if !halfPixel {
				size = r.larger(size, r.Scalar(x, 1))
			}
			binSize[axis] = r.Div(size, r.Scalar(x, float64(bins[axis])))
			binStarts[axis] = r.Add(first[axis], r.Mul(r.Cast(r.coordinate(bins, axis), x.DType), binSize[axis]))
			if counts[axis] = r.Scalar(x, float64(ratio)); ratio <= 0 {
				counts[axis] = r.clamp(r.Apply(graph.Ceil, binSize[axis]), 0, maxBinSamples)
			}
		}
		start := r.full(x.DType, tensor.Shape{bins[0], bins[1], x.Shape[3]}, neutral)
		merged := r.overSamples(counts, start, func(s *region, sample [2]value, merged value) value {
			axes := make([][]tap, 2)
			for axis := range axes {
				offset := s.Div(s.Mul(s.shift(sample[axis], 0.5), s.pass(binSize[axis])), s.pass(counts[axis]))
				axes[axis] = s.roiTaps(s.Add(s.pass(binStarts[axis]), offset), x.Shape[axis+1])
			}
			return s.combine(merge, append(s.weightedPixels(s.pass(x), s.pass(image), axes), merged))
		})
		samples := r.Mul(counts[0], counts[1])
		if merge == graph.Add {
			merged = r.Div(merged, samples)
		}
		return r.keepWhere(r.Cast(samples, tensor.Bool), merged, 0)
	})
}

// roiTaps interpolates linearly. Up to one pixel outside the image its edge is repeated, and beyond that it is zero.
func (b *builder) roiTaps(position value, extent int) []tap {
	near := b.between(position, -1, float64(extent))
	return b.linearTaps(b.clamp(position, 0, float64(extent-1)), extent, func(position, weight value, extent int) tap {
		return tap{b.nearestIndex(position, extent), b.keepWhere(near, weight, 0), near}
	})
}

func maxRoiPool(b *builder, n *node) value {
	n.require("pooled_shape")
	x, rois, bins := n.inputOfRank(0, 4), n.inputOfRank(1, 2), tensor.Shape(n.intsOfLength("pooled_shape", 2, 1))
	boxes := b.scale(b.Narrow(rois, 1, 1, rois.Shape[1]-1), n.float("spatial_scale", 1))
	// Halves are rounded away from zero.
	magnitude := b.Apply(graph.Floor, b.shift(b.Apply(graph.Abs, boxes), 0.5))
	boxes = b.where(b.less(boxes, b.Scalar(x, 0)), b.Apply(graph.Neg, magnitude), magnitude)

	return b.poolRegions(x, boxes, b.Cast(b.at(rois, 1, 0), tensor.Int64), func(r *region, x, image value, first, last [2]value) value {
		var starts, sizes, counts [2]value
		for axis := range bins {
			binSize := r.Div(r.larger(r.shift(r.Sub(last[axis], first[axis]), 1), r.Scalar(x, 1)), r.Scalar(x, float64(bins[axis])))
			edge := func(round graph.ScalarOp, offset float64) value {
				bin := r.shift(r.Cast(r.coordinate(bins, axis), x.DType), offset)
				return r.clamp(r.Add(r.Apply(round, r.Mul(bin, binSize)), first[axis]), 0, float64(x.Shape[axis+1]))
			}
			starts[axis] = edge(graph.Floor, 0)
			sizes[axis] = r.Sub(edge(graph.Ceil, 1), starts[axis])
			counts[axis] = r.single(r.Reduce(graph.Max, sizes[axis], axis))
		}
		start := r.full(x.DType, tensor.Shape{bins[0], bins[1], x.Shape[3]}, math.Inf(-1))
		best := r.overSamples(counts, start, func(s *region, sample [2]value, best value) value {
			coordinates := []value{s.pass(image)}
			for axis := range bins {
				position := s.Add(s.pass(starts[axis]), s.smaller(sample[axis], s.shift(s.pass(sizes[axis]), -1)))
				coordinates = append(coordinates, s.nearestIndex(position, x.Shape[axis+1]))
			}
			return s.larger(best, s.pick(s.pass(x), coordinates...))
		})
		return r.keepWhere(r.unsqueeze(r.Cast(r.Mul(sizes[0], sizes[1]), tensor.Bool), 2), best, 0)
	})
}
