package decide

import (
	"cmp"
	"math"
	"slices"
)

// A ledger holds what the schedules so far have used up. A thread has one scratch for all calls, so only the largest
// costs memory.
type ledger struct {
	scratch int     // bytes
	delay   float64 // the share of the model's latency that they gave up
}

// weigh fills in what each option would add to the ledger.
func (l ledger) weigh(loops *Loops, options []*Schedule, threads int) {
	leanest := leanestOf(options).ScratchBytes
	perByte := float64(threads) / float64(max(loops.PeakBytes, 1))
	for _, option := range options {
		option.delay = max(loops.Share, leastShare) * math.Expm1(option.slowdown)
		option.totalDelay = l.delay + option.delay
		option.spareScratch = perByte * float64(option.ScratchBytes-leanest)
		option.addedScratch = perByte * float64(max(option.ScratchBytes-max(l.scratch, leanest), 0))
	}
}

func (l *ledger) enter(option *Schedule) {
	l.scratch, l.delay = max(l.scratch, option.ScratchBytes), option.totalDelay
}

// leanestOf returns the fastest of the options with the least scratch.
func leanestOf(options []*Schedule) *Schedule {
	return slices.MinFunc(options, func(a, b *Schedule) int {
		if a.ScratchBytes == b.ScratchBytes {
			return cmp.Compare(a.Cycles, b.Cycles)
		}
		return a.ScratchBytes - b.ScratchBytes
	})
}

// A Trade tells what a schedule's site could have had, so that a plan's cost can be credited to its sites.
type Trade struct {
	ID                            string // of the decision
	Chosen, Usual, Leanest, Fixed Need
}

// A Need is what an option takes.
type Need struct {
	Scratch  int     // bytes for each thread
	Slowdown float64 // the log of its latency over that of the fastest option
}

func (s *Schedule) need() Need { return Need{s.ScratchBytes, s.slowdown} }

// Trades returns one for each schedule so far, if the kernels are skipped.
func (d *Decider) Trades() []Trade { return d.trades }

// tradeOf gives as Fixed an option that does not depend on the schedules before it.
func tradeOf(decision Decision, options []*Schedule, usual int) Trade {
	cost := func(s *Schedule) float64 { return s.delay + fixedScratchPrice*s.spareScratch }
	fixed := slices.MinFunc(options, func(a, b *Schedule) int { return cmp.Compare(cost(a), cost(b)) })
	return Trade{
		decision.ID(), options[decision.Index].need(), options[usual].need(), leanestOf(options).need(), fixed.need(),
	}
}

// At this price a choice that ignores the other sites seldom overdraws the allowance.
const fixedScratchPrice = 0.2
