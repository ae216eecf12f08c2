package env

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/training"
)

// A region is a part of a model that two programs both compute with calls of their own.
type region struct {
	calls   [2][]int  // positions among each program's calls
	hashes  [2]string // of those calls
	kernels []string  // that they use
	sites   []training.Site
	departs bool // a site was decided against the heuristic, in one program and not in the other

	// What the second program adds, as shares of the first's whole latency and of all that it ships.
	latency, size float64
	bytes         float64 // of code and weights
	ofCode        float64 // those over the first's code, which is the scale on which one site can act
}

func (r *region) changed() bool { return r.hashes[0] != r.hashes[1] }

// regionsOf joins the calls that compute a common node of the model. Regions come in the order of the second program.
func regionsOf(programs [2]*driver.Lowered) (regions []*region) {
	calls := [2][]*instr.Call{programs[0].Calls(), programs[1].Calls()}
	leaders := map[string]string{}
	var leader func(string) string
	leader = func(node string) string {
		if next, joined := leaders[node]; joined {
			leaders[node] = leader(next)
			return leaders[node]
		}
		return node
	}
	first := func(call *instr.Call) string { return append(slices.Clip(call.Sources), "")[0] }
	for _, call := range slices.Concat(calls[:]...) {
		for _, node := range call.Sources {
			if a, b := leader(first(call)), leader(node); a != b {
				leaders[b] = a
			}
		}
	}
	byLeader, departures := map[string]*region{}, departuresOf(programs)
	for _, side := range []int{1, 0} {
		for at, call := range calls[side] {
			name := leader(first(call))
			if byLeader[name] == nil {
				byLeader[name] = &region{}
				regions = append(regions, byLeader[name])
			}
			r := byLeader[name]
			r.calls[side], r.hashes[side] = append(r.calls[side], at), cache.Key(r.hashes[side], describe(call))
			r.kernels = append(r.kernels, call.Kernel.Name)
			for _, id := range call.Sites {
				kind, name, _ := strings.Cut(id, ":")
				if site := (training.Site{Kind: kind, Name: name}); !slices.Contains(r.sites, site) {
					r.sites, r.departs = append(r.sites, site), r.departs || departures[id]
				}
			}
		}
	}
	return regions
}

// describe gives all that a call's time depends on, except what ran before it.
func describe(call *instr.Call) string {
	return fmt.Sprint(call.Kernel.Name, call.Params, call.Tasks, call.Threads, call.Turns.Count, call.Sources)
}

// departuresOf finds the sites where the advisors made the programs differ. At other sites with
// different choices, the heuristic has only followed suit.
func departuresOf(programs [2]*driver.Lowered) map[string]bool {
	choices := map[string][2]string{}
	for side, program := range programs {
		for _, decision := range program.Decisions {
			if both := choices[decision.ID()]; decision.Choice != decision.Default {
				both[side] = decision.Choice
				choices[decision.ID()] = both
			}
		}
	}
	departures := map[string]bool{}
	for id, both := range choices {
		departures[id] = both[0] != both[1]
	}
	return departures
}

// A change is what a second program does to a first, region by region.
type change []*region

func (c change) isEmpty() bool { return !slices.ContainsFunc(c, (*region).changed) }

func (c change) latencyRatio() float64 { return c.ratio(func(r *region) float64 { return r.latency }) }
func (c change) sizeRatio() float64    { return c.ratio(func(r *region) float64 { return r.size }) }

func (c change) ratio(added func(*region) float64) float64 {
	ratio := 1.0
	for _, r := range c {
		ratio += added(r)
	}
	return max(ratio, 0.01) // the regions' errors may add up to more than the whole
}

// credits tells training what each departure earned.
func (c change) credits(forSize bool) (credits []training.Credit) {
	for _, group := range c.groups() {
		credit := training.Credit{Sites: group[0].sites}
		for _, r := range group {
			if forSize {
				credit.Reward -= r.ofCode + latencyPrice*r.latency
			} else {
				credit.Reward -= r.latency
			}
		}
		credits = append(credits, credit)
	}
	return credits
}

// savings tells a reader the same, in shares of the size alone or of the latency alone, so that they add up to the
// change in that. Each names the sites where the heuristic followed suit too. The first program's library and weights
// have shippedBytes, which is more than their parts have.
func (c change) savings(forSize bool, shippedBytes int) (savings []training.Credit) {
	for _, group := range c.groups() {
		var saving training.Credit
		for _, r := range group {
			if saving.Sites = append(saving.Sites, r.sites...); forSize {
				saving.Reward -= r.bytes / float64(shippedBytes)
			} else {
				saving.Reward -= r.latency
			}
		}
		savings = append(savings, saving)
	}
	return savings
}

// groups begins one with each region that has a departure. A region that changed without one joins one that
// has a kernel in common with it, since kernels are shared or baked by how many calls want them. Failing that it joins
// the nearest before it, as a new layout changes its neighbours.
func (c change) groups() (groups []change) {
	departing := slices.DeleteFunc(slices.Clone(c), func(r *region) bool { return !r.departs })
	if len(departing) == 0 {
		return nil
	}
	for _, r := range departing {
		groups = append(groups, change{r})
	}
	nearest := 0
	for _, r := range c {
		if owner := slices.Index(departing, r); owner >= 0 {
			nearest = owner
		} else if owner = slices.IndexFunc(departing, r.sharesKernelWith); owner >= 0 {
			groups[owner] = append(groups[owner], r)
		} else {
			groups[nearest] = append(groups[nearest], r)
		}
	}
	return groups
}

func (r *region) sharesKernelWith(other *region) bool {
	return slices.ContainsFunc(r.kernels, func(name string) bool { return slices.Contains(other.kernels, name) })
}
