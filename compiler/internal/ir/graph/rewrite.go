package graph

import (
	"fmt"
	"slices"
)

// Rewrite visits g's nodes in order, but not those of nested graphs. Visit returns values to replace the node's
// outputs, or nil to keep it. What it builds goes ahead of the node and is not visited; the node's inputs are already
// up to date.
// New nodes get the visited node's sources, and the replacement also those of the nodes that die with it.
func (g *Graph) Rewrite(folder Folder, visit func(b *Builder, n *Node) []*Value) error {
	g.Prune()
	nodes := g.Nodes
	g.Nodes = make([]*Node, 0, len(nodes))
	b := &Builder{graph: g, folder: folder}
	replaced := map[*Value]*Value{}
	update := func(values []*Value) {
		for i, v := range values {
			if replacement, ok := replaced[v]; ok {
				values[i] = replacement
			}
		}
	}
	for _, n := range nodes {
		update(n.Inputs)
		b.Sources = n.Sources
		firstNew := len(g.Nodes)
		var replacements []*Value
		if err := Catch(func() { replacements = visit(b, n) }); err != nil {
			return fmt.Errorf("node %q: %w", n.Label(), err)
		}
		if replacements == nil {
			g.Nodes = append(g.Nodes, n)
			continue
		}
		if err := matchTypes("replacements", TypesOf(replacements), TypesOf(n.Outputs)); err != nil {
			return fmt.Errorf("node %q: %w", n.Label(), err)
		}
		for i, v := range replacements {
			old := n.Outputs[i]
			replaced[old] = v
			v.uses += old.uses
			if v.Name == "" {
				v.Name = old.Name
			}
		}
		lost := release(n, nil)
		for _, built := range g.Nodes[firstNew:] {
			if !built.Info().View && len(built.Inputs) > 0 {
				built.Sources = Union(lost, built.Sources)
			}
		}
	}
	update(g.Outputs)
	g.Prune()
	return nil
}

// release takes back n's uses of its inputs, and appends the sources of the computing nodes that this leaves dead.
func release(n *Node, sources []string) []string {
	for _, v := range n.Inputs {
		v.uses--
		if v.Node != nil && len(v.Node.Inputs) > 0 && v.Node.isDead() {
			sources = append(release(v.Node, sources), v.Node.Sources...)
		}
	}
	return sources
}

// Union returns the names in first and then in second, each once. It modifies neither.
func Union(first, second []string) []string {
	if len(first) == 0 {
		return second
	}
	seen := make(map[string]bool, len(first)+len(second))
	return slices.Clip(slices.DeleteFunc(slices.Concat(first, second), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	}))
}
