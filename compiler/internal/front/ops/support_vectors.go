package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// RadialBasis gives exp(-gamma * |x - v|^2) for each row x of a matrix, and each row v of a constant one.
//
// The squares are multiplied out, which leaves a matrix product. Their terms then cancel, so they are taken about the
// vectors' mean, and in float64 if they are still large enough for that to show.
func (b *Builder) RadialBasis(x value, vectors *tensor.Tensor, gamma float64) value {
	const largestTerm = 64
	count, features := vectors.Shape[0], vectors.Shape[1]
	mean, squares := make([]float64, features), make([]float64, count)
	for i := range vectors.Count() {
		mean[i%features] += vectors.Float(i) / float64(count)
	}
	centred := func(vector, feature int) float64 {
		return vectors.Float(vector*features+feature) - float64(float32(mean[feature]))
	}
	dtype := tensor.Float32
	for i := range vectors.Count() {
		difference := centred(i/features, i%features)
		if squares[i/features] += difference * difference; gamma*squares[i/features] > largestTerm {
			dtype = tensor.Float64
		}
	}
	origin := b.Table(tensor.Float32, tensor.Shape{features}, func(i int) float64 { return mean[i] })
	moved := b.Sub(b.Cast(x, dtype), b.Cast(origin, dtype))
	exponent := b.MatMul(moved, b.Table(dtype, tensor.Shape{features, count}, func(i int) float64 {
		return 2 * gamma * centred(i%count, i/count)
	}))
	exponent = b.Sub(exponent, b.Table(dtype, tensor.Shape{count}, func(i int) float64 { return gamma * squares[i] }))
	exponent = b.Sub(exponent, b.Scale(b.Reduce(graph.Sum, b.Mul(moved, moved), 1), gamma))
	return b.Apply(graph.Exp, b.Cast(exponent, x.DType))
}

// Couple turns [rows, classes, classes], the chances that one class beats another, into each class's probability.
// The diagonals are zero.
//
// This is the second method of Wu, Lin and Weng (2004). It stops where LIBSVM does, which is early enough to show.
func (b *Builder) Couple(beats value) value {
	const mostSteps, slack = 100, 0.005
	classes := beats.Shape[1]
	tolerance := slack / float64(classes.Fix())
	loses := b.Transpose(beats, 0, 2, 1)
	diagonal := b.Reduce(graph.Sum, b.Mul(loses, loses), 2)
	isDiagonal := b.Equal(b.Unsqueeze(b.Iota(classes), 1), b.Iota(classes))
	form := b.Where(isDiagonal, diagonal, b.Apply(graph.Neg, b.Mul(beats, loses)))
	form = b.Transpose(form, 1, 2, 0) // the rows come last, where they fill vectors
	even := b.Full(beats.DType, sym.Shape{classes, beats.Shape[0]}, 1/float64(classes.Fix()))
	chances := b.iterate(iteration{
		limit: b.Integer(tensor.Int64, mostSteps), carried: []value{even},
		step: func(r *Region, _ value, carried []value) (value, []value) {
			form, before := r.Pass(form), carried[0]
			slopes := r.Squeeze(r.Reduce(graph.Sum, r.Mul(form, before), 1), 1)
			level := r.Reduce(graph.Sum, r.Mul(before, slopes), 0)
			gap := r.Reduce(graph.Max, r.Apply(graph.Abs, r.Sub(slopes, level)), 0)
			goesOn := r.AtMost(r.Scalar(gap, tolerance), gap)
			after := r.Where(goesOn, r.sweep(form, before, slopes, level), before)
			return r.Reduce(graph.Max, goesOn, 1), []value{after}
		},
	})[0]
	return b.Transpose(chances, 1, 0)
}

// sweep moves each class's probability in turn to where the quadratic form is least, and keeps their sum at one.
func (b *Builder) sweep(form, chances, slopes, level value) value {
	last, _ := b.Repeat(form.Shape[0], []value{chances, slopes, level},
		func(r *Region, class value, state []value) (next, _ []value) {
			chances, slopes, level := state[0], state[1], state[2]
			row := r.Row(form, class, false)
			own, slope := r.Take(row, 0, class), r.Take(slopes, 0, class)
			change := r.Div(r.Sub(level, slope), own)
			total := r.Shift(change, 1)
			isClass := r.Equal(r.Unsqueeze(r.Iota(form.Shape[0]), 1), class)
			level = r.Add(level, r.Mul(change, r.Add(r.Mul(change, own), r.Scale(slope, 2))))
			return []value{
				r.Div(r.Where(isClass, r.Add(chances, change), chances), total),
				r.Div(r.Add(slopes, r.Mul(change, row)), total),
				r.Div(level, r.Mul(total, total)),
			}, nil
		})
	return last[0]
}
