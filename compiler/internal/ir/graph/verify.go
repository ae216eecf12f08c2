package graph

import "fmt"

// Verify checks the invariants of g and of the graphs nested in it.
func (g *Graph) Verify() error { return g.Walk((*Graph).verifyOwnNodes) }

func (g *Graph) verifyOwnNodes() error {
	defined := make(map[*Value]bool, len(g.Nodes))
	for _, v := range g.Inputs {
		defined[v] = true
	}
	for _, n := range g.Nodes {
		if err := n.verify(defined); err != nil {
			return fmt.Errorf("%s node %q: %w", OpName(n.Op), n.Label(), err)
		}
	}
	if len(g.OutputNames) != len(g.Outputs) {
		return fmt.Errorf("graph %q has %d names for %d outputs", g.Name, len(g.OutputNames), len(g.Outputs))
	}
	for i, v := range g.Outputs {
		if !defined[v] {
			return fmt.Errorf("output %q is not computed in graph %q", g.OutputNames[i], g.Name)
		}
	}
	return nil
}

func (n *Node) verify(defined map[*Value]bool) error {
	for i, v := range n.Inputs {
		if !defined[v] {
			return fmt.Errorf("input %d is read before it is computed", i)
		}
	}
	types, err := n.Op.Infer(TypesOf(n.Inputs))
	if err != nil {
		return err
	}
	for i, v := range n.Outputs {
		if v.Node != n || defined[v] {
			return fmt.Errorf("output %d belongs to another node", i)
		}
		if place := v.Place; place != nil && v.Count().Example() > 0 {
			low, high := place.ExampleSpan()
			if !place.Shape.Equal(v.Shape) || low < 0 || high > place.Storage.Count().Example() {
				return fmt.Errorf("output %d lies outside its storage", i)
			}
		}
		defined[v] = true
	}
	return matchTypes("outputs", TypesOf(n.Outputs), types)
}
