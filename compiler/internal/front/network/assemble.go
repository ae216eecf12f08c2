package network

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Assemble checks a Network, which it takes over.
func Assemble(net *Network) (*Model, error) {
	m := &Model{
		signature: ops.Signature{Name: net.Name, Outputs: net.Outputs},
		noun:      net.Noun,
		weights:   map[string]*ops.Weight{},
		lastRead:  map[string]int{},
	}
	for name, t := range net.Weights {
		m.weights[name] = ops.NewWeight(t)
	}
	err := graph.Catch(func() {
		ops.CheckSize(len(net.Layers))
		m.rename(net)
		m.keepNeeded(net)
		m.check(net)
	})
	if err != nil {
		return nil, err
	}
	m.declareOutputs()
	return m, nil
}

func (m *Model) rename(net *Network) {
	names, labels := newVersions(net), uniqueNames{}
	for _, l := range net.Layers {
		l.label = labels.claim(cmp.Or(l.Name, cmp.Or(l.Outputs...), l.Type))
		l.reads = names.read(l.Inputs)
		l.writes = names.write(l.Outputs, l.label)
	}
	for _, port := range net.Outputs {
		m.results = append(m.results, port.Name)
	}
	m.results = names.read(m.results)
}

// keepNeeded keeps the layers and inputs that the outputs depend on.
func (m *Model) keepNeeded(net *Network) {
	isRead := map[string]bool{}
	for _, name := range m.results {
		isRead[name] = true
	}
	for _, l := range slices.Backward(net.Layers) {
		for _, name := range l.writes {
			l.isWanted = append(l.isWanted, isRead[name])
		}
		if slices.Contains(l.isWanted, true) {
			m.layers = append(m.layers, l)
			for _, name := range l.reads {
				isRead[name] = true
			}
		}
	}
	slices.Reverse(m.layers)
	for i, l := range m.layers {
		for _, name := range l.reads {
			m.lastRead[name] = i
		}
	}
	for _, name := range m.results {
		m.lastRead[name] = len(m.layers)
	}
	for _, input := range net.Inputs {
		if isRead[input.Name] || !input.IfNeeded {
			m.signature.Inputs = append(m.signature.Inputs, input.Port)
		}
	}
}

func (m *Model) check(net *Network) {
	isDefined := map[string]bool{}
	for _, input := range net.Inputs {
		if isDefined[input.Name] || m.weights[input.Name] != nil {
			graph.Failf("%q is defined twice", input.Name)
		}
		isDefined[input.Name] = true
	}
	dangles := func(name string) bool { return !isDefined[name] && m.weights[name] == nil }

	var refusals frontend.Refusals
	writesUnseen := slices.DeleteFunc(slices.Clone(net.Layers), func(l *Layer) bool { return len(l.Outputs) > 0 })
	for _, l := range slices.Concat(m.layers, writesUnseen) {
		for _, what := range l.Unsupported {
			refusals.Unsupported(frontend.Printable(what), fmt.Sprintf("%s %q", m.noun, l.label))
		}
	}
	refusals.Refuse()
	for _, l := range m.layers {
		if l.err != nil {
			graph.Failf("%s: %w", m.describe(l), l.err)
		}
		if at := slices.IndexFunc(l.reads, dangles); at >= 0 {
			graph.Failf("%s reads %q, which nothing before it writes", m.describe(l), l.reads[at])
		}
		for _, name := range l.writes {
			isDefined[name] = true
		}
	}
	for _, name := range slices.Sorted(slices.Values(m.results)) {
		if dangles(name) {
			graph.Failf("nothing computes the output %q", name)
		}
	}
	if len(m.results) == 0 {
		graph.Failf("the model has no outputs")
	}
}

// declareOutputs gives the outputs the types that they have for the inputs' own shapes, if those are whole and work.
func (m *Model) declareOutputs() {
	var inputs []sym.Type
	for _, port := range m.Inputs() {
		typ := tensor.Type{DType: port.DType}
		for _, dim := range port.Dims {
			typ.Shape = append(typ.Shape, dim.Extent)
		}
		if inputs = append(inputs, sym.TypeOf(typ)); port.AnyRank || typ.Check() != nil {
			return
		}
	}
	outputs, err := m.signature.OutputTypes(inputs, m.build)
	if err != nil {
		return
	}
	for i, typ := range outputs {
		port := &m.signature.Outputs[i]
		*port = frontend.PortOf(port.Name, typ)
		port.Resizable = true
	}
}
