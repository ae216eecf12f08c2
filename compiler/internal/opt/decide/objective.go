package decide

import (
	"cmp"
	"fmt"
	"strings"
)

// Objective names a row of Aims. The empty name is Speed.
type Objective string

// The objectives.
const (
	Speed  Objective = "speed"
	Size   Objective = "size"
	Memory Objective = "memory"
)

// Cost is a quantity that training can measure of a program.
type Cost int

// The costs.
const (
	Latency       Cost = iota
	ShippedBytes       // machine code and weights
	WorkingMemory      // the arena with every thread's scratch
)

// IsPlanned tells whether the cost can be read from a plan, with nothing built.
func (c Cost) IsPlanned() bool { return c == WorkingMemory }

// Aim is an objective's row. Heuristics, training and the commands read this, and never compare objectives' names.
type Aim struct {
	Name      Objective // also of its release policy
	Minimizes string    // the cost and the allowance in words, for help texts
	Cost      Cost
	Allowance float64 // the share by which latency may exceed that of Speed's heuristics, if it is not the cost

	Heuristics
}

// Heuristics are the ways in which the default choices differ between objectives.
type Heuristics struct {
	bakes       func(*CallSite) bool // whether a call gets a new baked copy of its kernel
	kernelPrice float64              // the share of latency that a schedule may give up to save one usual kernel

	// PlannedDelay is the share by which the estimated latency of a plan for the least memory may grow. The rest of the
	// allowance is for the error in that estimate.
	PlannedDelay float64

	CompactKernels bool // schedules include variants that unroll as little as they can
	PackedTables   bool // a saved folder's table of calls is packed, which makes its source harder to read
}

// Aims lists the objectives. The first is the default.
var Aims = []Aim{
	{
		Name: Speed, Minimizes: "latency", Cost: Latency,
		Heuristics: Heuristics{bakes: bakesForSpeed},
	},
	{
		Name: Size, Minimizes: "code and weights within 2% of the best latency",
		Cost: ShippedBytes, Allowance: 0.02,
		Heuristics: Heuristics{
			bakes: bakesForSize, kernelPrice: sizeBudgetPerKernel,
			CompactKernels: true, PackedTables: true,
		},
	},
	{
		Name: Memory, Minimizes: "working memory within 25% of the best latency", Cost: WorkingMemory, Allowance: 0.25,
		Heuristics: Heuristics{bakes: bakesForSpeed, PlannedDelay: 0.2},
	},
}

// onDevice returns the row for a microcontroller. Flash and RAM are scarce there, whatever the objective, and bands
// cost so little without caches that a few percent of the instructions buy most of the RAM.
func (a Aim) onDevice() *Aim {
	const delay, kernelPrice = 0.04, 0.004
	a.bakes, a.kernelPrice, a.CompactKernels = bakesOnDevice, kernelPrice, false
	if a.Cost == ShippedBytes {
		a.kernelPrice *= 3
	}
	a.PlannedDelay = max(a.PlannedDelay, delay)
	return &a
}

// EstimatedAllowance is the allowance for a latency that only the cost model has given.
func (a *Aim) EstimatedAllowance() float64 { return cmp.Or(a.PlannedDelay, a.Allowance) }

// FindAim returns the row of an objective that a user named.
func FindAim(name Objective) (*Aim, error) {
	var known []string
	for i := range Aims {
		if Aims[i].Name == cmp.Or(name, Speed) {
			return &Aims[i], nil
		}
		known = append(known, string(Aims[i].Name))
	}
	return nil, fmt.Errorf("the objective is %s, not %q", strings.Join(known, " or "), name)
}

// Aim returns the row of an objective that FindAim has accepted.
func (o Objective) Aim() *Aim {
	aim, err := FindAim(o)
	if err != nil {
		panic(err)
	}
	return aim
}
