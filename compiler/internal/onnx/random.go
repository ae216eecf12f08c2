package onnx

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/nnc/nnc/compiler/internal/tensor"
)

// Compiled code keeps no state between runs, so these operators draw their numbers once, when the model is imported.
// That serves a model that adds noise. Multinomial is left out: one fixed draw would choose alike on every run.
func init() {
	define("RandomUniform", 1, randomOfShape(uniformDraw))
	define("RandomNormal", 1, randomOfShape(normalDraw))
	define("RandomUniformLike", 1, randomLike(uniformDraw))
	define("RandomNormalLike", 1, randomLike(normalDraw))
	define("Bernoulli", 15, func(b *builder, n *node) value {
		p := n.input(0)
		return b.generated(n, b.less(b.draw(n, p.Shape, (*rand.Rand).Float64), b.Cast(p, tensor.Float64)), "dtype", n.dtypeOf(0))
	})
}

type distribution func(*rand.Rand) float64

func uniformDraw(n *node) distribution {
	low, high := n.float("low", 0), n.float("high", 1)
	return func(r *rand.Rand) float64 { return low + (high-low)*float64(r.Float32()) }
}

func normalDraw(n *node) distribution {
	center, spread := n.float("mean", 0), n.float("scale", 1)
	return func(r *rand.Rand) float64 { return center + spread*r.NormFloat64() }
}

func randomOfShape(of func(*node) distribution) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		n.require("shape")
		return b.generated(n, b.draw(n, n.ints("shape"), of(n)), "dtype", tensor.Float32)
	}
}

func randomLike(of func(*node) distribution) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		return b.generated(n, b.draw(n, n.input(0).Shape, of(n)), "dtype", n.dtypeOf(0))
	}
}

var warnOfFixedDraws = sync.OnceFunc(func() {
	slog.Warn("the model has random operators: they give the same numbers on every run")
})

// draw adds a float64 table of random numbers. Each node has its own, also in each step of a loop.
func (b *builder) draw(n *node, shape tensor.Shape, next distribution) value {
	if b.inRegion {
		failf("%w", errNotStatic)
	}
	warnOfFixedDraws()
	source := rand.New(rand.NewPCG(math.Float64bits(n.float("seed", 0)), uint64(b.imported)))
	return b.table(tensor.Float64, shape, func(int) float64 { return next(source) })
}
