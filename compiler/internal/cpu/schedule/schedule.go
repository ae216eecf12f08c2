// Package schedule lists the ways to run a tuned kernel, and counts the work of each for package kind to price.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Option is a schedule, both as the advisor and as the kernel see it.
type Option struct {
	decide.Schedule
	Tiling    cgen.Tiling
	PatchRows int     // that it computes at once, even if fewer are wanted
	WarmUp    float64 // the cycles that the first turn of a band takes more, to fetch the weights
	KernelKey string  // if set, it stands for the epilogue in telling which options share a kernel
	algorithm string
}

// Packing returns the part of the option that decides how weights are packed.
func (o *Option) Packing() decide.Packing {
	return decide.Packing{Vectors: o.Tiling.Vectors, Winograd: o.Tiling.Winograd, StepCodes: o.Tiling.StepCodes}
}

// Planner lists schedules for the kernels of one model.
type Planner struct {
	decide.Config
	model  kind.Machine
	offers *Offers

	// These describe the kernel whose options are being listed.
	machine kind.Machine
	packed  decide.Packing // how its weights are packed already, if they are; its options keep to that if any can
}

// NewPlanner returns the planner for a model that has so many bytes of weights. The offers may be nil.
func NewPlanner(config decide.Config, weightBytes int, offers *Offers) *Planner {
	model := kind.Machine{Target: config.Target, WeightBytes: weightBytes}
	return &Planner{Config: config, model: model, machine: model, offers: cmp.Or(offers, new(Offers))}
}

// describe returns a kernel's loops and its legal schedules, at most decide.MaxSchedules.
func (p *Planner) describe(family kind.Family, kernel cgen.Tuned) (decide.Loops, []*Option) {
	_, isInteger := kernel.(*cgen.IntegerProduct)
	loops, options := p.list(kernel, family.Tiles(p.Target, isInteger))
	repacks := func(o *Option) bool { return o.Packing() != p.packed }
	if alike := slices.DeleteFunc(slices.Clone(options), repacks); len(alike) > 0 {
		options = alike
	}
	if !loops.PacksAtRunTime {
		options = p.withoutBulky(options)
	}
	loops.Family, loops.ModelWeightBytes = family, p.model.WeightBytes
	loops.OutputBytes = kernel.ElementBytes() * loops.Batches * loops.Rows * loops.Columns
	slices.SortStableFunc(options, func(a, b *Option) int { return cmp.Compare(a.Cycles, b.Cycles) })
	var lean []*Option
	if p.SavesMemory() {
		lean = leanest(kernel, options)
	}
	options = shortlist(lean, options)
	for _, o := range options {
		o.ScratchBytes = cgen.ScratchBytes(kernel, o.Tiling)
		o.WarmUp = max(p.model.ColdCycles(o.PackedBytes)-p.machine.ColdCycles(o.PackedBytes), 0)
	}
	return loops, p.withFetching(&loops, options)
}

// list goes by the kernel's loops, which several families may have in common.
func (p *Planner) list(kernel cgen.Tuned, tiles []kind.Tile) (decide.Loops, []*Option) {
	switch kernel := kernel.(type) {
	case *cgen.Gemm:
		return p.gemm(kernel, tiles)
	case *cgen.BlockProduct:
		return p.blockProduct(kernel, tiles)
	case *cgen.Attention:
		return p.attention(kernel, tiles)
	case *cgen.Convolution:
		return p.convolution(kernel, tiles)
	case *cgen.IntegerProduct:
		return p.integerProduct(kernel, tiles)
	case *cgen.DeviceProduct:
		return p.deviceProduct(kernel)
	case *cgen.DeviceWindow:
		return p.deviceWindow(kernel)
	case *cgen.Depthwise:
		return p.depthwise(kernel, tiles)
	}
	panic(fmt.Sprintf("no schedules for %T", kernel))
}

// So many of the best options are also offered with the opposite choice of fetching ahead.
const fetchingTwins = 4

// withFetching decides whether tiles fetch the lines of their images ahead. Near the size of the
// cache it can go either way.
func (p *Planner) withFetching(loops *decide.Loops, options []*Option) []*Option {
	near := p.Target.L2 * p.Threads
	for _, o := range options {
		o.Tiling.FarResult = loops.OutputBytes > 2*near && !o.Tiling.Compact
		o.Tiling.FarInput = loops.InputBytes > 2*near && loops.WeightBytes <= p.Target.L2/2 && !o.Tiling.Compact
		o.FetchesAhead = o.Tiling.FarResult || o.Tiling.FarInput
	}
	if !loops.Family.CanFetch() || p.ShareKernels || loops.InputBytes+loops.OutputBytes < near/4 {
		return options
	}
	options = options[:min(len(options), decide.MaxSchedules-fetchingTwins)]
	for _, o := range options[:min(len(options), fetchingTwins)] {
		if twin := *o; !o.Tiling.Compact {
			twin.FetchesAhead, twin.Cycles = !o.FetchesAhead, 1.01*o.Cycles
			twin.Tiling.FarResult, twin.Tiling.FarInput = twin.FetchesAhead, false
			twin.Name += map[bool]string{true: "/fetching", false: "/unfetched"}[twin.FetchesAhead]
			options = append(options, &twin)
		}
	}
	return options
}

// leanest takes options from the fastest on, and returns those that need much less scratch than any faster one.
func leanest(kernel cgen.Tuned, options []*Option) (lean []*Option) {
	const most = 12
	for _, o := range options {
		o.ScratchBytes = cgen.ScratchBytes(kernel, o.Tiling)
		if len(lean) == 0 || 10*o.AllScratch() < 9*lean[len(lean)-1].AllScratch() {
			lean = append(lean[:min(len(lean), most-1)], o)
		}
	}
	return lean
}

// shortlist takes options from the fastest on, and keeps the needed ones and others that are worth a choice. The
// estimates may be wrong in any one respect, so an option counts as slower for each better one that resembles it.
func shortlist(needed, options []*Option) []*Option {
	const hopeless = 2.5
	type resemblance struct {
		winograd, stepCodes, rows, vectors, threads int
		compact                                     bool
	}
	type identity struct {
		tiling  cgen.Tiling
		threads int
	}
	type ranked struct {
		*Option
		rank float64
	}
	alike, seen := map[resemblance]int{}, make(map[identity]bool, len(options))
	var kept []ranked
	for _, o := range options {
		if slices.Contains(needed, o) {
			kept, seen[identity{o.Tiling, o.Threads}] = append(kept, ranked{o, 0}), true
		}
		if seen[identity{o.Tiling, o.Threads}] || o.Cycles > hopeless*options[0].Cycles && len(kept) > 3 {
			continue
		}
		tile := resemblance{o.Winograd, o.StepCodes, o.TileRows, o.TileVectors, o.Threads, o.Tiling.Compact}
		algorithm := resemblance{
			winograd: o.Winograd, stepCodes: o.StepCodes, threads: o.Threads, compact: o.Tiling.Compact,
		}
		kept = append(kept, ranked{o, o.Cycles * (1 + 0.05*float64(alike[tile]) + 0.04*float64(alike[algorithm]))})
		seen[identity{o.Tiling, o.Threads}] = true
		alike[tile]++
		alike[algorithm]++
	}
	slices.SortStableFunc(kept, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	options = nil
	for _, o := range kept[:min(len(kept), decide.MaxSchedules)] {
		o.Name = name(o.algorithm, o.Tiling, o.Threads)
		options = append(options, o.Option)
	}
	return options
}

// name spells a schedule for replay files, which keep these names.
func name(algorithm string, s cgen.Tiling, threads int) string {
	parts := []string{algorithm, fmt.Sprintf("%dx%d", s.Rows, s.Vectors)}
	if s.Lanes > 1 { // a microcontroller's kernels have no blocks
		parts = append(parts, fmt.Sprintf("block%dx%d", max(s.BlockRows, 1), s.BlockPanels))
	}
	if s.Compact {
		parts = append(parts, "compact")
	}
	if threads > 1 {
		parts = append(parts, "parallel")
	}
	return strings.Join(parts, "/")
}
