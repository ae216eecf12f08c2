package env

import (
	"math"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/training"
)

// A tally is a sketch taken apart by the sites of its schedules.
type tally struct {
	*driver.Sketch
	cycles       map[string]float64 // of the calls that each decision shaped
	otherScratch int                // the most that a call needs which had no schedule to choose
}

func tallyOf(s *driver.Sketch) tally {
	t := tally{Sketch: s, cycles: make(map[string]float64, len(s.Trades))}
	for _, trade := range s.Trades {
		t.cycles[trade.ID] = 0
	}
	for _, call := range s.Calls() {
		isScheduled := false
		for _, id := range call.Sites {
			if cycles, isTraded := t.cycles[id]; isTraded {
				t.cycles[id], isScheduled = cycles+call.Cycles, true
			}
		}
		if !isScheduled {
			t.otherScratch = max(t.otherScratch, call.Scratch.Usual())
		}
	}
	return t
}

// added returns the cycles that a site would add by taking another option.
func (t tally) added(trade decide.Trade, other decide.Need) float64 {
	return t.cycles[trade.ID] * math.Expm1(other.Slowdown-trade.Chosen.Slowdown)
}

// What a graph's credit charges for latency within the allowance, since the schedules could have spent it on memory.
const sparePrice = 1

// graphCost is the logarithm of the cost with schedules that depend on the graph alone. It leaves out the arena's gaps,
// which come and go with decisions that have nothing to do with them.
func (e *Environment) graphCost(m *model, t tally) float64 {
	scratch, cycles := t.otherScratch, t.Cycles
	for _, trade := range t.Trades {
		scratch, cycles = max(scratch, trade.Fixed.Scratch), cycles+t.added(trade, trade.Fixed)
	}
	return e.logCostOf(m, mostAlive(t.Program)+t.Threads*scratch, cycles) + sparePrice*math.Log1p(cycles)
}

func mostAlive(p *instr.Program) (most int) {
	lives, steps := p.Lifetimes(), 0
	for _, life := range lives {
		steps = max(steps, life.Last+1)
	}
	changes, alive := make([]int, steps+1), 0
	for _, life := range lives {
		bytes := life.Buffer.Size.Usual()
		changes[life.First] += bytes
		changes[life.Last+1] -= bytes
	}
	for _, change := range changes {
		alive += change
		most = max(most, alive)
	}
	return most
}

// plannedCredits has one credit for all the decisions that shaped the graph, since a peak belongs to no one of them.
// Each schedule that left the heuristic's has its own: for how it changed the largest scratch up to there, and the
// price of latency. No credit is given for scratch that some site needs whatever it chooses.
func (e *Environment) plannedCredits(m *model, chosen *driver.Sketch) (credits []training.Credit) {
	t := tallyOf(chosen)
	var graph training.Credit
	departs := false
	for _, d := range chosen.Decisions {
		if _, isTraded := t.cycles[d.ID()]; !isTraded {
			graph.Sites = append(graph.Sites, training.Site{Kind: d.Kind, Name: d.Site})
			departs = departs || d.Choice != d.Default
		}
	}
	if departs {
		graph.Reward = m.usualGraph - e.graphCost(m, t)
		credits = append(credits, graph)
	}
	level := t.otherScratch
	for _, trade := range t.Trades {
		level = max(level, trade.Leanest.Scratch)
	}
	for _, trade := range t.Trades {
		cost := func(need decide.Need) float64 {
			return e.logCostOf(m, t.ArenaSize.Usual()+t.Threads*max(level, need.Scratch), t.Cycles+t.added(trade, need))
		}
		if reward := cost(trade.Usual) - cost(trade.Chosen); reward != 0 {
			kind, name, _ := strings.Cut(trade.ID, ":")
			credits = append(credits, training.Credit{Sites: []training.Site{{Kind: kind, Name: name}}, Reward: reward})
		}
		level = max(level, trade.Chosen.Scratch)
	}
	return credits
}
