package ops

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// maxBinSamples bounds RoiAlign's adaptive sampling along one axis of a bin,
// so that an absurd box cannot stall the run.
const maxBinSamples = 1024

// poolRegions loops over boxes [R, 4], which lie in the numbered images of x, and stacks what pool makes of each.
// Pool gets x as [N, H, W, C], and the box's first and last position along H and W. It returns [height, width, C].
func (b *Builder) poolRegions(
	x, boxes, images value, pool func(r *Region, x, image value, first, last [2]value) value,
) value {
	if !sym.Equal(boxes.Shape[1], 4) || !sym.Equal(images.Count(), boxes.Shape[0]) {
		failf("regions %v do not fit image numbers %v", boxes.Shape, images.Shape)
	}
	images, x = b.checkedIndex(b.Flat(images), x.Shape[0]), b.channelsLast(x)
	pooled := b.stackEach(boxes.Shape[0], func(r *Region, i value) value {
		box := r.Gather(r.Pass(boxes), 0, i)
		first, last := [2]value{r.At(box, 0, 1), r.At(box, 0, 0)}, [2]value{r.At(box, 0, 3), r.At(box, 0, 2)}
		return pool(r, r.Pass(x), r.Gather(r.Pass(images), 0, i), first, last)
	})
	return b.MoveAxis(pooled, 3, 1)
}

// overSamples carries a value through counts[0] by counts[1] steps. Each step gets its two numbers.
func (b *Builder) overSamples(
	counts [2]value, start value, step func(r *Region, sample [2]value, carried value) value,
) value {
	rows, columns := b.Cast(counts[0], tensor.Int64), b.Cast(counts[1], tensor.Int64)
	return b.accumulate(b.Mul(rows, columns), start, func(r *Region, i, carried value) value {
		row, column := r.Div(i, r.Pass(columns)), r.Apply(graph.Rem, i, r.Pass(columns))
		return step(r, [2]value{r.Cast(row, start.DType), r.Cast(column, start.DType)}, carried)
	})
}

// RoiAlignment holds the options of RoiAlign.
type RoiAlignment struct {
	Height, Width int     // in bins
	Scale         float64 // from the boxes' units to pixels
	Samples       int     // along each axis of a bin; if it is not positive, about one for each pixel
	HalfPixel     bool    // a pixel's centre lies at a half, and a box may be smaller than a pixel
	TakesMax      bool    // in place of the average
}

// RoiAlign samples boxes [R, 4] of left, top, right and bottom, which lie in the numbered images of x.
func (b *Builder) RoiAlign(x, boxes, images value, o RoiAlignment) value {
	checkRank(x, 4)
	checkRank(boxes, 2)
	if boxes = b.Scale(boxes, o.Scale); o.HalfPixel {
		boxes = b.Shift(boxes, -0.5)
	}
	bins, merge, neutral := tensor.Shape{o.Height, o.Width}, graph.Add, 0.0
	if o.TakesMax {
		merge, neutral = graph.Maximum, math.Inf(-1)
	}
	if o.Samples > maxBinSamples {
		failf("sampling ratio %d is past the limit of %d", o.Samples, maxBinSamples)
	}
	return b.poolRegions(x, boxes, images, func(r *Region, x, image value, first, last [2]value) value {
		var binSize, binStarts, counts [2]value
		for axis := range bins {
			size := r.Sub(last[axis], first[axis])
			if !o.HalfPixel {
				size = r.larger(size, r.Scalar(x, 1))
			}
			binSize[axis] = r.Div(size, r.Scalar(x, float64(bins[axis])))
			bin := r.Cast(r.Coordinate(sym.Dims(bins), axis), x.DType)
			binStarts[axis] = r.Add(first[axis], r.Mul(bin, binSize[axis]))
			if counts[axis] = r.Scalar(x, float64(o.Samples)); o.Samples <= 0 {
				counts[axis] = r.Clamp(r.Apply(graph.Ceil, binSize[axis]), 0, maxBinSamples)
			}
		}
		start := r.Full(x.DType, sym.Dims(bins, x.Shape[3]), neutral)
		merged := r.overSamples(counts, start, func(s *Region, sample [2]value, merged value) value {
			axes := make([][]tap, 2)
			for axis := range axes {
				offset := s.Div(s.Mul(s.Shift(sample[axis], 0.5), s.Pass(binSize[axis])), s.Pass(counts[axis]))
				axes[axis] = s.roiTaps(s.Add(s.Pass(binStarts[axis]), offset), x.Shape[axis+1])
			}
			return s.Combine(merge, append(s.weightedPixels(s.Pass(x), s.Pass(image), axes), merged))
		})
		samples := r.Mul(counts[0], counts[1])
		if merge == graph.Add {
			merged = r.Div(merged, samples)
		}
		return r.KeepWhere(r.Cast(samples, tensor.Bool), merged, 0)
	})
}

// roiTaps interpolates linearly. Up to one pixel outside the image its edge is repeated, and beyond that it is zero.
func (b *Builder) roiTaps(position value, extent sym.Int) []tap {
	near := b.Within(position, -1, extent)
	at := func(position, weight value, extent sym.Int) tap {
		return tap{b.nearestIndex(position, extent), b.KeepWhere(near, weight, 0), near}
	}
	return b.linearTaps(b.ClampTo(position, sym.Sub(extent, 1)), extent, at)
}

// MaxRoiPool takes the maximum in each bin of regions [R, 5]: an image's number, and a box as for RoiAlign.
func (b *Builder) MaxRoiPool(x, rois value, height, width int, scale float64) value {
	checkRank(x, 4)
	checkRank(rois, 2)
	bins, boxes := tensor.Shape{height, width}, b.Scale(b.Part(rois, 1, 1, rois.Shape[1].Fix()-1), scale)
	// Halves are rounded away from zero.
	magnitude := b.Apply(graph.Floor, b.Shift(b.Apply(graph.Abs, boxes), 0.5))
	boxes = b.Where(b.Less(boxes, b.Scalar(x, 0)), b.Apply(graph.Neg, magnitude), magnitude)

	images := b.Cast(b.At(rois, 1, 0), tensor.Int64)
	return b.poolRegions(x, boxes, images, func(r *Region, x, image value, first, last [2]value) value {
		var starts, sizes, counts [2]value
		for axis := range bins {
			size := r.larger(r.Shift(r.Sub(last[axis], first[axis]), 1), r.Scalar(x, 1))
			binSize := r.Div(size, r.Scalar(x, float64(bins[axis])))
			edge := func(round graph.ScalarOp, offset float64) value {
				bin := r.Shift(r.Cast(r.Coordinate(sym.Dims(bins), axis), x.DType), offset)
				return r.ClampTo(r.Add(r.Apply(round, r.Mul(bin, binSize)), first[axis]), x.Shape[axis+1])
			}
			starts[axis] = edge(graph.Floor, 0)
			sizes[axis] = r.Sub(edge(graph.Ceil, 1), starts[axis])
			counts[axis] = r.Single(r.Reduce(graph.Max, sizes[axis], axis))
		}
		start := r.Full(x.DType, sym.Dims(bins, x.Shape[3]), math.Inf(-1))
		best := r.overSamples(counts, start, func(s *Region, sample [2]value, best value) value {
			coordinates := []value{s.Pass(image)}
			for axis := range bins {
				position := s.Add(s.Pass(starts[axis]), s.Smaller(sample[axis], s.Shift(s.Pass(sizes[axis]), -1)))
				coordinates = append(coordinates, s.nearestIndex(position, x.Shape[axis+1]))
			}
			return s.larger(best, s.Pick(s.Pass(x), coordinates...))
		})
		return r.KeepWhere(r.Unsqueeze(r.Cast(r.Mul(sizes[0], sizes[1]), tensor.Bool), 2), best, 0)
	})
}
