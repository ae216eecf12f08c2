package explain

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// drawing is a graph in its author's terms: operators that came from the same nodes of the model are one box.
type drawing []*box

type box struct {
	Port  string   `json:"port,omitempty"` // "input" or "output"
	Name  string   `json:"name"`
	Nodes []string `json:"nodes,omitempty"`
	Ops   []string `json:"ops,omitempty"`
	Type  string   `json:"type"`
	Reads []int    `json:"reads,omitempty"`
	Depth int      `json:"depth,omitempty"` // of the regions around it

	InParts bool `json:"in_parts,omitempty"` // computed a band, or a few items of the batch, at a time
}

type draughtsman struct {
	*drawing
	showViews bool
	givers    map[*graph.Value][]int
	boxOf     map[string]int // by its nodes
}

func (d *drawing) add(g *graph.Graph, showViews bool) {
	m := draughtsman{d, showViews, map[*graph.Value][]int{}, map[string]int{}}
	for _, v := range g.Inputs {
		m.givers[v] = []int{m.place(&box{Port: "input", Name: v.Name, Type: v.String()})}
	}
	m.nodes(g, 0)
	for i, v := range g.Outputs {
		m.place(&box{Port: "output", Name: g.OutputNames[i], Type: v.String(), Reads: m.givers[v]})
	}
}

func (d *drawing) place(b *box) int {
	*d = append(*d, b)
	return len(*d) - 1
}

func (m draughtsman) nodes(g *graph.Graph, depth int) {
	for _, n := range g.Nodes {
		_, isView := n.Op.(graph.View)
		switch {
		case len(n.Inputs) == 0:
		case isView && !m.showViews:
			m.givers[n.Output()] = m.givers[n.Inputs[0]]
		default:
			m.node(n, depth)
		}
	}
}

func (m draughtsman) node(n *graph.Node, depth int) {
	reads := slices.Clip(n.Inputs)
	for _, body := range graph.Bodies(n.Op) {
		// A body takes its region's last inputs.
		for i, v := range body.Inputs {
			m.givers[v] = m.givers[n.Inputs[len(n.Inputs)-len(body.Inputs)+i]]
		}
		m.nodes(body, depth+1)
		reads = append(reads, body.Outputs...)
	}
	key := keyOf(n.Sources)
	at, isDrawn := m.boxOf[key]
	if !isDrawn || len(n.Sources) == 0 {
		at = m.place(&box{Name: n.Label(), Nodes: n.Sources, Depth: depth})
		m.boxOf[key] = at
	}
	b := (*m.drawing)[at]
	b.Ops, b.Depth = graph.Union(b.Ops, operatorsOf(n.Op)), min(b.Depth, depth)
	for _, v := range reads {
		for _, giver := range m.givers[v] {
			if giver != at && !slices.Contains(b.Reads, giver) {
				b.Reads = append(b.Reads, giver)
			}
		}
	}
	for _, v := range slices.Backward(n.Outputs) {
		m.givers[v], b.Type = []int{at}, v.String()
	}
}

func keyOf(nodes []string) string { return fmt.Sprintf("%q", nodes) }

// A layer is what a graph has for some nodes of the model.
type layer struct {
	typ   string // of the result
	nodes int
}

func layersOf(g *graph.Graph) map[string]layer {
	layers := map[string]layer{}
	_ = g.Walk(func(body *graph.Graph) error {
		for _, n := range body.Nodes {
			_, isView := n.Op.(graph.View)
			if !isView && len(n.Inputs) > 0 && len(n.Outputs) > 0 && len(n.Sources) > 0 {
				key := keyOf(n.Sources)
				layers[key] = layer{n.Outputs[0].String(), layers[key].nodes + 1}
			}
		}
		return nil
	})
	return layers
}

func operatorsOf(op graph.Op) []string {
	switch op := op.(type) {
	case graph.Map:
		return stepsOf(op.Expr)
	case graph.Fused:
		return append(operatorsOf(op.Anchor), stepsOf(op.Epilogue)...)
	}
	return []string{graph.OpName(op)}
}

func stepsOf(expr graph.Expr) (names []string) {
	if expr.IsIdentity() {
		return []string{"copy"}
	}
	for _, step := range expr {
		name := step.Op.String()
		if step.Op != graph.Operand && step.Op != graph.Literal && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
