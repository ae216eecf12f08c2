package onnx

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
)

// scope is one import of a body.
type scope struct {
	builder  *builder
	body     *body
	names    map[string]binding
	frame    *frame
	position int // the step that is being imported
}

// frame is what the nodes of one function call share, also those in its subgraphs.
type frame struct {
	prefix     string // of labels and names
	attributes map[string]*attribute
}

func (s *scope) resolve(a *attribute) *attribute {
	if a.GetRefAttrName() == "" {
		return a
	}
	if s.frame.attributes == nil {
		failf("attribute %q refers to %q, but is not in a function", a.GetName(), a.GetRefAttrName())
	}
	return s.frame.attributes[a.GetRefAttrName()]
}

// run imports a body, given bindings for its captures and inputs.
func run(b *builder, g *body, f *frame, names map[string]binding) []binding {
	s := &scope{builder: b, body: g, names: names, frame: f}
	defer func(sources []string) { b.Sources = sources }(b.Sources)
	defer b.Hold(s.live)()
	b.Spend(1)
	for ; s.position < len(g.steps); s.position++ {
		s.importStep(g.steps[s.position])
	}
	return s.lookUpAll(g.outputs)
}

// live lists the values that the current step, a later one or the body's outputs read.
func (s *scope) live() (values []value) {
	for name, x := range s.names {
		if s.body.lastRead[name] >= s.position {
			values = append(values, valuesIn(x)...)
		}
	}
	return values
}

func (s *scope) lookUp(name string) binding {
	x, bound := s.names[name]
	if !bound {
		if w := s.body.weights[name]; w != nil {
			x = tensorBinding(s.builder.Constant(w.Tensor()), w.DType)
			x.value.Name, x.isText = name, s.body.words.weights[w]
			s.names[name] = x
		}
	}
	x.value = s.builder.Settled(x.value)
	return x
}

func (s *scope) lookUpAll(names []string) []binding {
	found := make([]binding, len(names))
	for i, name := range names {
		if name != "" {
			found[i] = s.lookUp(name)
		}
	}
	return found
}

func (s *scope) importStep(st *step) {
	s.builder.Step(s.frame.prefix+st.label, st.describe, func() {
		n := &node{step: st, scope: s, args: s.lookUpAll(st.inputs)}
		givesText := n.checkText()
		s.bindOutputs(n, st.build(s.builder, n), givesText)
	})
}

func (st *step) describe(label string) string {
	return fmt.Sprintf("node %q (%s, opset %d)", label, frontend.Printable(st.opType), st.opset)
}

func (s *scope) bindOutputs(n *node, values []value, areText bool) {
	for i, name := range n.outputs {
		if !n.wants(i) {
			continue
		}
		var x binding
		switch {
		case i < len(n.bound):
			x = n.bound[i]
		case i < len(values) && values[i] != nil:
			x = tensorBinding(values[i], n.typeOfOutput(i, values[i]))
		default:
			failf("the operator has no output %d", i)
		}
		x.isText = x.isText || areText
		s.names[name] = s.rounded(n.step, name, x)
		ops.Label(s.names[name].value, s.frame.prefix+name)
	}
}

// results makes bindings the node's outputs, for an operator that returns what this does.
func (n *node) results(outputs ...binding) []value {
	n.bound = outputs
	return nil
}
