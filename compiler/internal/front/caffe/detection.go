package caffe

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// detector is SSD's last layer. It moves the default boxes, thins them out class by class, and keeps each image's best.
type detector struct {
	classes, background   int
	sharesBoxes, isScaled bool
	coding                string
	clips                 bool
	least, overlap        float64
	perClass, perImage    int // negative for no limit
}

func detectionOutput(l *layer) build {
	p := l.block("detection_output_param")
	nms := p.block("nms_param")
	d := detector{
		classes: p.count("num_classes"), background: p.int("background_label_id", 0),
		sharesBoxes: p.flag("share_location", true), isScaled: p.flag("variance_encoded_in_target", false),
		coding: p.enum("code_type", "CORNER", "", "CORNER", "CENTER_SIZE", "CORNER_SIZE"), clips: p.flag("clip", false),
		least: p.float("confidence_threshold", -math.MaxFloat32), overlap: nms.float("nms_threshold", 0.3),
		perClass: nms.int("top_k", -1), perImage: p.int("keep_top_k", -1),
	}
	if nms.float("eta", 1) != 1 {
		l.refuse("DetectionOutput with an eta other than 1")
	}
	if !p.flag("normalized_bbox", true) {
		l.refuse("DetectionOutput with boxes in pixels")
	}
	if len(l.bottoms) > 3 && !p.has("visualize") && !p.has("save_output_param") {
		l.refuse("DetectionOutput with a fourth bottom")
	}
	return oneTop(func(b algebra, in []value) value { return d.detect(b, in[0], in[1], in[2]) })
}

func atMost(limit, count int) int {
	if limit < 0 {
		return count
	}
	return min(limit, count)
}

// detect gives [1, 1, rows, 7], with a row of image, class, score and four corners for each detection. As in OpenCV,
// they go by image and then by score, and rows of zeros follow, so that the shape does not depend on what is found.
func (d detector) detect(b algebra, moves, scores, priors value) value {
	batch, count := moves.Shape[b.Axis(moves, 0)], priors.Shape[b.Axis(priors, 2)].Fix()/4
	sets, out := d.classes, math.Inf(-1)
	if d.sharesBoxes {
		sets = 1
	}
	fits := sym.Equal(moves.Count(), sym.Mul(batch, count*sets*4)) &&
		sym.Equal(scores.Count(), sym.Mul(batch, count*d.classes))
	if !fits || d.perClass == 0 || d.perImage == 0 {
		failf("locations %v and confidences %v do not fit %d priors and %d classes, or nothing is kept",
			moves.Type, scores.Type, count, d.classes)
	}
	// Every box has a row of its own here, by image, prior and class.
	boxes := b.Shaped(d.decode(b, b.Shaped(moves, batch, count, sets, 4), priors), sym.Mul(batch, count*sets), 4)
	var labels []int
	for label := range d.classes {
		if label != d.background {
			labels = append(labels, label)
		}
	}
	scores = b.Take(b.Transpose(b.Shaped(scores, batch, count, d.classes), 0, 2, 1), 1, b.Ints(labels...))
	scores = b.KeepWhere(b.Apply(graph.Less, b.Scalar(scores, d.least), scores), scores, out)

	candidates := atMost(d.perClass, count)
	images, classes := b.Shaped(b.Iota(batch), batch, 1, 1), b.Shaped(b.Ints(labels...), 1, len(labels), 1)
	chosen := b.Best(scores, sym.Of(candidates))
	scores = b.TakeAlong(scores, chosen, 2)
	rows := b.Add(b.Affine(images, float64(count), 0), chosen)
	if !d.sharesBoxes {
		rows = b.Add(b.Affine(rows, float64(sets), 0), classes)
	}
	groups, capacity := sym.Mul(batch, len(labels)), atMost(d.perImage, candidates)
	rows = b.Shaped(rows, groups, candidates)
	places, scores := b.Suppress(b.Gather(boxes, 0, rows), b.Reshape(scores, rows.Shape), d.overlap, sym.Of(capacity))
	scores = b.Shaped(scores, batch, len(labels), capacity)
	rows = b.Reshape(b.TakeAlong(rows, places, 1), scores.Shape)

	// A slot is a place in those two.
	slotsEach := len(labels) * capacity
	best := b.Best(b.Flatten(scores, 1), sym.Of(atMost(d.perImage, slotsEach)))
	slots := b.Add(best, b.Affine(b.Flatten(images, 1), float64(slotsEach), 0))
	slots = b.Shaped(slots, slots.Count())
	column := func(x value) value {
		return b.Gather(b.Shaped(b.Broadcast(x, scores.Shape), scores.Count(), 1), 0, slots)
	}
	isFound := func() value { return b.Apply(graph.Less, b.Scalar(scores, out), column(scores)) }
	if !sym.NeverMore(batch, 1) {
		slots = b.Gather(slots, 0, b.Best(b.Cast(b.Reshape(isFound(), slots.Shape), tensor.Int32), slots.Count()))
	}
	table := b.Concat(1, b.Cast(column(images), boxes.DType), b.Cast(column(classes), boxes.DType), column(scores),
		b.Gather(boxes, 0, b.Reshape(column(rows), slots.Shape)))
	return b.WithRank(b.KeepWhere(isFound(), table, 0), 4)
}

// decode applies moves [batch, priors, sets, 4] to the default boxes.
func (d detector) decode(b algebra, moves, priors value) value {
	plane := func(i int) value { return b.Shaped(b.Part(b.Part(priors, 0, 0, 1), 1, i, 1), moves.Shape[1], 1, 4) }
	if !d.isScaled {
		moves = b.Mul(moves, plane(1))
	}
	low, high := b.Part(plane(0), 2, 0, 2), b.Part(plane(0), 2, 2, 2)
	size := b.Sub(high, low)
	var boxes value
	switch d.coding {
	case "CORNER":
		boxes = b.Add(plane(0), moves)
	case "CORNER_SIZE":
		boxes = b.Add(plane(0), b.Mul(moves, b.Concat(2, size, size)))
	default:
		centre := b.Add(b.Mul(b.Part(moves, 3, 0, 2), size), b.Affine(b.Add(low, high), 0.5, 0))
		half := b.Mul(b.Apply(graph.Exp, b.Part(moves, 3, 2, 2)), b.Affine(size, 0.5, 0))
		boxes = b.Concat(3, b.Sub(centre, half), b.Add(centre, half))
	}
	if d.clips {
		return b.Clamp(boxes, 0, 1)
	}
	return boxes
}
