package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() { define("NonMaxSuppression", 10, nonMaxSuppression) }

// nonMaxSuppression takes one pass over the boxes for each class, and one more for each box that it keeps.
func nonMaxSuppression(b *builder, n *node) value {
	boxes, scores := n.inputOfRank(0, 3), n.inputOfRank(1, 3)
	batch, classes, count := scores.Shape[0], scores.Shape[1], scores.Shape[2]
	if !boxes.Shape.Equal(tensor.Shape{batch, count, 4}) {
		failf("boxes %v do not fit scores %v", boxes.Shape, scores.Shape)
	}
	limit, overlap, capacity := b.integer(tensor.Int64, 0), b.Scalar(boxes, 0), count
	if n.has(2) {
		limit = b.single(n.input(2))
	}
	if n.has(3) {
		overlap = b.single(n.input(3))
	}
	if fixed := limit.Constant(); fixed != nil {
		capacity = min(count, int(fixed.Int(0)))
	}
	if capacity <= 0 || scores.Count() == 0 {
		return b.full(tensor.Int64, tensor.Shape{0, 3}, 0)
	}
	eligible := b.equal(scores, scores)
	if n.has(4) {
		eligible = b.less(b.single(n.input(4)), scores)
	}
	scores = b.keepWhere(eligible, b.larger(scores, b.Scalar(scores, -math.MaxFloat32)), math.Inf(-1))
	scores, corners := b.reshape(scores, batch*classes, count), b.boxCorners(boxes, n.flag("center_point_box", false))

	kept := b.flat(b.stackEach(batch*classes, func(r *region, class value) value {
		image := r.Gather(r.pass(corners), 0, r.Div(class, r.integer(tensor.Int64, classes)))
		return r.keepBest(image, r.Gather(r.pass(scores), 0, class), r.pass(limit), r.pass(overlap), capacity)
	}))
	slots := b.truePositions(b.Cast(kept, tensor.Bool), kept)
	place := b.unravel(slots, tensor.Shape{batch, classes, capacity})
	return b.stackLast(place[0], place[1], b.shift(b.Gather(kept, 0, slots), -1))
}

// boxCorners turns boxes [batch, count, 4] into [batch, 4, count]: the two low coordinates, and then the two high ones.
func (b *builder) boxCorners(boxes value, centered bool) value {
	boxes = b.Transpose(boxes, 0, 2, 1)
	p, q := b.Narrow(boxes, 1, 0, 2), b.Narrow(boxes, 1, 2, 2)
	if centered {
		return b.Concat(1, b.Sub(p, b.scale(q, 0.5)), b.Add(p, b.scale(q, 0.5)))
	}
	return b.Concat(1, b.smaller(p, q), b.larger(p, q))
}

// keepBest returns the kept boxes' numbers, counted from 1 and followed by zeros. A box that is out scores minus infinity.
func (b *builder) keepBest(corners, scores, limit, overlap value, capacity int) value {
	anyLeft := func(b *builder, scores value) value {
		return b.less(b.Scalar(scores, math.Inf(-1)), b.Reduce(graph.Max, scores, 0))
	}
	return b.iterate(iteration{
		limit: limit, condition: anyLeft(b, scores), capacity: capacity, carried: []value{scores},
		step: func(r *region, _ value, carried []value) (value, []value) {
			corners, best := r.pass(corners), r.Reduce(graph.ArgMax, carried[0], 0)
			covered := r.less(r.pass(overlap), r.intersectionOverUnion(corners, r.Gather(corners, 1, best)))
			out := r.Apply(graph.Or, covered, r.equal(r.iota(scores.Count()), best))
			left := r.where(out, r.Scalar(scores, math.Inf(-1)), carried[0])
			return anyLeft(r.builder, left), []value{left, r.shift(r.single(best), 1)}
		},
	})[1]
}

func (b *builder) intersectionOverUnion(p, q value) value {
	area := func(p, q value) value {
		side := func(axis int) value {
			low, high := b.larger(b.at(p, 0, axis), b.at(q, 0, axis)), b.smaller(b.at(p, 0, axis+2), b.at(q, 0, axis+2))
			return b.larger(b.Sub(high, low), b.Scalar(p, 0))
		}
		return b.Mul(side(0), side(1))
	}
	shared := area(p, q)
	return b.Div(shared, b.Sub(b.Add(area(p, p), area(q, q)), shared))
}
