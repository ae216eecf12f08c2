package ops

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Suppression holds the options of NonMaxSuppression. Each value is one number, or nil.
type Suppression struct {
	Limit     value // of the boxes that each class keeps; nil for none at all
	Overlap   value // the intersection over union above which a box is dropped; nil for zero
	Threshold value // that a score must pass
	Centered  bool  // a box is a centre and a size, and not two corners
}

// NonMaxSuppression takes boxes [batch, count, 4] and scores [batch, classes, count], and returns a row of image, class
// and box for each that it keeps. It takes one pass over the boxes for each class, and one more for each kept box.
func (b *Builder) NonMaxSuppression(boxes, scores value, o Suppression) value {
	batch, classes, count := scores.Shape[0], scores.Shape[1], scores.Shape[2]
	if !boxes.Shape.Equal(sym.Dims(batch, count, 4)) {
		failf("boxes %v do not fit scores %v", boxes.Shape, scores.Shape)
	}
	limit, overlap, capacity := b.Integer(tensor.Int64, 0), b.Scalar(boxes, 0), count
	if o.Limit != nil {
		limit = b.Single(o.Limit)
	}
	if o.Overlap != nil {
		overlap = b.Single(o.Overlap)
	}
	if fixed := limit.Constant(); fixed != nil {
		capacity = sym.Min(count, min(max(int(fixed.Int(0)), 0), tensor.MaxBytes))
	}
	if capacity.Is(0) || scores.Shape.IsEmpty() {
		return b.Full(tensor.Int64, sym.Dims(0, 3), 0)
	}
	eligible := b.Equal(scores, scores)
	if o.Threshold != nil {
		eligible = b.Less(b.Single(o.Threshold), scores)
	}
	scores = b.KeepWhere(eligible, b.larger(scores, b.Scalar(scores, -math.MaxFloat32)), math.Inf(-1))
	scores, corners := b.Flatten(scores, 2), b.boxCorners(boxes, o.Centered)

	kept := b.Flat(b.stackEach(scores.Shape[0], func(r *Region, class value) value {
		image := r.Gather(r.Pass(corners), 0, r.Div(class, r.Number(classes)))
		return r.keepBest(image, r.Gather(r.Pass(scores), 0, class), r.Pass(limit), r.Pass(overlap), capacity)
	}))
	slots := b.truePositions(b.Cast(kept, tensor.Bool), kept)
	place := b.unravel(slots, sym.Shape{batch, classes, capacity})
	return b.stackLast(place[0], place[1], b.Shift(b.Gather(kept, 0, slots), -1))
}

// boxCorners turns boxes [batch, count, 4] into [batch, 4, count]: the two low coordinates, and then the two high ones.
func (b *Builder) boxCorners(boxes value, centered bool) value {
	boxes = b.Transpose(boxes, 0, 2, 1)
	p, q := b.Part(boxes, 1, 0, 2), b.Part(boxes, 1, 2, 2)
	if centered {
		return b.Concat(1, b.Sub(p, b.Scale(q, 0.5)), b.Add(p, b.Scale(q, 0.5)))
	}
	return b.Concat(1, b.Smaller(p, q), b.larger(p, q))
}

// keepBest returns the kept boxes' numbers, counted from 1 and followed by zeros.
// A box that is out scores minus infinity.
func (b *Builder) keepBest(corners, scores, limit, overlap value, capacity sym.Int) value {
	anyLeft := func(b *Builder, scores value) value {
		return b.Less(b.Scalar(scores, math.Inf(-1)), b.Reduce(graph.Max, scores, 0))
	}
	return b.iterate(iteration{
		limit: limit, condition: anyLeft(b, scores), capacity: capacity, carried: []value{scores},
		step: func(r *Region, _ value, carried []value) (value, []value) {
			corners, best := r.Pass(corners), r.Reduce(graph.ArgMax, carried[0], 0)
			covered := r.Less(r.Pass(overlap), r.intersectionOverUnion(corners, r.Gather(corners, 1, best)))
			out := r.Apply(graph.Or, covered, r.Equal(r.Iota(scores.Count()), best))
			left := r.Where(out, r.Scalar(scores, math.Inf(-1)), carried[0])
			return anyLeft(r.Builder, left), []value{left, r.Shift(r.Single(best), 1)}
		},
	})[1]
}

func (b *Builder) intersectionOverUnion(p, q value) value {
	area := func(p, q value) value {
		side := func(axis int) value {
			low, high := b.larger(b.At(p, 0, axis), b.At(q, 0, axis)), b.Smaller(b.At(p, 0, axis+2), b.At(q, 0, axis+2))
			return b.larger(b.Sub(high, low), b.Scalar(p, 0))
		}
		return b.Mul(side(0), side(1))
	}
	shared := area(p, q)
	return b.Div(shared, b.Sub(b.Add(area(p, p), area(q, q)), shared))
}

// Suppress thins out each of several groups of boxes [groups, count, 4], given as two low and two high coordinates.
// It returns the places and scores [groups, capacity] of those that it keeps, best first.
// A score of minus infinity marks a box that takes no part, and a place that is left over.
func (b *Builder) Suppress(boxes, scores value, overlap float64, capacity sym.Int) (places, keptScores value) {
	corners := b.Transpose(boxes, 0, 2, 1)
	numbers := b.stackEach(scores.Shape[0], func(r *Region, group value) value {
		limit := r.Number(capacity)
		candidates, own := r.Row(corners, group, false), r.Row(scores, group, false)
		return r.keepBest(candidates, own, limit, r.Scalar(scores, overlap), capacity)
	})
	places = b.Relu(b.Shift(numbers, -1))
	return places, b.KeepWhere(b.Cast(numbers, tensor.Bool), b.TakeAlong(scores, places, 1), math.Inf(-1))
}
