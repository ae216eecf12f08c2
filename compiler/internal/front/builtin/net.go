package builtin

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A net is a network under construction.
type net struct {
	b       *graph.Builder
	choices *rand.Rand // a generated network's architecture
	weights *rand.PCG
	layers  int
}

// A signal is a value with an estimate of its elements' mean and variance, for
// inputs of about unit size. Each layer uses the estimate to give its own output
// unit variance. That does the work of calibrating on data without running
// anything: uncalibrated, a deep network soon ignores its input.
type signal struct {
	*graph.Value
	mean, variance float64
}

func (x signal) with(v *graph.Value) signal { return signal{v, x.mean, x.variance} }
func (x signal) shape() tensor.Shape        { return x.Shape.Fix() }
func (x signal) channels() int              { return x.shape()[1] }
func (x signal) width() int                 { return x.shape()[x.Rank()-1] }

func newNet(name string) *net {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	seed := hash.Sum64()
	return &net{b: graph.NewBuilder(name, nil), choices: rand.New(rand.NewPCG(seed, 1)), weights: rand.NewPCG(seed, 2)}
}

func pick[T any](n *net, options ...T) T { return options[n.between(0, len(options)-1)] }

// between includes both ends. Like all draws here it uses only Uint64, whose
// sequence Go does not change between releases.
func (n *net) between(low, high int) int { return low + int(n.choices.Uint64()%uint64(high-low+1)) }

func (n *net) oneIn(odds int) bool { return n.between(1, odds) == 1 }

// layer names the nodes that follow, which gives decisions their sites.
func (n *net) layer(kind string) {
	n.layers++
	n.b.Sources = []string{fmt.Sprintf("%s_%d", kind, n.layers)}
}

func (n *net) input(name string, shape ...int) signal {
	return signal{n.b.Input(name, sym.Type{DType: tensor.Float32, Shape: sym.Dims(shape)}), 0, 1}
}

// noise returns uniform values with that mean and standard deviation.
func (n *net) noise(count int, mean, deviation float64) []float32 {
	values := make([]float32, (count+3)/4*4)
	centre, scale := float32(mean), float32(deviation*math.Sqrt(3)/(1<<15))
	for i := 0; i < len(values); i += 4 {
		bits, four := n.weights.Uint64(), values[i:i+4]
		for j := range four {
			four[j] = centre + float32(scale*float32(int16(bits)))
			bits >>= 16
		}
	}
	return values[:count]
}

func (n *net) constant(values []float32, shape ...int) *graph.Value {
	return n.b.Constant(tensor.Of(shape, values))
}

func (n *net) parameter(mean, deviation float64, shape ...int) *graph.Value {
	return n.constant(n.noise(tensor.Shape(shape).Count(), mean, deviation), shape...)
}

// function puts the layers that body adds in a function of their own, as
// exporters do with a framework's modules.
func (n *net) function(name string, x signal, body func(signal) signal) signal {
	outer := n.b
	n.b = outer.Nested(name)
	y := body(x.with(n.b.Input("x", x.Type)))
	call := graph.Call{Body: n.b.Finish([]*graph.Value{y.Value}, []string{"y"})}
	n.b = outer
	n.layer(name)
	return y.with(n.b.Node(call, x.Value)[0])
}
