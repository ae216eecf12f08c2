package graph

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// maxNumbers is the most elements of a tensor that takes part in arithmetic on shapes.
const maxNumbers = 4 * tensor.MaxRank

// calculator finds the contents of small tensors that follow from shapes. Its methods give nil where they cannot.
type calculator struct {
	folder Folder

	// With it, the calculator looks through any number of nodes, follows floats, and guards comparisons.
	// That is only worth a guard once a shape depends on the result.
	results map[*Value][]number
}

func (c *calculator) insists() bool { return c.results != nil }

// Calculate returns the contents of v, if they are whole numbers that follow from constants and shapes. It may add
// guards.
func (b *Builder) Calculate(v *Value) (values []sym.Int, ok bool) {
	if v.Shape.IsEmpty() {
		return nil, true
	}
	if !followsFromShapes(v, map[*Value]bool{}) {
		return nil, false
	}
	numbers := (&calculator{b.folder, map[*Value][]number{}}).value(v)
	if numbers == nil || slices.ContainsFunc(numbers, func(x number) bool { return x.bottom != 1 }) {
		return nil, false
	}
	return wholes(numbers), true
}

func followsFromShapes(v *Value, seen map[*Value]bool) bool {
	if seen[v] || v.numbers != nil {
		return true
	}
	seen[v] = true
	return v.Node != nil && isSmall(v) && !v.Node.Info().Random &&
		!slices.ContainsFunc(v.Node.Inputs, func(input *Value) bool { return !followsFromShapes(input, seen) })
}

func isSmall(v *Value) bool { return v.Shape.IsConst() && v.Count().Fix() <= maxNumbers }

func (c *calculator) value(v *Value) []number {
	switch {
	case v.numbers != nil:
		return v.numbers
	case v.Constant() != nil && isSmall(v):
		return c.constant(v.Constant())
	case !c.insists() || v.Node == nil:
		return nil
	}
	numbers, isKnown := c.results[v]
	if !isKnown {
		numbers = c.node(v.Node)
		c.results[v] = numbers
	}
	return numbers
}

func (c *calculator) constant(t *tensor.Tensor) []number {
	numbers := make([]number, t.Count())
	for i := range numbers {
		ok := c.follows(t.DType)
		if numbers[i] = whole(sym.Of(int(t.Int(i)))); ok && t.DType.IsFloat() {
			numbers[i], ok = fractionOf(t.Float(i))
		}
		if !ok {
			return nil
		}
	}
	return numbers
}

func (c *calculator) follows(dtype tensor.DType) bool {
	return dtype == tensor.Int64 || dtype == tensor.Int32 || dtype == tensor.Bool ||
		c.insists() && (dtype == tensor.Float32 || dtype == tensor.Float64)
}

func (c *calculator) node(n *Node) []number {
	if len(n.Outputs) != 1 || !isSmall(n.Output()) || !c.follows(n.Output().DType) {
		return nil
	}
	if op, isNumbers := n.Op.(Numbers); isNumbers {
		numbers := make([]number, len(op.Values))
		for i, value := range op.Values {
			numbers[i] = whole(value)
		}
		return numbers
	}
	in := make([][]number, len(n.Inputs))
	for i, v := range n.Inputs {
		if in[i] = c.value(v); in[i] == nil {
			return nil
		}
	}
	switch op := n.Op.(type) {
	case Map:
		return c.mapped(n, op.Expr, in)
	case Reduce:
		return c.reduced(n, op.Kind, in[0])
	case Check:
		if in[0][0].top.Is(1) {
			return in[0]
		}
	case View, Concat, Pad:
		return c.moved(n, in, -1)
	case Gather:
		return c.moved(n, in, 1)
	case Scatter:
		if op.Kind == Overwrite {
			return c.moved(n, in, 1)
		}
	}
	return nil
}

// moved applies an operator that only moves elements to their positions, and so finds where each goes.
// One input may hold indices instead.
func (c *calculator) moved(n *Node, in [][]number, indices int) []number {
	b := NewBuilder("", c.folder)
	var all []number
	var positions []*Value
	for i, numbers := range in {
		t := tensor.New(tensor.Int64, n.Inputs[i].Shape.Fix())
		for j, x := range numbers {
			position, ok := len(all)+j, true
			if i == indices {
				position, ok = x.top.Const()
			}
			if !ok {
				return nil
			}
			t.SetInt(j, int64(position))
		}
		all, positions = append(all, numbers...), append(positions, b.Constant(t))
	}
	picks := b.Node(n.Op, positions...)[0].Constant()
	if picks == nil {
		return nil
	}
	return tensor.Permute(all, picks.Ints())
}

func (c *calculator) mapped(n *Node, e Expr, in [][]number) []number {
	shape := n.Output().Shape
	results := make([]number, shape.Count().Fix())
	for i, v := range n.Inputs {
		positions := Iota{v.Count()}.Contents()
		in[i] = tensor.Permute(in[i], sym.RowMajor(v.Shape).Broadcast(shape).Select(positions).Ints())
	}
	steps := make([]number, len(e))
	for element := range results {
		for i, step := range e {
			ok := c.follows(step.DType)
			switch {
			case !ok:
			case step.Op == Operand:
				steps[i] = in[step.Args[0]][element]
			case step.Op == Literal:
				steps[i], ok = fractionOf(step.Value())
			default:
				steps[i], ok = c.apply(step.Op, step.DType, tensor.Permute(steps, step.Args[:step.Op.Arity()])...)
			}
			if !ok {
				return nil
			}
		}
		results[element] = steps[len(e)-1]
	}
	return results
}

func (c *calculator) reduced(n *Node, kind Reduction, in []number) []number {
	op, ok := map[Reduction]ScalarOp{Sum: Add, Product: Mul, Min: Minimum, Max: Maximum}[kind]
	if !ok || len(in) == 0 || !n.Output().Shape.IsSingle() {
		return nil
	}
	total := in[0]
	for _, x := range in[1:] {
		if total, ok = c.apply(op, n.Output().DType, total, x); !ok {
			return nil
		}
	}
	return []number{total}
}

// apply gives exactly what the operator gives in a run, or false.
func (c *calculator) apply(op ScalarOp, dtype tensor.DType, args ...number) (number, bool) {
	result, ok := c.exactly(op, dtype, args)
	switch {
	case !ok:
		return number{}, false
	case dtype == tensor.Int32:
		ok = sym.AtMost(math.MinInt32, result.top) && sym.AtMost(result.top, math.MaxInt32)
	case dtype.IsFloat():
		ok = result.bottom <= maxExact && sym.AtMost(-maxExact, result.top) && sym.AtMost(result.top, maxExact)
	}
	return result, ok
}
