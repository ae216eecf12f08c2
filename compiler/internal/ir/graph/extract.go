package graph

import "slices"

// Needs returns, in order, the nodes built so far that compute outputs from the values that are given.
func (b *Builder) Needs(outputs []*Value, given func(*Value) bool) []*Node {
	needed := map[*Node]bool{}
	need := func(values []*Value) {
		for _, v := range values {
			if v.Node != nil && !given(v) {
				needed[v.Node] = true
			}
		}
	}
	need(outputs)
	var nodes []*Node
	for _, n := range slices.Backward(b.graph.Nodes) {
		if len(nodes) == len(needed) {
			break
		}
		if needed[n] {
			nodes = append(nodes, n)
			need(n.Inputs)
		}
	}
	slices.Reverse(nodes)
	return nodes
}

// Extract copies the nodes that Needs lists into a graph of their own. Its inputs stand for the given values
// that it reads, which are returned too. The builder's own inputs must all be given.
func (b *Builder) Extract(name string, outputs []*Value, names []string, given func(*Value) bool) (*Graph, []*Value) {
	part := &Graph{Name: name, Nodes: b.Needs(outputs, given), Outputs: outputs, OutputNames: names}
	read := map[*Value]bool{}
	addInputs := func(values []*Value) {
		for _, v := range values {
			if given(v) && !read[v] {
				read[v], part.Inputs = true, append(part.Inputs, v)
			}
		}
	}
	for _, n := range part.Nodes {
		addInputs(n.Inputs)
	}
	addInputs(outputs)
	return part.Clone(), part.Inputs
}
