package onnx

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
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
func (b *builder) run(g *body, f *frame, names map[string]binding) []binding {
	s := &scope{builder: b, body: g, names: names, frame: f}
	sources := b.Sources
	b.scopes = append(b.scopes, s)
	defer func() { b.scopes, b.Sources = b.scopes[:len(b.scopes)-1], sources }()
	b.spend(1)
	for ; s.position < len(g.steps); s.position++ {
		s.importStep(g.steps[s.position])
	}
	return s.lookUpAll(g.outputs)
}

func (s *scope) lookUp(name string) binding {
	x, bound := s.names[name]
	if !bound {
		if w := s.body.weights[name]; w != nil {
			x = tensorBinding(s.builder.Constant(w.tensor()), w.dtype)
			x.value.Name = name
			s.names[name] = x
		}
	}
	if contents := s.builder.answers[x.value]; contents != nil {
		x.value = s.builder.Constant(contents)
	}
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
	b, label := s.builder, s.frame.prefix+st.label
	b.spend(1)
	b.Sources = []string{label}
	n := &node{step: st, scope: s, args: s.lookUpAll(st.inputs)}
	if err := catch(func() { s.bindOutputs(n, st.build(b, n)) }); err != nil {
		if !errors.As(err, new(nodeError)) {
			err = nodeError{fmt.Errorf("%s: %w", st.describe(label), err)}
		}
		failf("%w", err)
	}
}

func (st *step) describe(label string) string {
	if st.noun != "" {
		return fmt.Sprintf("%s %q (%s)", st.noun, label, printable(st.opType))
	}
	return fmt.Sprintf("node %q (%s, opset %d)", label, printable(st.opType), st.opset)
}

// nodeError already names the innermost node.
type nodeError struct{ error }

// Error leaves off the end of a message that quotes a huge list from the model.
func (e nodeError) Error() string { return fmt.Sprintf("%.2000s", e.error.Error()) }

func (e nodeError) Unwrap() error { return e.error }

// catch is graph.Catch for an operator. The operators check what real exports get wrong, and leave other ranks
// and lengths that the standard forbids to Go's bounds checks.
func catch(build func()) (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("its inputs and attributes do not fit the operator (%w)", caught)
		default:
			panic(caught)
		}
	}()
	return graph.Catch(build)
}

func (s *scope) bindOutputs(n *node, values []value) {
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
		s.names[name] = s.rounded(n.step, name, x)
		s.label(s.names[name].value, name)
	}
}

// label lets a value be found by a name. It is nil for a sequence.
func (s *scope) label(v value, name string) {
	switch {
	case v == nil:
	case v.Name == "":
		v.Name = s.frame.prefix + name
	default:
		v.Aliases = append(v.Aliases, s.frame.prefix+name)
	}
}

// results makes bindings the node's outputs, for an operator that returns what this does.
func (n *node) results(outputs ...binding) []value {
	n.bound = outputs
	return nil
}
