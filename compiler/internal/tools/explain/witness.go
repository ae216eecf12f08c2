package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// witness fills in a report, as the driver's witness and its advisor.
type witness struct {
	*Report
	advisor  advisor.Advisor
	progress cc.Progress
	finished bool // a part that is dropped from memory is compiled again, which is no news

	isLowering  bool
	startedOver bool // the advisor's plan passed a limit of memory, and gave way to the heuristic's

	graph   *graph.Graph
	printer graph.Printer
	last    snapshot
	lineOf  map[string]int
	names   map[string]bool      // of the model's nodes
	pending map[string]*decision // those of the stage in progress, by ID

	layers map[string]layer  // as the last pass left them
	wholes map[string]string // the types of the layers that are now computed in parts

	imported, kernelsBuilt int
	changes                map[string]*change // by pass
}

// snapshot is a graph's lines and constants, and how many nodes it has of each operator.
type snapshot struct {
	lines map[int]bool
	ops   map[string]int
	nodes int

	constants map[*tensor.Tensor]bool
}

func newWitness(r *Report, a advisor.Advisor, progress cc.Progress) *witness {
	r.details = details{
		Kernels: map[string]string{}, Before: drawing{}, After: drawing{}, Lines: []line{}, Listings: []*listing{},
		Buffers: []buffer{}, Alive: []int{},
	}
	return &witness{
		Report: r, advisor: a, progress: progress,
		lineOf: map[string]int{}, names: map[string]bool{},
		pending: map[string]*decision{}, changes: map[string]*change{},
	}
}

func (w *witness) built(done, total int) {
	if done == total {
		w.kernelsBuilt += total
	}
	if w.progress != nil {
		w.progress(done, total)
	}
}

func (w *witness) Advise(q *advisor.Query) (*advisor.Advice, error) {
	advice, err := w.advisor.Advise(q)
	if err != nil || w.finished {
		return advice, err
	}
	options := slices.Clone(q.Choices())
	d := &decision{
		Kind: q.Schema.Kind, Site: q.Site, Nodes: []string{},
		Default: options[q.Default], Choice: options[advice.Choice()],
		Options: options, Features: slices.Clone(q.Shared),
	}
	for _, row := range q.Options {
		d.OptionFeatures = append(d.OptionFeatures, slices.Clone(row))
	}
	// A function that is opened leaves no node of its own name.
	if at := strings.LastIndex(d.Site, " ("); at >= 0 && w.names[d.Site[:at]] {
		d.Nodes = append(d.Nodes, d.Site[:at])
	}
	w.Decisions, w.pending[d.Kind+":"+d.Site] = append(w.Decisions, d), d
	return advice, nil
}

// shaped notes that some of the pending decisions bear on these nodes.
func (w *witness) shaped(sites, nodes []string) {
	for _, id := range sites {
		if d := w.pending[id]; d != nil && len(nodes) > 0 {
			d.Nodes = graph.Union(d.Nodes, nodes)
		}
	}
}

func (w *witness) endStage(name string) {
	for _, d := range w.pending {
		d.Stage = name
	}
	clear(w.pending)
}

func (w *witness) Imported(g *graph.Graph) {
	if w.finished || g == w.graph {
		return
	}
	w.Parts++
	w.isLowering, w.startedOver = true, w.startedOver || w.isLowering
	w.graph, w.last = g, w.list("import", g)
	w.layers, w.wholes = layersOf(g), map[string]string{}
	w.imported += w.last.nodes
	w.details.Before.add(g, true)
}

func (w *witness) Passed(r passes.Report) {
	if w.finished {
		return
	}
	now := w.list(r.Pass, r.Graph)
	if w.changes[r.Pass] == nil {
		w.changes[r.Pass] = &change{ops: map[string]int{}}
	}
	w.changes[r.Pass].add(w.last, now)
	w.last = now
	w.noteParts(r)
	w.endStage(r.Pass)
}

// dividingPass cuts a layer into nodes that each have the shape of one part.
const dividingPass = "split-batches"

func (w *witness) noteParts(r passes.Report) {
	before := w.layers
	if w.layers = layersOf(r.Graph); r.Pass != dividingPass {
		return
	}
	for key, whole := range before {
		if w.layers[key].nodes > whole.nodes && w.wholes[key] == "" {
			w.wholes[key] = whole.typ
		}
	}
}

// list adds a graph to a stage's listing.
func (w *witness) list(stage string, g *graph.Graph) snapshot {
	s := snapshot{lines: map[int]bool{}, ops: map[string]int{}, constants: map[*tensor.Tensor]bool{}}
	for _, printed := range w.printer.Print(g) {
		l := line{Text: strings.TrimSuffix(graph.Listing{printed}.String(), "\n")}
		if n := printed.Node; n != nil {
			l.Nodes = n.Sources
			s.nodes++
			s.ops[graph.OpName(n.Op)]++
			w.shaped(n.Sites, n.Sources)
			for _, v := range n.Inputs {
				if contents := v.Constant(); contents != nil {
					s.constants[contents] = true
				}
			}
		}
		s.lines[w.addLine(stage, l)] = true
	}
	return s
}

func (w *witness) addLine(stage string, l line) int {
	d := &w.details
	number, isKnown := w.lineOf[l.Text]
	if !isKnown {
		number = len(d.Lines)
		w.lineOf[l.Text], d.Lines = number, append(d.Lines, l)
		for _, name := range l.Nodes {
			w.names[name] = true
		}
	}
	at := slices.IndexFunc(d.Listings, func(l *listing) bool { return l.Stage == stage })
	if at < 0 {
		at, d.Listings = len(d.Listings), append(d.Listings, &listing{Stage: stage})
	}
	d.Listings[at].Lines = append(d.Listings[at].Lines, number)
	return number
}

func (w *witness) Lowered(p *driver.Lowered) {
	if w.finished {
		return
	}
	drawn := len(w.details.After)
	w.details.After.add(w.graph, false)
	turns := map[string]int{}
	for _, c := range p.Calls() {
		turns[keyOf(c.Sources)] += c.Turns.Count
	}
	for _, b := range w.details.After[drawn:] {
		whole := w.wholes[keyOf(b.Nodes)]
		b.Type, b.InParts = cmp.Or(whole, b.Type), whole != "" || b.Port == "" && turns[keyOf(b.Nodes)] > 0
	}
	w.isLowering = false
	text, callLines := p.Listing()
	nodesAt, writers := map[int][]string{}, map[*instr.Buffer][]string{}
	for i, c := range p.Calls() {
		w.Calls = append(w.Calls, &call{
			Kernel: c.Kernel.Name, Nodes: append([]string{}, c.Sources...), Summary: c.Summary, Flops: c.Flops,
			Bytes: c.Bytes,
		})
		w.details.Kernels[c.Kernel.Name] = c.Kernel.Source
		nodesAt[callLines[i]], writers[c.Args[0].Buffer] = c.Sources, graph.Union(writers[c.Args[0].Buffer], c.Sources)
		w.shaped(c.Sites, c.Sources)
	}
	w.endStage("lower")
	for i, text := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		w.addLine("lower", line{text, nodesAt[i+1]})
	}
	for _, weight := range p.Buffers(instr.Weights) {
		w.WeightBytes += weight.Size.Example()
	}
	w.addArena(p.Program, writers)
}
