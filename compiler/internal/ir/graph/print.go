package graph

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// String prints the graph, a node to a line. Values are numbered in order, and constants stand where they are read.
func (g *Graph) String() string { return new(Printer).Print(g).String() }

// Listing is a printed graph.
type Listing []Line

// Line is a line of a listing.
type Line struct {
	Text string
	Node *Node // nil for the head and the foot of a graph
}

func (l Listing) String() string {
	var text strings.Builder
	for _, line := range l {
		text.WriteString(line.Text)
		if line.Node != nil && len(line.Node.Sources) > 0 {
			fmt.Fprintf(&text, "  // %q", line.Node.Sources)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// Printer prints one graph as it changes. A value keeps its number, and hands it to a replacement of the same name,
// so two listings differ only where the graph does.
type Printer struct {
	lines           Listing
	numbers, before map[*Value]int
	named           map[string]int
	taken           map[int]bool // in this listing
	count           int
}

// Print lists the graph as it is now.
func (p *Printer) Print(g *Graph) Listing {
	p.lines, p.before, p.numbers, p.taken = nil, p.numbers, map[*Value]int{}, map[int]bool{}
	p.graph(g, "")
	p.named = map[string]int{}
	for v, number := range p.numbers {
		if v.Name != "" {
			p.named[v.Name] = max(p.named[v.Name], number)
		}
	}
	return p.lines
}

func (p *Printer) line(n *Node, format string, args ...any) {
	p.lines = append(p.lines, Line{fmt.Sprintf(format, args...), n})
}

func (p *Printer) graph(g *Graph, indent string) {
	p.line(nil, "%sgraph %q(%s) {", indent, g.Name, p.define(g.Inputs))
	for _, n := range g.Nodes {
		if _, isConstant := n.Op.(Constant); isConstant {
			continue
		}
		p.line(n, "%s  %s = %s(%s)", indent, p.define(n.Outputs), describe(n.Op), p.use(n.Inputs))
		if n.TakesTurns {
			p.lines[len(p.lines)-1].Text += " in bands with its input"
		}
		for _, body := range Bodies(n.Op) {
			p.graph(body, indent+"    ")
		}
	}
	p.line(nil, "%s  return %s", indent, p.use(g.Outputs))
	p.line(nil, "%s}", indent)
}

func (p *Printer) number(v *Value) int {
	number, isKnown := p.before[v]
	if !isKnown {
		number, isKnown = p.named[v.Name]
	}
	if !isKnown || p.taken[number] {
		number = p.count
		p.count++
	}
	p.numbers[v], p.taken[number] = number, true
	return number
}

func (p *Printer) define(values []*Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = fmt.Sprintf("%%%d: %v", p.number(v), v.Type)
		if v.Place != nil && !looksRowMajor(v.Place.Layout) {
			texts[i] += fmt.Sprintf(" strides %v", v.Place.Strides)
		}
	}
	return strings.Join(texts, ", ")
}

// looksRowMajor is IsRowMajor without its guards, so that printing a graph does not change its plan.
func looksRowMajor(l sym.Layout) bool {
	if sym.Same(l.Shape.Count(), 0) {
		return true
	}
	for axis, stride := range sym.RowMajor(l.Shape).Strides {
		if !sym.Same(l.Shape[axis], 1) && !sym.Same(l.Strides[axis], stride) {
			return false
		}
	}
	return true
}

func (p *Printer) use(values []*Value) string {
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
	case Centered:
		return "Centered " + describe(op.Product)
	case Attention:
		if op.ZeroesNaN {
			return fmt.Sprintf("Attention{%v, 0 for NaN}", op.Scores)
		}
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
