package instr

import (
	"fmt"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// String prints the program, an instruction to a line.
// Arena buffers are numbered in order of first use, with their offsets.
func (p *Program) String() string {
	text, _ := p.Listing()
	return text
}

// Listing is String that also gives the line of each call, counted from 1.
func (p *Program) Listing() (text string, callLines []int) {
	out := printer{numbers: map[*Buffer]int{}}
	fmt.Fprintf(&out.Builder, "program %q(%s) -> (%s), arena %v {\n",
		p.Name, portList(p.Inputs), portList(p.Outputs), p.ArenaSize)
	out.body(p.Body, "  ")
	return out.String() + "}\n", out.callLines
}

func portList(ports []Port) string {
	texts := make([]string, len(ports))
	for i, port := range ports {
		texts[i] = fmt.Sprintf("%q: %v", port.Name, port.Type)
	}
	return strings.Join(texts, ", ")
}

type printer struct {
	strings.Builder
	numbers        map[*Buffer]int
	callLines      []int
	lines, counted int // lines in the first counted bytes
}

func (p *printer) body(body []Instr, indent string) {
	for _, in := range body {
		switch in := in.(type) {
		case *Call:
			p.lines, p.counted = p.lines+strings.Count(p.String()[p.counted:], "\n"), p.Len()
			p.callLines = append(p.callLines, p.lines+1)
			fmt.Fprintf(&p.Builder, "%s%s = %s(%s) tasks %v threads %v",
				indent, p.refs(in.Args[0]), in.Kernel.Name, p.refs(in.Args[1:]...), in.Tasks, in.Threads)
			if len(in.Params) > 0 {
				fmt.Fprintf(&p.Builder, " params %v", in.Params)
			}
			if in.OwnScratch != nil {
				fmt.Fprintf(&p.Builder, " scratch %s", p.buffer(in.OwnScratch))
			}
			if t := in.Turns; t.Count > 1 {
				fmt.Fprintf(&p.Builder, " in %d trips from %d, %d apart, by %v", t.Count, t.First, t.Period, t.Strides)
			} else if t.Count == 1 {
				fmt.Fprintf(&p.Builder, " in trip %d", t.First)
			}
			fmt.Fprintf(&p.Builder, "  // %s\n", strings.TrimSpace(fmt.Sprintf("%q %s", in.Sources, in.Summary)))
		case *If:
			fmt.Fprintf(&p.Builder, "%sif %s {\n", indent, p.refs(in.Condition))
			p.body(in.Then, indent+"  ")
			fmt.Fprintf(&p.Builder, "%s} else {\n", indent)
			p.body(in.Else, indent+"  ")
			fmt.Fprintf(&p.Builder, "%s}\n", indent)
		case *Loop:
			fmt.Fprintf(&p.Builder, "%sloop %s under %s while %s {\n",
				indent, p.refs(in.Counter), p.refs(in.Limit), p.refs(in.Condition))
			p.body(in.Body, indent+"  ")
			fmt.Fprintf(&p.Builder, "%s}\n", indent)
		case *Bands:
			fmt.Fprintf(&p.Builder, "%sbands in %d trips, keeping (%s) {\n", indent, in.Trips, p.refs(in.Kept...))
			p.body(in.Body, indent+"  ")
			fmt.Fprintf(&p.Builder, "%s}\n", indent)
		}
	}
}

func (p *printer) refs(refs ...Ref) string {
	texts := make([]string, len(refs))
	for i, ref := range refs {
		texts[i] = p.buffer(ref.Buffer)
		if !sym.Same(ref.Offset, 0) {
			texts[i] += fmt.Sprintf("+%v", ref.Offset)
		}
	}
	return strings.Join(texts, ", ")
}

func (p *printer) buffer(b *Buffer) string {
	switch b.Space {
	case Input:
		return fmt.Sprintf("in%d", b.Port)
	case Output:
		return fmt.Sprintf("out%d", b.Port)
	case Weights:
		return fmt.Sprintf("weight[%v]", b.Size)
	}
	if _, ok := p.numbers[b]; !ok {
		p.numbers[b] = len(p.numbers)
	}
	return fmt.Sprintf("%%%d@%v", p.numbers[b], b.Offset)
}
