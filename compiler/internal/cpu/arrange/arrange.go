// Package arrange decides in which order a graph's kernels run, and which of them take turns in bands.
//
// For speed it only sizes the bands that fusion has asked for. To save memory it surveys the ways to run each stretch
// of the graph, and finds the fastest route through them that keeps to a goal. That route is the heuristic, and it
// also tells the advisor what each other option would do to the whole plan.
package arrange

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Plan is a graph's work, in parts that run one after another.
type Plan struct {
	*band.Sequence
	Ports
	Parts []Part
	Goal  int // the memory that it is to stay within, scratch included, or 0
}

// Part is one step that runs whole, or a group.
type Part struct {
	From      int
	Group     *band.Group // nil for a step that runs whole
	Alive     []int       // the bytes of tensors at each of its steps
	TripBytes int
	Sites     []string
}

// Memo keeps surveys for a model that is arranged many times under one configuration. The zero value is empty.
type Memo struct {
	IsNested bool     // the graph is a region's
	studies  []*study // the latest last
}

// A study is all that is known of a graph before any band is decided.
type study struct {
	key     string
	ports   Ports
	base    *survey
	fastest float64 // cycles
	drafts  []draft // the heuristic's first
	uses    int
}

// Arrange plans a graph that has its layouts. A memo serves one graph, and not also those nested in it.
func (m *Memo) Arrange(g *graph.Graph, d *decide.Decider, planner *schedule.Planner) (*Plan, error) {
	if !d.SavesMemory() || d.ShareKernels {
		return forCaches(g, d, planner)
	}
	st := m.study(g, d, planner)
	st.base.pricer.Planner, st.uses = planner, st.uses+1
	return (&chooser{Decider: d, study: st}).choose(g.Name)
}

// Even if earlier decisions have spent all the time that a plan may take, it gets so much for its bands.
const leastRoom = 1.01

// study relies on equal decisions giving equal graphs.
func (m *Memo) study(g *graph.Graph, d *decide.Decider, planner *schedule.Planner) *study {
	const remembered = 3
	var key strings.Builder
	fmt.Fprintln(&key, d.Goal)
	for _, decision := range d.Decisions() {
		key.WriteByte(byte(decision.Index))
	}
	if at := slices.IndexFunc(m.studies, func(st *study) bool { return st.key == key.String() }); at >= 0 {
		st := m.studies[at]
		m.studies = append(slices.Delete(m.studies, at, at+1), st)
		return st
	}
	q, ports := sequenceOf(g)
	base := newSurvey(q, &pricer{planner, map[*graph.Node]*priceList{}}, nil)
	fastest := base.fastest.cycles
	if d.FastestCycles > 0 && !m.IsNested {
		fastest = d.FastestCycles
	}
	b := brief{cycles: max(fastest*(1+d.Aim().PlannedDelay), base.fastest.cycles*leastRoom)}
	if d.Goal > 0 {
		b = brief{math.Inf(1), max(d.Goal, 1)}
	}
	st := &study{key: key.String(), ports: ports, base: base, fastest: fastest, drafts: withOtherGoals(b.drafts(base))}
	base.forget()
	for _, d := range st.drafts {
		d.forget()
	}
	m.studies = append(m.studies[max(len(m.studies)-remembered+1, 0):], st)
	return st
}

func (w *way) part(sites []string) Part {
	part := Part{From: w.from, Group: w.group, TripBytes: w.tripBytes, Sites: sites}
	for _, l := range w.loads {
		part.Alive = append(part.Alive, l.alive)
	}
	return part
}
