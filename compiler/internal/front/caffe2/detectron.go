package caffe2

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// boxCoding is how Detectron's Faster R-CNN moves boxes, whose last axis holds two low and two high coordinates.
type boxCoding struct {
	extra    float64 // by which a box is larger than the distance between its corners
	pullsEnd bool    // that is taken off again after a move
}

func (o *operator) boxCoding() boxCoding {
	o.refuseFlags("rotated", "soft_nms_enabled", "cls_agnostic_bbox_reg")
	c := boxCoding{pullsEnd: o.flag("correct_transform_coords", true)}
	if o.flag("legacy_plus_one", true) {
		c.extra = 1
	}
	return c
}

func halves(b algebra, boxes value) (low, high value) {
	parts := b.Split(boxes, boxes.Rank()-1, sym.Ints(2, 2))
	return parts[0], parts[1]
}

// move also clips the boxes to an image's width and height.
func (c boxCoding) move(b algebra, boxes, moves, image value) value {
	low, high := halves(b, boxes)
	shift, growth := halves(b, moves)
	size := b.Affine(b.Sub(high, low), 1, c.extra)
	centre := b.Add(b.Mul(shift, size), b.Add(low, b.Affine(size, 0.5, 0)))
	half := b.Affine(b.Mul(b.Apply(graph.Exp, b.Clamp(growth, math.Inf(-1), math.Log(1000.0/16))), size), 0.5, 0)
	if low, high = b.Sub(centre, half), b.Add(centre, half); c.pullsEnd {
		high = b.Affine(high, 1, -c.extra)
	}
	clip := func(x value) value {
		return b.Relu(b.Apply(graph.Minimum, x, b.Affine(b.Apply(graph.Floor, image), 1, -c.extra)))
	}
	return b.Concat(low.Rank()-1, clip(low), clip(high))
}

// thin takes boxes [groups, count, 4] and their scores. It returns the best of each group that do not overlap, as rows
// [groups*capacity, 6] of group, corners and score.
// A score of minus infinity marks a box that is out, and a row that is empty.
func (c boxCoding) thin(b algebra, boxes, scores value, overlap float64, capacity sym.Int) value {
	groups, count := scores.Shape[0], scores.Shape[1]
	low, high := halves(b, boxes)
	places, scores := b.Suppress(b.Concat(2, low, b.Affine(high, 1, c.extra)), scores, overlap, capacity)
	group := b.Broadcast(b.Shaped(b.Iota(groups), groups, 1), places.Shape)
	rows := b.Shaped(b.Add(b.ScaleBy(group, count), places), places.Count())
	column := func(x value) value { return b.Shaped(b.Cast(x, boxes.DType), places.Count(), 1) }
	return b.Concat(1, column(group), b.Gather(b.Shaped(boxes, sym.Mul(groups, count), 4), 0, rows), column(scores))
}

func scoresOf(b algebra, rows value) value { return b.Reshape(b.Part(rows, 1, 5, 1), rows.Shape[:1]) }

// filled drops the empty rows. Their number ends the stage.
func filled(b algebra, rows value) value {
	return b.Compress(rows, 0, b.Apply(graph.Less, b.Scalar(rows, math.Inf(-1)), scoresOf(b, rows)))
}

// imageInfo splits rows of height, width and scale into [rows, 1, 2] of width and height, and [rows, 1, 1].
func imageInfo(b algebra, info value) (size, scale value) {
	parts := b.Split(b.Shaped(info, sym.Div(info.Count(), 3), 1, 3), 2, sym.Ints(2, 1))
	return b.Reverse(parts[0], 2), parts[1]
}

func positiveLimit(limit int, count sym.Int) sym.Int {
	if limit <= 0 {
		return count
	}
	return sym.Min(limit, count)
}

// cornersOfPixels returns [pixels, 1, 4]: each pixel's place in the image, across and then down, twice.
func cornersOfPixels(b algebra, height, width sym.Int, stride float64) value {
	grid := sym.Shape{height, width}
	if grid.IsConst() {
		fixed := width.Fix()
		return b.Table(tensor.Float32, tensor.Shape{grid.Count().Fix(), 1, 4}, func(i int) float64 {
			return stride * float64([2]int{i / 4 % fixed, i / 4 / fixed}[i%2])
		})
	}
	across, down := b.Broadcast(b.Coordinate(grid, 1), grid), b.Broadcast(b.Coordinate(grid, 0), grid)
	places := b.Shaped(b.Stack(2, []value{across, down, across, down}), grid.Count(), 1, 4)
	return b.Cast(b.Scale(b.Cast(places, tensor.Float64), stride), tensor.Float32)
}

// generateProposals takes scores [N, A, H, W], moves [N, 4A, H, W], the images' sizes and A anchors.
func generateProposals(o *operator) build {
	c, stride := o.boxCoding(), 1/o.float("spatial_scale", 1.0/16)
	overlap, least := o.float("nms_thresh", 0.7), o.float("min_size", 16)
	// Detectron's exporter wrote this misspelling into the zoo's models, and Caffe2 ignores it.
	if o.float("nms_thres", float32(overlap)) != overlap {
		failf("nms_thres differs from nms_thresh, which is the one that counts")
	}
	before, after := o.int("pre_nms_topN", 6000), o.int("post_nms_topN", 300)
	return func(b algebra, in []value) []value {
		scores := b.Flatten(toChannelsLast(b, in[0]), 1)
		batch, count := scores.Shape[0], scores.Shape[1]
		pixels := cornersOfPixels(b, in[0].Shape[2], in[0].Shape[b.Axis(in[0], 3)], stride)
		chosen := b.Best(scores, positiveLimit(before, count))
		rows := b.Add(chosen, b.ScaleBy(b.Shaped(b.Iota(batch), batch, 1), count))
		moves := b.Gather(b.Shaped(toChannelsLast(b, in[1]), sym.Mul(batch, count), 4), 0, rows)
		image, scale := imageInfo(b, in[2])
		boxes := c.move(b, b.Gather(b.Shaped(b.Add(pixels, in[3]), count, 4), 0, chosen), moves, image)

		low, high := halves(b, boxes)
		size := b.Affine(b.Sub(high, low), 1, c.extra)
		isLarge := b.AtMost(b.Affine(scale, least, 0), size)
		fits := b.Both(isLarge, b.Less(b.Add(low, b.Affine(size, 0.5, 0)), image))
		isKept := b.Reshape(b.Reduce(graph.Min, fits, 2), chosen.Shape)
		scores = b.KeepWhere(isKept, b.TakeAlong(scores, chosen, 1), math.Inf(-1))
		found := filled(b, c.thin(b, boxes, scores, overlap, positiveLimit(after, chosen.Shape[1])))
		return []value{b.Part(found, 1, 0, 5), scoresOf(b, found)}
	}
}

// bboxTransform takes regions as roiAlign does, moves [regions, 4*classes], and the images' sizes.
func bboxTransform(o *operator) build {
	c, keepsScale, weights := o.boxCoding(), o.flag("apply_scale", true), o.argument("weights").GetFloats()
	if weights == nil {
		weights = []float32{1, 1, 1, 1}
	}
	return single(func(b algebra, in []value) value {
		images, boxes := splitRegions(b, in[0])
		count := boxes.Shape[0]
		image, scale := imageInfo(b, b.Gather(in[2], 0, images))
		moves := b.Shaped(in[1], count, sym.Div(in[1].Shape[b.Axis(in[1], 1)], 4), 4)
		moves = b.Div(moves, b.Constant(tensor.Of(tensor.Shape{len(weights)}, weights)))
		boxes = b.Div(b.Shaped(boxes, count, 1, 4), scale)
		if boxes = c.move(b, boxes, moves, b.Affine(b.Div(image, scale), 1, 0.5)); keepsScale {
			boxes = b.Mul(boxes, scale)
		}
		return b.Flatten(boxes, 1)
	})
}

// boxWithNMSLimit takes one image's scores [regions, classes] and boxes. It gives the scores, boxes and classes of the
// best, class by class. Class 0 is the background.
func boxWithNMSLimit(o *operator) build {
	c, least := o.boxCoding(), o.float("score_thresh", 0.05)
	overlap, limit := o.float("nms", 0.3), o.int("detections_per_im", 100)
	if !o.flag("input_boxes_include_bg_cls", true) || !o.flag("output_classes_include_bg_cls", true) {
		failf("classes without a background are not supported")
	}
	return func(b algebra, in []value) []value {
		count, classes := in[0].Shape[0], in[0].Shape[b.Axis(in[0], 1)]
		rows := b.Full(tensor.Float32, sym.Dims(0, 6), 0)
		if !count.Is(0) {
			byClass := func(x value) value { return b.Narrow(b.MoveAxis(x, 1, 0), 0, sym.Of(1), sym.Sub(classes, 1)) }
			scores := byClass(b.Shaped(in[0], count, classes))
			scores = b.KeepWhere(b.Apply(graph.Less, b.Scalar(scores, least), scores), scores, math.Inf(-1))
			rows = c.thin(b, byClass(b.Shaped(in[1], count, classes, 4)), scores, overlap, positiveLimit(limit, count))
			best := b.Best(scoresOf(b, rows), positiveLimit(limit, rows.Shape[0]))
			rows = filled(b, b.Gather(rows, 0, b.Gather(best, 0, b.Node(graph.Sort{}, best)[0])))
		}
		scores := scoresOf(b, rows)
		boxes := b.Part(rows, 1, 1, 4)
		return []value{scores, boxes, b.Affine(b.Reshape(b.Part(rows, 1, 0, 1), rows.Shape[:1]), 1, 1)}
	}
}
