package onnx

import (
	"errors"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// region builds the body of an If, Loop or Call, which sees only its own inputs.
type region struct {
	*builder
	args   []value         // the outer values that pass has made inputs, in order
	passed map[value]value // nil if the body is built in line
}

func (b *builder) newRegion(name string) *region {
	return &region{builder: b.nested(name), passed: map[value]value{}}
}

// pass returns the region's own form of an outer value: a copy of a constant, and otherwise an input after those that it has.
func (r *region) pass(outer value) value {
	if r.passed == nil {
		return outer
	}
	inner := r.passed[outer]
	switch {
	case inner != nil:
	case outer.Constant() != nil:
		inner = r.Constant(outer.Constant())
		inner.Name = outer.Name
	default:
		inner, r.args = r.Input(outer.Name, outer.Type), append(r.args, outer)
	}
	r.passed[outer] = inner
	return inner
}

// inputsLike adds an input for each of the values.
func (r *region) inputsLike(values []value) []value {
	inputs := make([]value, len(values))
	for i, v := range values {
		inputs[i] = r.Input(v.Name, v.Type)
	}
	return inputs
}

// runSubgraph imports one of n's subgraphs, given the region's own bindings for its inputs.
func (r *region) runSubgraph(n *node, g *body, inputs ...binding) []binding {
	if len(inputs) != len(g.inputs) {
		failf("the graph %q takes %d inputs, not %d", g.name, len(g.inputs), len(inputs))
	}
	names := make(map[string]binding, len(g.lastRead))
	for i, name := range g.inputs {
		names[name] = inputs[i]
	}
	for _, name := range g.captures {
		names[name] = n.scope.lookUp(name).mapped(r.pass)
	}
	return r.run(g, n.scope.frame, names)
}

// inLine returns a region whose nodes go straight into b's graph.
func (b *builder) inLine() *region { return &region{builder: b} }

// regionOrInLine tries the first way to import a node, and takes the second if a shape inside is not static.
// Inside a region the second way is tried only if retry is set, since a stage cannot end there either.
func (b *builder) regionOrInLine(retry bool, asRegion, inLine func() []binding) (results []binding) {
	err := graph.Catch(func() { results = asRegion() })
	if errors.Is(err, errNotStatic) && (retry || !b.inRegion) {
		return inLine()
	}
	if err != nil {
		failf("%w", err)
	}
	return results
}
