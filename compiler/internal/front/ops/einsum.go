package ops

import (
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// factor is a tensor with a label for each axis: a letter, or -1, -2, ...
// for the axes under an ellipsis, from the last.
type factor struct {
	value
	labels []rune
}

// Einsum multiplies its inputs from the left, and sums over each label as soon as nothing later needs it.
func (b *Builder) Einsum(equation string, inputs []value) value {
	factors, result := parseEquation(equation, inputs)
	extents := map[rune]sym.Int{}
	for i, f := range factors {
		for axis, label := range f.labels {
			extent, seen := extents[label]
			if !seen || extent.Is(1) {
				extents[label] = f.Shape[axis]
			} else if !f.Shape[axis].Is(1) && !sym.Equal(f.Shape[axis], extent) {
				failf("axis %d of input %d has extent %v, but its label has %v elsewhere",
					axis, i, f.Shape[axis], extent)
			}
		}
		factors[i] = b.plainFactor(f)
	}
	product := factors[0]
	for i, f := range factors[1:] {
		needed := slices.Clone(result)
		for _, later := range factors[i+2:] {
			needed = append(needed, later.labels...)
		}
		product = b.contract(product, f, needed)
	}
	shape := make(sym.Shape, len(result))
	for axis, label := range result {
		shape[axis] = extents[label]
	}
	product = b.sumExcept(product, result)
	return b.Reshape(b.grouped(product, labelsIn(result, product.labels)), shape)
}

func parseEquation(equation string, inputs []value) (factors []factor, result []rune) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	terms := strings.Split(left, ",")
	if len(terms) != len(inputs) {
		failf("equation %q has %d terms for %d inputs", equation, len(terms), len(inputs))
	}
	uses, widest := map[rune]int{}, 0
	for i, term := range terms {
		hidden := max(inputs[i].Rank()-len(strings.Replace(term, "...", "", 1)), 0)
		f := factor{inputs[i], termLabels(term, hidden)}
		if len(f.labels) != f.Rank() {
			failf("term %q does not fit input %d, which is %v", term, i, f.Type)
		}
		for _, label := range f.labels {
			uses[label]++
		}
		factors, widest = append(factors, f), max(widest, hidden)
	}
	if !explicit {
		isSummed := func(label rune) bool { return label > 0 && uses[label] > 1 }
		return factors, slices.DeleteFunc(slices.Sorted(maps.Keys(uses)), isSummed)
	}
	result = termLabels(right, widest)
	for i, label := range result {
		if uses[label] == 0 || slices.Contains(result[:i], label) {
			failf("the result of equation %q has a new or repeated label %q", equation, label)
		}
	}
	return factors, result
}

// termLabels reads a term in which an ellipsis, if there is one, hides that many axes.
func termLabels(term string, hidden int) []rune {
	before, after, elided := strings.Cut(term, "...")
	if strings.ContainsFunc(before+after, func(c rune) bool { return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') }) {
		failf("term %q has something other than letters and one ellipsis", term)
	}
	labels := []rune(before)
	for ; elided && hidden > 0; hidden-- {
		labels = append(labels, rune(-hidden))
	}
	return append(labels, []rune(after)...)
}

func labelsIn(labels, set []rune) []rune {
	return slices.DeleteFunc(slices.Clone(labels), func(label rune) bool { return !slices.Contains(set, label) })
}

func labelsOutside(labels, set []rune) []rune {
	return slices.DeleteFunc(slices.Clone(labels), func(label rune) bool { return slices.Contains(set, label) })
}

// plainFactor removes axes of extent 1, which broadcast, and takes the diagonal where a label is repeated.
func (b *Builder) plainFactor(f factor) factor {
	x, labels := f.value, slices.Clone(f.labels)
	for axis := len(labels) - 1; axis >= 0; axis-- {
		switch twin := slices.Index(labels, labels[axis]); {
		case x.Shape[axis].Is(1):
			x = b.Squeeze(x, axis)
		case twin < axis && !x.Shape[twin].Is(1):
			extent := x.Shape[axis]
			x = b.MoveAxis(x, axis, twin)
			square := b.Shaped(x, x.Shape[:twin], sym.Mul(extent, extent), x.Shape[twin+2:])
			x = b.Take(square, twin, b.ScaleBy(b.Iota(extent), sym.Add(extent, 1)))
		default:
			continue
		}
		labels = slices.Delete(labels, axis, axis+1)
	}
	return factor{x, labels}
}

func (f factor) axes(labels []rune) []int {
	axes := make([]int, len(labels))
	for i, label := range labels {
		axes[i] = slices.Index(f.labels, label)
	}
	return axes
}

func (f factor) extents(labels []rune) sym.Shape { return tensor.Permute(f.Shape, f.axes(labels)) }

// grouped gives f one axis for each group of its labels.
func (b *Builder) grouped(f factor, groups ...[]rune) value {
	var shape sym.Shape
	for _, group := range groups {
		shape = append(shape, f.extents(group).Count())
	}
	return b.Reshape(b.Transpose(f.value, f.axes(slices.Concat(groups...))...), shape)
}

func (b *Builder) sumExcept(f factor, needed []rune) factor {
	axes := f.axes(labelsOutside(f.labels, needed))
	if len(axes) == 0 {
		return f
	}
	return factor{b.Squeeze(b.Reduce(graph.Sum, f.value, axes...), axes...), labelsIn(f.labels, needed)}
}

func (b *Builder) contract(x, y factor, needed []rune) factor {
	x, y = b.sumExcept(x, slices.Concat(needed, y.labels)), b.sumExcept(y, slices.Concat(needed, x.labels))
	shared := labelsIn(x.labels, y.labels)
	batch, inner := labelsIn(shared, needed), labelsOutside(shared, needed)
	rows, columns := labelsOutside(x.labels, shared), labelsOutside(y.labels, shared)
	multiply := b.MatMul
	if len(inner) == 0 {
		multiply = b.Mul
	}
	product := multiply(b.grouped(x, batch, rows, inner), b.grouped(y, batch, inner, columns))
	shape := slices.Concat(x.extents(batch), x.extents(rows), y.extents(columns))
	return factor{b.Reshape(product, shape), slices.Concat(batch, rows, columns)}
}
