package onnx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Network is a model in another format. As a Model it shares ONNX's operators, stages, limits and refusals.
// Its layers run in order, and may write a name again: later ones then read the new value.
type Network struct {
	Name    string
	Noun    string // for a layer, in messages
	Inputs  []NetworkInput
	Outputs []frontend.Port
	Weights map[string]*tensor.Tensor
	Layers  []Layer
}

// NetworkInput is an input of a Network.
type NetworkInput struct {
	frontend.Port
	IfNeeded bool // it is left out unless an output depends on it
}

// Layer is a node of a Network. What is wrong with it counts only if an output depends on it, or may:
// one that declares no outputs can hold other layers.
type Layer struct {
	Name, Type      string
	Inputs, Outputs []string
	Build           LayerFunc

	Unsupported []string // what it needs and nnc lacks
	Err         error
}

// LayerFunc adds a layer's computation to the graph, and returns its outputs.
type LayerFunc func(b Algebra, in []*graph.Value) []*graph.Value

// Assemble checks a Network.
func Assemble(net *Network) (*Model, error) {
	m := &Model{external: &externalFiles{}}
	if err := graph.Catch(func() { m.main = net.body() }); err != nil {
		return nil, err
	}
	m.declareOutputs()
	return m, nil
}

func (net *Network) body() *body {
	checkSize(len(net.Layers))
	g := &body{name: net.Name, weights: map[string]*weight{}, outputPorts: net.Outputs}
	for name, t := range net.Weights {
		g.weights[name] = newWeight(t)
	}
	for _, input := range net.Inputs {
		g.inputs = append(g.inputs, input.Name)
	}
	names := newVersions(net)
	steps, layers, labels := make([]*step, len(net.Layers)), map[*step]*Layer{}, uniqueNames{}
	for i := range net.Layers {
		layer := &net.Layers[i]
		s := &step{label: labels.claim(cmp.Or(layer.Name, cmp.Or(layer.Outputs...), layer.Type)), opType: layer.Type, noun: net.Noun}
		s.inputs = names.read(layer.Inputs)
		s.reads, s.outputs = s.inputs, names.write(layer.Outputs, s.label)
		s.build = layer.buildFunc()
		steps[i], layers[s] = s, layer
	}
	g.outputs = names.read(portNames(net.Outputs))
	g.order(steps)

	p := &parser{refused: map[string]*refusal{}}
	writesUnseen := slices.DeleteFunc(steps, func(s *step) bool { return len(s.outputs) > 0 })
	for _, s := range slices.Concat(g.steps, writesUnseen) {
		for _, what := range layers[s].Unsupported {
			p.unsupported(printable(what), fmt.Sprintf("%s %q", s.noun, s.label))
		}
	}
	p.refuse()
	for _, s := range g.steps {
		if err := layers[s].Err; err != nil {
			failf("%s: %w", s.describe(s.label), err)
		}
		for _, name := range s.inputs {
			if _, isDangling := slices.BinarySearch(g.captures, name); isDangling {
				failf("%s reads %q, which nothing before it writes", s.describe(s.label), name)
			}
		}
	}
	if len(g.captures) > 0 {
		failf("%s", g.dangling())
	}
	if len(g.outputs) == 0 {
		failf("the model has no outputs")
	}
	for _, input := range net.Inputs {
		if _, isNeeded := g.lastRead[input.Name]; isNeeded || !input.IfNeeded {
			g.inputPorts = append(g.inputPorts, input.Port)
		}
	}
	g.inputs = portNames(g.inputPorts)
	return g
}

func (layer *Layer) buildFunc() buildFunc {
	build, inputs, outputs := layer.Build, layer.Inputs, layer.Outputs
	return func(b *builder, n *node) []value {
		in := make([]value, len(n.args))
		for i := range in {
			in[i] = n.input(i)
		}
		out := build(Algebra{b.Builder, b, n}, slices.Clone(in))
		// A layer that works in place and does nothing, as dropout, still passes the name on.
		if len(in) > 0 && len(out) > 0 && in[0] == out[0] && inputs[0] == outputs[0] && in[0].Name == n.inputs[0] && in[0].Name != inputs[0] {
			out[0].Name = n.outputs[0]
		}
		return out
	}
}

// declareOutputs gives the outputs the types that they have for the inputs' own shapes, if those are whole and work.
func (m *Model) declareOutputs() {
	var types []tensor.Type
	for _, port := range m.Inputs() {
		typ := tensor.Type{DType: port.DType}
		for _, dim := range port.Dims {
			typ.Shape = append(typ.Shape, dim.Extent)
		}
		if types = append(types, typ); port.AnyRank || typ.Check() != nil {
			return
		}
	}
	// Nothing is folded, so the weights are not touched. A region cannot end a stage.
	b := &builder{graph.NewBuilder("", nil), &importer{ctx: context.Background(), folder: interp.NewFolder(), staging: newStaging("", nil)}, true}
	var results []binding
	if graph.Catch(func() { results = b.run(m.main, &frame{}, m.bindInputs(b, types)) }) != nil {
		return
	}
	for i, result := range results {
		port := &m.main.outputPorts[i]
		*port = frontend.PortOf(port.Name, result.value.Type)
		port.Resizable = true
	}
}

type uniqueNames map[string]int

func (taken uniqueNames) claim(name string) string {
	for base := name; taken[name] > 0; {
		taken[base]++
		name = fmt.Sprintf("%s#%d", base, taken[base])
	}
	taken[name] = 1
	return name
}

// versions gives each write a name of its own. An input or weight keeps its name, and otherwise the last write does,
// as that is what users of the other format see afterwards. The others are NAME@LAYER.
type versions struct {
	current    map[string]string
	writesLeft map[string]int
	taken      uniqueNames
}

func newVersions(net *Network) *versions {
	v := &versions{map[string]string{}, map[string]int{}, uniqueNames{}}
	reserve := func(name string) { v.writesLeft[name], v.taken[name] = v.writesLeft[name]+1, 1 }
	for _, input := range net.Inputs {
		reserve(input.Name)
	}
	for name := range net.Weights {
		reserve(name)
	}
	for _, layer := range net.Layers {
		for _, name := range layer.Inputs {
			if v.taken[name] == 0 {
				reserve(name) // so that it dangles, and does not find a later write
			}
		}
		for _, name := range layer.Outputs {
			reserve(name)
		}
	}
	return v
}

func (v *versions) read(names []string) []string {
	current := make([]string, len(names))
	for i, name := range names {
		current[i] = cmp.Or(v.current[name], name)
	}
	return current
}

func (v *versions) write(names []string, label string) []string {
	written := make([]string, len(names))
	for i, name := range names {
		v.writesLeft[name]--
		if written[i] = name; v.writesLeft[name] > 0 {
			written[i] = v.taken.claim(name + "@" + label)
		}
		v.current[name] = written[i]
	}
	return written
}

// Prepare sets Build to what prepare returns, or Err to why that stopped.
func (layer *Layer) Prepare(prepare func() LayerFunc) {
	layer.Err = catch(func() { layer.Build = prepare() })
	if slices.Contains(layer.Inputs, "") || slices.Contains(layer.Outputs, "") {
		layer.Err = errors.New("an input or output has no name")
	}
}
