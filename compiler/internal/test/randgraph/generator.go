package randgraph

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Limits that keep the interpreter quick, and still cover several cache blocks.
const (
	maxElements = 150_000
	maxProducts = 30_000_000
)

// Tolerances, relative to 1 or to the element if that is larger.
const (
	float32Tolerance = 3e-4
	float64Tolerance = 1e-9
)

// generator is a Builder that knows the contents of its values.
type generator struct {
	*graph.Builder
	random *rand.Rand
	known  map[*graph.Value]contents
	made   []*graph.Value // the results of its steps
	depth  int            // of regions

	scope   *sym.Scope // nil if all shapes are to be constant
	symbols []sym.Int
	recipes map[*graph.Value]recipe // of the inputs
}

type contents struct {
	*tensor.Tensor
	tolerance float64 // 0 if nothing was rounded on the way
}

// recipe makes an input's contents for any shape. With at, it finds what other extents are then.
type recipe func(shape tensor.Shape, at func(sym.Int) int) *tensor.Tensor

// step builds something on x. It returns nil if it does not suit x.
type step func(g *generator, x *graph.Value) *graph.Value

func newGenerator(random *rand.Rand, b *graph.Builder) *generator {
	return &generator{
		Builder: b, random: random, known: map[*graph.Value]contents{}, recipes: map[*graph.Value]recipe{},
	}
}

// take applies one of the steps that suit x, and returns x if it finds none.
func (g *generator) take(x *graph.Value, steps ...step) *graph.Value {
	for range 10 {
		g.Sources = []string{fmt.Sprintf("step%d", len(g.made))}
		if y := pick(g, steps...)(g, x); y != nil && count(y) <= maxElements {
			y = g.rescale(y)
			if y.Name == "" {
				y.Name = g.Sources[0]
			}
			g.made = append(g.made, y)
			return y
		}
	}
	return x
}

func (g *generator) chain(x *graph.Value, length int, steps ...step) *graph.Value {
	for range length {
		x = g.take(x, steps...)
	}
	return x
}

// outputs returns last, and at times also values on the way, which must then survive fusion and buffer sharing.
func (g *generator) outputs(last *graph.Value) []*graph.Value {
	values := []*graph.Value{last}
	for len(g.made) > 0 && g.oneIn(4) {
		values = append(values, pick(g, g.made...))
	}
	return values
}

// rescale brings large floats back near 1.
func (g *generator) rescale(x *graph.Value) *graph.Value {
	if !x.DType.IsFloat() {
		return x
	}
	t, largest := g.evaluate(x), 0.0
	for i := range t.Count() {
		largest = max(largest, math.Abs(t.Float(i)))
	}
	if largest <= 8 {
		return x
	}
	if x.DType.IsHalf() {
		x = g.Cast(x, tensor.Float32)
	}
	return g.Mul(x, g.Scalar(x, 3/largest))
}

func (g *generator) evaluate(v *graph.Value) contents {
	if known, ok := g.known[v]; ok {
		return known
	}
	b := graph.NewBuilder("", nil)
	var inputs []*graph.Value
	var data []*tensor.Tensor
	tolerance := 0.0
	for _, input := range v.Node.Inputs {
		known := g.evaluate(input)
		inputs, data = append(inputs, b.Input("", input.Type)), append(data, known.Tensor)
		tolerance = max(tolerance, known.tolerance)
	}
	alone, err := b.Finish(b.Node(v.Node.Op, inputs...), nil).AtExample()
	if err != nil {
		panic(err)
	}
	results, err := interp.Run(context.Background(), alone, data)
	if err != nil {
		panic(err)
	}
	for i, output := range v.Node.Outputs {
		g.known[output] = contents{results[i], 0}
		if output.DType.IsFloat() {
			g.known[output] = contents{results[i], max(tolerance, rounding(v.Node.Op, output.DType, tolerance))}
		}
	}
	return g.known[v]
}

// rounding returns the tolerance that an operator with a float result needs of itself.
func rounding(op graph.Op, dtype tensor.DType, inherited float64) float64 {
	exact := false
	switch op := op.(type) {
	case graph.Constant, graph.View, graph.Concat, graph.Gather, graph.Pad:
		exact = true
	case graph.Reduce:
		exact = op.Kind == graph.Max || op.Kind == graph.Min
	case graph.Pool:
		exact = op.Kind == graph.Max
	case graph.Scatter:
		exact = op.Kind != graph.Sum && op.Kind != graph.Product
	case graph.If, graph.Loop, graph.Call:
		return float32Tolerance
	case graph.Map:
		single, _ := op.Expr.Single()
		exact = inherited == 0 && slices.Contains([]graph.ScalarOp{
			graph.Minimum, graph.Maximum, graph.Neg, graph.Abs, graph.Floor, graph.Ceil, graph.Round,
			graph.Rem, graph.Select, graph.Cast, graph.Bitcast,
		}, single)
	}
	switch {
	case exact:
		return 0
	case dtype == tensor.Float64:
		return float64Tolerance
	}
	return float32Tolerance
}

func (g *generator) isExact(x *graph.Value) bool { return g.evaluate(x).tolerance == 0 }

func pick[T any](g *generator, options ...T) T { return options[g.random.IntN(len(options))] }

func (g *generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

func (g *generator) between(low, high int) int { return low + g.random.IntN(high-low+1) }

// extent favours tiny sizes, multiples of a vector, and their neighbours.
func (g *generator) extent(limit int) int {
	switch vectors := 8 * g.between(1, limit/8+1); g.random.IntN(6) {
	case 0:
		return g.between(1, min(limit, 4))
	case 1, 2:
		return min(limit, vectors)
	case 3:
		return min(limit, vectors+pick(g, -1, 1))
	}
	return g.between(1, limit)
}

// shape has at most that many elements.
func (g *generator) shape(rank, elements int) tensor.Shape {
	shape := make(tensor.Shape, rank)
	for left, axis := range g.random.Perm(rank) {
		shape[axis] = g.extent(min(elements, int(2*math.Pow(float64(elements), 1/float64(rank-left)))))
		elements /= shape[axis]
	}
	return shape
}

// fill returns floats within scale of 0, some of them repeated, or integers that are mostly small.
func (g *generator) fill(dtype tensor.DType, shape tensor.Shape, scale float64) *tensor.Tensor {
	t := tensor.New(dtype, shape)
	for i := range t.Count() {
		switch bits := g.random.Uint64(); {
		case dtype == tensor.Bool:
			t.SetInt(i, int64(bits&1))
		case dtype.IsFloat() && bits%16 == 0:
			t.SetFloat(i, scale*float64(g.between(-4, 4))/4)
		case dtype.IsFloat():
			t.SetFloat(i, scale*float64(int64(bits))/(1<<63))
		case bits%8 == 0:
			t.SetInt(i, int64(bits>>3|bits<<61))
		default:
			t.SetInt(i, int64(g.between(-9, 9)))
		}
	}
	return t
}

func (g *generator) inputOf(shape sym.Shape, contentsFor recipe) *graph.Value {
	t := contentsFor(shape.Example(), sym.Int.Example)
	v := g.Input(fmt.Sprintf("input%d", len(g.known)), sym.Type{DType: t.DType, Shape: shape})
	g.known[v], g.recipes[v] = contents{t, 0}, contentsFor
	return v
}

// constantOf repeats a constant along the open axes.
func (g *generator) constantOf(shape sym.Shape, contentsFor recipe) *graph.Value {
	stored := shape.Example()
	for axis, extent := range shape {
		if !extent.IsConst() {
			stored[axis] = 1
		}
	}
	return g.Broadcast(g.Constant(contentsFor(stored, sym.Int.Example)), shape)
}

// filling is the recipe that calls fill.
func (g *generator) filling(dtype tensor.DType, scale float64) recipe {
	return func(shape tensor.Shape, _ func(sym.Int) int) *tensor.Tensor { return g.fill(dtype, shape, scale) }
}

func (g *generator) input(dtype tensor.DType, shape sym.Shape) *graph.Value {
	return g.inputOf(shape, g.filling(dtype, 2))
}

// weight is a constant, or now and then an input. It mostly is one if its shape is open.
func (g *generator) weight(dtype tensor.DType, shape sym.Shape, scale float64) *graph.Value {
	if g.depth == 0 && g.oneIn(8) == shape.IsConst() {
		return g.inputOf(shape, g.filling(dtype, scale))
	}
	return g.constantOf(shape, g.filling(dtype, scale))
}

// partner returns a value that broadcasts to x's type: an earlier one if there is one, or a new one.
func (g *generator) partner(x *graph.Value) *graph.Value {
	fits := slices.DeleteFunc(slices.Clone(g.made), func(v *graph.Value) bool { return !v.Same(x.Type) })
	if len(fits) > 0 && g.oneIn(2) {
		return pick(g, fits...)
	}
	shape := slices.Clone(x.Shape)
	for axis := range shape {
		if g.oneIn(2) {
			shape[axis] = one
		}
	}
	if g.depth == 0 && g.oneIn(3) {
		return g.input(x.DType, pick(g, shape, x.Shape))
	}
	return g.weight(x.DType, shape, 1.5)
}

// someAxes returns at least one axis of x, whose rank is not 0, in order.
func (g *generator) someAxes(x *graph.Value) []int {
	if g.oneIn(2) {
		return tensor.Axes(x.Rank())[g.between(max(0, x.Rank()-2), x.Rank()-1):]
	}
	return slices.Sorted(slices.Values(g.random.Perm(x.Rank())[:g.between(1, x.Rank())]))
}

var one = sym.Of(1)

// count is that of x's elements in the example.
func count(x *graph.Value) int { return x.Shape.Example().Count() }

func (g *generator) narrow(x *graph.Value, axis, start, count int) *graph.Value {
	return g.Narrow(x, axis, sym.Of(start), sym.Of(count))
}

func isNumeric(x *graph.Value) bool { return x.DType != tensor.Bool && !x.DType.IsHalf() }

func isFloat(x *graph.Value) bool { return x.DType.IsFloat() && !x.DType.IsHalf() }
