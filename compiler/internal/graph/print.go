package graph

import (
	"fmt"
	"strconv"
	"strings"
)

// String prints the graph, a node to a line. Values are numbered in order, and constants stand where they are read.
func (g *Graph) String() string {
	p := printer{numbers: map[*Value]int{}}
	p.graph(g, "")
	return p.out.String()
}

type printer struct {
	out     strings.Builder
	numbers map[*Value]int
}

func (p *printer) graph(g *Graph, indent string) {
	fmt.Fprintf(&p.out, "%sgraph %q(%s) {\n", indent, g.Name, p.define(g.Inputs))
	for _, n := range g.Nodes {
		if _, isConstant := n.Op.(Constant); isConstant {
			continue
		}
		fmt.Fprintf(&p.out, "%s  %s = %s(%s)", indent, p.define(n.Outputs), describe(n.Op), p.use(n.Inputs))
		if len(n.Sources) > 0 {
			fmt.Fprintf(&p.out, "  // %q", n.Sources)
		}
		p.out.WriteByte('\n')
		for _, body := range Bodies(n.Op) {
			p.graph(body, indent+"    ")
		}
	}
	fmt.Fprintf(&p.out, "%s  return %s\n%s}\n", indent, p.use(g.Outputs), indent)
}

func (p *printer) define(values []*Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		number := len(p.numbers)
		p.numbers[v] = number
		texts[i] = fmt.Sprintf("%%%d: %v", number, v.Type)
		if v.Place != nil && !v.Place.IsRowMajor() {
			texts[i] += fmt.Sprintf(" strides %v", v.Place.Strides)
		}
	}
	return strings.Join(texts, ", ")
}

func (p *printer) use(values []*Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		switch constant := v.Constant(); {
		case constant == nil:
			texts[i] = "%" + strconv.Itoa(p.numbers[v])
		case constant.Count() == 1:
			texts[i] = strconv.FormatFloat(constant.Float(0), 'g', 7, 64)
		default:
			texts[i] = "const " + v.String()
		}
	}
	return strings.Join(texts, ", ")
}

func describe(op Op) string {
	switch op := op.(type) {
	case Map:
		return fmt.Sprintf("Map{%v}", op.Expr)
	case Fused:
		return fmt.Sprintf("%s then {%v}", describe(op.Anchor), op.Epilogue)
	case Attention:
		return fmt.Sprintf("Attention{%v}", op.Scores)
	case Conv:
		return fmt.Sprintf("Conv{%s groups %d}", describeWindow(op.Window), op.Groups)
	case Pool:
		return fmt.Sprintf("Pool{%s %s}", op.Kind, describeWindow(op.Window))
	case Loop:
		return fmt.Sprintf("Loop{Carried:%d}", op.Carried)
	case If, Call, MatMul, Reshape, Broadcast:
		return OpName(op)
	}
	return fmt.Sprintf("%s%+v", OpName(op), op)
}

func describeWindow(w Window) string {
	return fmt.Sprintf("size %v strides %v dilations %v pads %v%v", w.Size, w.Strides, w.Dilations, w.Before, w.After)
}
