package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("RandomUniform", 1, randomOfShape(uniformDraw))
	define("RandomNormal", 1, randomOfShape(normalDraw))
	define("RandomUniformLike", 1, randomLike(uniformDraw))
	define("RandomNormalLike", 1, randomLike(normalDraw))
	define("Bernoulli", 15, func(b *builder, n *node) value {
		p := n.input(0)
		draws := fraction(b, randomBits(b, n, p.Shape), 0, 53)
		return generated(b, n, b.Less(draws, b.Cast(p, tensor.Float64)), "dtype", n.dtypeOf(0))
	})
	define("Multinomial", 7, multinomial)
}

// distribution turns random bits into float64 numbers.
type distribution func(b *builder, n *node, bits value) value

// uniformDraw takes only a float32's bits, so that rounding to one cannot give 1.
func uniformDraw(b *builder, n *node, bits value) value {
	low, high := n.float("low", 0), n.float("high", 1)
	return b.Shift(b.Scale(fraction(b, bits, 0, 24), high-low), low)
}

// normalDraw is Box and Muller's transform.
func normalDraw(b *builder, n *node, bits value) value {
	aboveZero := b.Shift(fraction(b, bits, 0, 40), 0x1p-40)
	radius := b.Apply(graph.Sqrt, b.Scale(b.Apply(graph.Log, aboveZero), -2))
	standard := b.Mul(radius, b.Apply(graph.Cos, b.Scale(fraction(b, bits, 40, 24), 2*math.Pi)))
	return b.Shift(b.Scale(standard, n.float("scale", 1)), n.float("mean", 0))
}

func randomOfShape(draw distribution) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		n.require("shape")
		return generated(b, n, draw(b, n, randomBits(b, n, sym.Dims(n.ints("shape")))), "dtype", tensor.Float32)
	}
}

func randomLike(draw distribution) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		return generated(b, n, draw(b, n, randomBits(b, n, n.input(0).Shape)), "dtype", n.dtypeOf(0))
	}
}

// multinomial counts the classes whose running sum of probabilities a draw has reached.
func multinomial(b *builder, n *node) value {
	logits := n.inputOfRank(0, 2)
	batch, classes := logits.Shape[0], logits.Shape[1]
	if sym.Equal(classes, 0) {
		failf("there are no classes to draw from")
	}
	shares := b.Cast(b.Softmax(logits, 1), tensor.Float64)
	sums := b.Unsqueeze(b.Node(graph.Scan{Kind: graph.Sum, Axis: 1}, shares)[0], 1)
	bits := randomBits(b, n, sym.Dims(batch, n.int("sample_size", 1), 1))
	draws := b.Mul(fraction(b, bits, 0, 48), b.Narrow(sums, 2, sym.Sub(classes, 1), sym.Of(1)))
	reached := b.Cast(b.Apply(graph.LessEqual, sums, draws), tensor.Int32)
	return generated(b, n, b.Squeeze(b.Reduce(graph.Sum, reached, 2), 2), "dtype", tensor.Int32)
}

func word(b *builder, bits uint64) value { return b.Constant(tensor.Of(nil, []uint64{bits})) }

// fraction makes a number from 0 to just under 1 out of count of the bits, after the highest few.
func fraction(b *builder, bits value, skipped, count uint64) value {
	field := b.Apply(graph.And, b.Apply(graph.ShiftRight, bits, word(b, 64-skipped-count)), word(b, 1<<count-1))
	return b.Scale(b.Cast(field, tensor.Float64), math.Ldexp(1, -int(count)))
}

// randomBits gives each element its own number of the SplitMix64 sequence, which can be computed in any order.
func randomBits(b *builder, n *node, shape sym.Shape) value {
	if err := (sym.Type{DType: tensor.Uint64, Shape: shape}).Check(); err != nil {
		failf("%w", err)
	}
	x, stride := b.WithRank(seed(b, n), len(shape)), word(b, 0x9e3779b97f4a7c15)
	for axis, extent := range shape {
		x = b.Add(x, b.Along(b.Mul(b.Cast(b.Iota(extent), tensor.Uint64), stride), axis, len(shape)))
		stride = b.ScaleBy(stride, extent)
	}
	mixed := func(shift uint64) value { return b.Apply(graph.Xor, x, b.Apply(graph.ShiftRight, x, word(b, shift))) }
	x = b.Mul(mixed(30), word(b, 0xbf58476d1ce4e5b9))
	x = b.Mul(mixed(27), word(b, 0x94d049bb133111eb))
	return mixed(31)
}

// seed is another for each node, in each step of a loop and in each run. A node with a seed of its own starts from
// that, and moves on with the count of runs, so every load of the model gives the same series.
func seed(b *builder, n *node) value {
	if !n.hasAttribute("seed") {
		return b.Node(graph.Entropy{Stream: b.Spent()})[0]
	}
	if b.InRegion() {
		failf("%w", ops.ErrNotStatic)
	}
	// Runs are far apart in the sequence, since this has nothing in common with its stride.
	const runStride = 0xd1342543de82ef95
	run := b.Node(graph.Entropy{Stream: b.Spent(), CountsRuns: true})[0]
	return b.Add(b.Mul(run, word(b, runStride)), word(b, math.Float64bits(n.float("seed", 0))+uint64(b.Spent())))
}
