package graph

import (
	"fmt"
	"strings"
	"unicode"
)

// Dot prints the graph for Graphviz. Constants stand in the nodes that read them, and a region's bodies are clusters.
func (g *Graph) Dot() string {
	p := dotPrinter{ids: map[*Value]int{}}
	fmt.Fprintf(&p.out, "digraph {\nlabel=%s\nnode [shape=box]\n", dotText(g.Name))
	p.graph(g)
	return p.out.String() + "}\n"
}

type dotPrinter struct {
	out   strings.Builder
	ids   map[*Value]int // of the box that gives each value
	boxes int
}

// graph returns the last box that it drew.
func (p *dotPrinter) graph(g *Graph) int {
	for _, v := range g.Inputs {
		p.ids[v] = p.box("ellipse", nil, v.Name)
	}
	for _, n := range g.Nodes {
		if _, isConstant := n.Op.(Constant); isConstant {
			continue
		}
		id := p.box("box", n.Inputs, append([]string{describe(n.Op)}, n.Sources...)...)
		for _, v := range n.Outputs {
			p.ids[v] = id
		}
		for _, body := range Bodies(n.Op) {
			fmt.Fprintf(&p.out, "subgraph cluster%d {\nlabel=%s\n", p.boxes, dotText(body.Name))
			last := p.graph(body)
			fmt.Fprintf(&p.out, "}\nn%d -> n%d [style=dashed]\n", last, id)
		}
	}
	for i := range g.Outputs {
		p.box("ellipse", g.Outputs[i:i+1], g.OutputNames[i])
	}
	return p.boxes
}

func (p *dotPrinter) box(shape string, reads []*Value, lines ...string) int {
	p.boxes++
	for _, v := range reads {
		if v.Constant() != nil {
			lines = append(lines, new(Printer).use([]*Value{v}))
		} else {
			fmt.Fprintf(&p.out, "n%d -> n%d [label=%s]\n", p.ids[v], p.boxes, dotText(v.String()))
		}
	}
	fmt.Fprintf(&p.out, "n%d [shape=%s label=%s]\n", p.boxes, shape, dotText(lines...))
	return p.boxes
}

// dotText quotes lines so that Graphviz reads no escape or entity in them. Characters that do not print become U+FFFD.
func dotText(lines ...string) string {
	escape := strings.NewReplacer(`"`, `\"`, `\`, `\\`, "&", "&amp;")
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = escape.Replace(strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return unicode.ReplacementChar
		}, line))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
