package tflite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

type value = *graph.Value

// An importer is what the subgraphs of one import share.
type importer struct {
	*Model
	state
	depth int // of subgraphs within one another
}

// A frame holds the values of a subgraph's tensors.
type frame struct {
	*importer
	values    map[*declared]value
	imaginary map[*declared]value
	handles   map[*declared]string
}

// An op is a node that is being built.
type op struct {
	*ops.Builder
	*node
	frame *frame
	fixed fixed.Builder
	args  []value // nil where an input is left out
}

func (m *Model) build(b *ops.Builder, inputs []ops.Operand) (outputs []ops.Operand) {
	im := &importer{Model: m}
	var args []value
	for i, x := range inputs {
		args = append(args, fromPort(b, x.Value, m.subgraphs[0].inputs[i]))
	}
	results := im.call(b, m.subgraphs[0], args)
	results[0] = im.remember(b, results[0])
	for i, y := range results {
		t := m.subgraphs[0].outputs[i]
		if want := ops.Computed(t.dtype); y.DType != want {
			graph.Failf(
				"output %q is declared as %v, but is computed as %v",
				m.signature.Outputs[i].Name,
				want,
				y.DType,
			)
		}
		y = toPort(b, y, t, m.signature.Outputs[i].DType)
		outputs = append(outputs, ops.Operand{Value: y, Own: y.DType})
	}
	return outputs
}

const deepestSubgraph = 64

func (im *importer) call(b *ops.Builder, g *subgraph, args []value) (results []value) {
	if len(args) != len(g.inputs) || im.depth == deepestSubgraph {
		graph.Failf("a subgraph of %d inputs is given %d, or calls itself", len(g.inputs), len(args))
	}
	im.depth++
	defer func() { im.depth-- }()
	f := &frame{im, map[*declared]value{}, map[*declared]value{}, map[*declared]string{}}
	for i, t := range g.inputs {
		f.values[t] = args[i]
	}
	for _, n := range g.nodes {
		describe := func(label string) string { return fmt.Sprintf("node %q (%s)", label, n.name) }
		b.Step(n.label, describe, func() { f.build(b, n) })
	}
	for _, t := range g.outputs {
		results = append(results, f.read(b, t))
	}
	return results
}

func (f *frame) read(b *ops.Builder, t *declared) value {
	switch {
	case f.values[t] != nil:
	case t.weight != nil:
		f.values[t] = b.Constant(t.weight.Tensor())
		ops.Label(f.values[t], t.name)
	case t.isVariable:
		return f.variableOf(b, t).current
	default:
		graph.Failf("nothing gives tensor %q", t.name)
	}
	return f.values[t]
}

func (f *frame) build(b *ops.Builder, n *node) {
	o, row := &op{Builder: b, node: n, frame: f, fixed: fixed.Builder{Builder: b.Builder}}, operators[n.name]
	for _, t := range n.inputs {
		var x value
		if t != nil && t.dtype != 0 {
			x = f.read(b, t)
		}
		if t != nil && t.isComplex && row.takes != moved && row.takes != complexes {
			graph.Failf("it cannot take complex numbers")
		}
		o.args = append(o.args, x)
	}
	results := o.build(row)
	if len(results) != len(n.outputs) {
		graph.Failf("it gives %d results, not %d", len(results), len(n.outputs))
	}
	if row.takes == moved && n.outputs[0].isComplex {
		for i, t := range n.inputs {
			o.args[i] = cmp.Or(f.imaginary[t], o.args[i])
		}
		for i, y := range row.build(o) {
			f.imaginary[n.outputs[i]] = y
		}
	}
	for i, t := range n.outputs {
		if y := results[i]; y != nil && y.DType != ops.Computed(t.dtype) {
			graph.Failf("its result is declared as %v, but its inputs give %v", t.dtype, y.DType)
		}
		f.values[t] = results[i]
		ops.Label(results[i], t.name)
	}
}

// build gives an operator its inputs in the form that it takes.
func (o *op) build(row operator) []value {
	isQuantized := slices.ContainsFunc(slices.Concat(o.inputs, o.outputs), (*declared).isQuantized)
	switch {
	case !isQuantized || row.takes == asStored:
	case row.takes == moved:
		for i, t := range o.inputs {
			if t.isQuantized() && o.outputs[0].isQuantized() {
				o.args[i] = o.recoded(o.args[i], t, o.outputs[0])
			}
		}
	case row.takes == oneReal && o.inputs[0].isQuantized() && o.outputs[0].isQuantized():
		return []value{o.tabulated(row.build)}
	default:
		for i, t := range o.inputs {
			if t.isQuantized() {
				o.args[i] = o.real(o.args[i], t)
			}
		}
		results := row.build(o)
		for i, t := range o.outputs {
			if t.isQuantized() {
				results[i] = o.coded(results[i], t)
			}
		}
		return results
	}
	return row.build(o)
}

// optional returns nil for an input that is left out.
func (o *op) optional(i int) value {
	if i >= len(o.args) {
		return nil
	}
	return o.args[i]
}

// list returns an input that holds a few axes or the like.
func (o *op) list(i int) []int { return o.KnownList(o.args[i]).Ints() }

func (o *op) axis(i int, of value) int { return o.Axis(of, o.list(i)[0]) }

// inOutputType converts indices or sizes to the type that the node declares for them.
func (o *op) inOutputType(x value) value { return o.Cast(x, o.outputs[0].dtype) }

// channelsFirst turns TensorFlow Lite's images into the graph's, and channelsLast turns them back.
func (o *op) channelsFirst(x value) value { return o.MoveAxis(x, x.Rank()-1, 1) }
func (o *op) channelsLast(x value) value  { return o.MoveAxis(x, 1, x.Rank()-1) }
