package onnx

import (
	"maps"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

type functionKey struct{ domain, name, overload string }

// function is one of the model's own operators. It is parsed when a node first calls it.
type function struct {
	message  *onnxpb.Function // nil once parsing has begun
	name     string
	body     *body
	defaults map[string]*attribute

	attributes []knownAttribute // those that it declares or refers to
}

func (p *parser) function(f *function) *function {
	message := f.message
	if message == nil {
		if f.body == nil {
			failf("function %q calls itself", f.name)
		}
		return f
	}
	f.message, f.name, f.defaults = nil, message.GetName(), map[string]*attribute{}
	opsets := withOpsets(p.opsets, message.OpsetImport)
	for _, a := range message.Defaults {
		f.defaults[a.GetName()] = p.attribute(a, f.name, opsets)
	}
	g := &body{name: f.name, inputs: message.Input, outputs: message.Output}
	if p.fill(g, message.Node, opsets); len(g.captures) > 0 {
		failf("function %q: %s", f.name, g.dangling())
	}
	f.body, f.attributes = g, attributesOf(message, g)
	return f
}

func attributesOf(message *onnxpb.Function, g *body) (known []knownAttribute) {
	names := slices.Clone(message.Attribute)
	for _, a := range message.Defaults {
		names = append(names, a.GetName())
	}
	g.eachBody(func(inner *body) {
		for _, s := range inner.steps {
			for _, a := range s.attributes {
				if a.GetRefAttrName() != "" {
					names = append(names, a.GetRefAttrName())
				}
			}
		}
	})
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		known = append(known, knownAttribute{name: name, last: stillCurrent})
	}
	return known
}

// call imports a function as a Call, whose inlining is decided later. If a stage ends inside, it is inlined here.
func call(b *builder, n *node) []value {
	g := n.callee.body
	if len(n.args) > len(g.inputs) {
		failf("the function takes %d inputs, not %d", len(g.inputs), len(n.args))
	}
	f := &frame{prefix: b.Sources[0] + "/", attributes: maps.Clone(n.callee.defaults)}
	for _, a := range n.attributes {
		if given := n.scope.resolve(a); given != nil {
			if given.body != nil {
				failf("a graph as a function's attribute is not supported")
			}
			f.attributes[a.GetName()] = given
		}
	}
	body := func(r *region) []binding {
		names := make(map[string]binding, len(g.lastRead))
		for i, x := range n.args {
			names[g.inputs[i]] = x.mapped(r.Pass)
		}
		return run(r.Builder, g, f, names)
	}
	asRegion := func() []binding {
		r := b.NewRegion(g.name)
		results := body(r)
		return rebound(results, callRegion(b, r, valuesIn(results...)))
	}
	return n.results(regionOrInLine(b, false, asRegion, func() []binding { return body(b.InLine()) })...)
}

// callRegion adds the Call that computes a region's results.
// Constants and arithmetic on shapes are repeated outside it, since shapes may be computed from them.
func callRegion(b *builder, r *region, results []value) []value {
	outer := make([]value, len(results))
	var computed []value
	for i, v := range results {
		if outer[i] = b.Recompute(v); outer[i] == nil && v.Constant() == nil {
			computed = append(computed, v)
		}
	}
	if len(computed) > 0 {
		computed = b.Node(graph.Call{Body: r.Finish(computed, nil)}, r.Args...)
	}
	for i, v := range results {
		if v.Constant() != nil {
			outer[i] = b.Constant(v.Constant())
		} else if outer[i] == nil {
			outer[i], computed = computed[0], computed[1:]
		}
	}
	return outer
}
