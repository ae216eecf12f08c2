// Package randgraph makes seeded random graphs, with inputs and the interpreter's outputs, to test passes and
// backends on.
//
// A graph is well conditioned by construction, so that any difference past its tolerance is a fault: floats stay near 1
// in size, and whatever jumps (a comparison, a floor, an index) reads only values that involve no rounding.
package randgraph

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Case is a graph with one set of inputs and the right outputs.
type Case struct {
	Graph  *graph.Graph
	Inputs []*tensor.Tensor
	Want   []*tensor.Tensor

	tolerances []float64
}

// Family is a kind of graph.
type Family struct {
	Name  string
	build func(g *generator) []*graph.Value
}

// Families lists every kind.
var Families = []Family{
	{"conv", convFamily},
	{"matmul", matMulFamily},
	{"pool", poolFamily},
	{"rows", rowsFamily},
	{"attention", attentionFamily},
	{"network", networkFamily},
	{"tall", tallFamily},
	{"views", viewsFamily},
	{"mixed", mixedFamily},
	{"regions", regionsFamily},
	{"extremes", extremesFamily},
	{"quantized", quantizedFamily},
	{"deep", deepFamily},
}

// Generate returns the same case for the same seed. Its shapes are constant.
func (f Family) Generate(seed uint64) *Case { return f.generate(f.generator(seed)) }

func (f Family) generator(seed uint64) *generator {
	name := fnv.New64()
	name.Write([]byte(f.Name))
	random := rand.New(rand.NewPCG(seed, name.Sum64()))
	return newGenerator(random, graph.NewBuilder(fmt.Sprintf("%s-%d", f.Name, seed), nil))
}

func (f Family) generate(g *generator) *Case {
	outputs := f.build(g)
	c := &Case{}
	var names []string
	for i, v := range outputs {
		known := g.evaluate(v)
		c.Want, c.tolerances = append(c.Want, known.Tensor), append(c.tolerances, known.tolerance)
		names = append(names, fmt.Sprintf("output%d", i))
	}
	c.Graph = g.Finish(outputs, names)
	for _, v := range c.Graph.Inputs {
		c.Inputs = append(c.Inputs, g.known[v].Tensor)
	}
	return c
}

// Check describes the first output that is not what the interpreter gives. The sign of a zero may differ.
func (c *Case) Check(got []*tensor.Tensor) error {
	if len(got) != len(c.Want) {
		return fmt.Errorf("%d outputs, not %d", len(got), len(c.Want))
	}
	for i, want := range c.Want {
		if !got[i].Equal(want.Type) {
			return fmt.Errorf("output %d is %v, not %v", i, got[i].Type, want.Type)
		}
		var wrong []int
		for j := range want.Count() {
			if !agree(got[i], want, j, c.tolerances[i]) {
				wrong = append(wrong, j)
			}
		}
		if len(wrong) > 0 {
			return fmt.Errorf("output %d, %v, is wrong in %d elements: at %v it is %v, not %v",
				i, want.Type, len(wrong), unravel(wrong[0], want.Shape),
				element(got[i], wrong[0]), element(want, wrong[0]))
		}
	}
	return nil
}

func agree(got, want *tensor.Tensor, i int, tolerance float64) bool {
	if !want.DType.IsFloat() {
		return got.Int(i) == want.Int(i)
	}
	x, y := got.Float(i), want.Float(i)
	isNear := !math.IsInf(y, 0) && math.Abs(x-y) <= tolerance*max(1, math.Abs(y))
	return x == y || math.IsNaN(x) && math.IsNaN(y) || isNear
}

func element(t *tensor.Tensor, i int) any {
	if t.DType.IsFloat() {
		return t.Float(i)
	}
	return t.Int(i)
}

func unravel(offset int, shape tensor.Shape) []int {
	index := make([]int, len(shape))
	for axis, extent := range slices.Backward(shape) {
		index[axis], offset = offset%extent, offset/extent
	}
	return index
}
