package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/internal/units"
)

// A peak is the step at which the most memory is alive.
type peak struct {
	Bytes   int      `json:"bytes"` // no arrangement of the buffers could need less
	Step    int      `json:"step"`
	Nodes   []string `json:"nodes"`   // that are being computed
	Buffers []buffer `json:"buffers"` // the largest first
}

func (w *witness) addArena(p *instr.Program, writers map[*instr.Buffer][]string) {
	d, lives, nodes := &w.details, p.Lifetimes(), nodesOfSteps(p.Body)
	start, arena, scratch := len(d.Alive), p.ArenaSize.Example(), p.SharedScratch(sym.Int.Example)
	isScratch := map[*instr.Buffer]bool{}
	for _, call := range p.Calls() {
		writers[call.OwnScratch], isScratch[call.OwnScratch] = call.Sources, true
	}
	for _, life := range lives {
		b := life.Buffer
		d.Buffers = append(d.Buffers, buffer{
			labelOf(b, writers[b], isScratch[b]), writers[b], b.Offset.Example(), b.Size.Example(),
			start + life.First, start + life.Last,
		})
	}
	if scratch > 0 {
		d.Buffers = append(
			d.Buffers,
			buffer{"scratch of all kernels", nil, arena, scratch, start, start + len(nodes) - 1},
		)
	}
	alive := make([]int, len(nodes))
	copy(alive, instr.Alive(lives, sym.Int.Example))
	for step, bytes := range alive {
		if d.Alive = append(d.Alive, bytes+scratch); bytes+scratch > w.Peak.Bytes {
			w.Peak = peak{bytes + scratch, start + step, append([]string{}, nodes[step]...), nil}
		}
	}
	w.Peak.Buffers = slices.DeleteFunc(slices.Clone(d.Buffers), func(b buffer) bool {
		return b.First > w.Peak.Step || b.Last < w.Peak.Step
	})
	slices.SortStableFunc(w.Peak.Buffers, func(a, b buffer) int { return b.Size - a.Size })
	w.ArenaBytes = max(w.ArenaBytes, arena+scratch)
}

// nodesOfSteps counts steps as [instr.Lifetime] does. One that is no call has the nodes of the first call within it.
func nodesOfSteps(body []instr.Instr) (nodes [][]string) {
	for _, in := range body {
		var within [][]string
		switch in := in.(type) {
		case *instr.Call:
			nodes = append(nodes, in.Sources)
			continue
		case *instr.If:
			within = nodesOfSteps(slices.Concat(in.Then, in.Else))
		case *instr.Loop:
			within = append(nodesOfSteps(in.Body), nil)
		case *instr.Bands:
			within = append(nodesOfSteps(in.Body), nil)
		}
		nodes = append(append(nodes, append(within, nil)[0]), within...)
	}
	return nodes
}

func labelOf(b *instr.Buffer, writers []string, isScratch bool) string {
	writer := append(slices.Clip(writers), "a temporary")[0]
	if isScratch {
		return "scratch of " + writer
	}
	return cmp.Or(b.Name, writer)
}

const buffersNamed = 4

func (r *Report) describePeak() string {
	if r.Peak.Bytes == 0 {
		return ""
	}
	var largest []string
	for _, b := range r.Peak.Buffers[:min(len(r.Peak.Buffers), buffersNamed)] {
		largest = append(largest, fmt.Sprintf("%q (%s)", b.Name, units.Bytes(b.Size)))
	}
	if more := len(r.Peak.Buffers) - len(largest); more > 0 {
		largest = append(largest, fmt.Sprint(more, " more"))
	}
	return fmt.Sprintf("working memory: %s, for a peak of %s at %q, which holds %s\n", units.Bytes(r.ArenaBytes),
		units.Bytes(r.Peak.Bytes), append(slices.Clip(r.Peak.Nodes), "a copy")[0], strings.Join(largest, ", "))
}
