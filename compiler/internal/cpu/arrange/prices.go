package arrange

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// A price is what one turn of a step takes under one schedule.
type price struct {
	scratch, weights int
	cycles, warmUp   float64
	patchRows        int
}

// A pricer lists for each step the schedules that no other beats in both time and scratch, from the fastest on.
type pricer struct {
	*schedule.Planner
	known map[*graph.Node]*priceList
}

type priceList struct {
	keys   []priceKey
	prices [][]price
}

type priceKey struct{ height, cache int }

func (p *pricer) listOf(step *band.Step) *priceList {
	if p.known[step.Node] == nil {
		p.known[step.Node] = new(priceList)
	}
	return p.known[step.Node]
}

// prices takes a height of 0 for a step that runs whole.
func (p *pricer) prices(list *priceList, step *band.Step, height, tripBytes int) []price {
	key := priceKey{height, p.Machine(tripBytes).WeightBytes}
	if at := slices.Index(list.keys, key); at >= 0 {
		return list.prices[at]
	}
	n := step.Node
	if height > 0 {
		n = step.Typical(height)
	}
	options := slices.SortedStableFunc(slices.Values(p.options(n, tripBytes)), func(a, b *schedule.Option) int {
		return cmp.Compare(a.Cycles, b.Cycles)
	})
	var prices []price
	for _, o := range options {
		if len(prices) == 0 || o.AllScratch() < prices[len(prices)-1].scratch {
			prices = append(prices, price{o.AllScratch(), o.PackedBytes, o.Cycles, o.WarmUp, o.PatchRows})
		}
	}
	list.keys, list.prices = append(list.keys, key), append(list.prices, prices)
	return prices
}

func (p *pricer) options(n *graph.Node, tripBytes int) []*schedule.Option {
	if kind.IsTuned(n) {
		return p.Offer(n, tripBytes).Options
	}
	const elementsInATask = 2048
	tasks := 1
	if _, isMap := n.Op.(graph.Map); isMap { // its launch would take longer to print than all else here
		tasks = max(n.Output().Usual().Count()/elementsInATask, 1)
	} else if p.Threads > 1 && !n.Info().Region {
		tasks = cgen.Untuned(p.Target, n).Tasks.Usual()
	}
	return p.Untuned(kind.RoughCycles(p.Target, n), tasks)
}

// A load is one step's part in a way.
type load struct {
	alive  int
	prices []price

	height, turns, firstRows, lastRows int
}

// within returns the fastest price that keeps to a goal, or else the one with the least scratch.
func (l *load) within(goal int) *price {
	for i := range l.prices {
		if l.alive+l.prices[i].scratch <= goal {
			return &l.prices[i]
		}
	}
	return &l.prices[len(l.prices)-1]
}

func (l *load) cycles(p *price) float64 {
	if l.height == 0 {
		return p.cycles
	}
	turns := kind.TurnShare(l.firstRows, l.height, p.patchRows)
	if l.turns > 1 {
		turns += float64(l.turns-2) + kind.TurnShare(l.lastRows, l.height, p.patchRows)
	}
	return turns*p.cycles + p.warmUp
}
