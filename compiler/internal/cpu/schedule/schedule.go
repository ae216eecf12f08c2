// Package schedule lists the ways to run a tuned kernel, and estimates what each costs.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Option is a schedule, both as the advisor and as the kernel see it.
type Option struct {
	decide.Schedule
	Tiling    cgen.Tiling
	algorithm string
}

// Planner lists schedules for the kernels of one model.
type Planner struct {
	decide.Config
	WeightBytes int // of the whole model

	// Packed is how the next kernel's weights are packed already, if they are. A shared kernel keeps to that.
	Packed decide.Packing
}

// Options describes a kernel's loops and returns its legal schedules, at most decide.MaxSchedules.
func (p *Planner) Options(kernel cgen.Tuned) (decide.Loops, []*Option) {
	var loops decide.Loops
	var options []*Option
	switch kernel := kernel.(type) {
	case *cgen.Gemm:
		loops, options = p.gemm(kernel)
	case *cgen.Attention:
		loops, options = p.attention(kernel)
	case *cgen.Convolution:
		loops, options = p.convolution(kernel)
	case *cgen.IntegerProduct:
		loops, options = p.integerProduct(kernel)
	case *cgen.Depthwise:
		loops, options = p.depthwise(kernel)
	}
	loops.OutputBytes, loops.ModelWeightBytes = kernel.ElementBytes()*loops.Batches*loops.Rows*loops.Columns, p.WeightBytes
	return loops, p.withFetching(&loops, shortlist(options))
}

// So many of the best options are also offered with the opposite choice of fetching ahead.
const fetchingTwins = 4

// withFetching decides whether tiles fetch the lines of their images ahead. Near the size of the cache it can go either way.
func (p *Planner) withFetching(loops *decide.Loops, options []*Option) []*Option {
	near := p.Target.L2 * p.Threads
	for _, o := range options {
		o.Tiling.FarResult = loops.OutputBytes > 2*near && !o.Tiling.Compact
		o.Tiling.FarInput = loops.InputBytes > 2*near && loops.WeightBytes <= p.Target.L2/2 && !o.Tiling.Compact
		o.FetchesAhead = o.Tiling.FarResult || o.Tiling.FarInput
	}
	canFetch := loops.Family == decide.MatrixProduct || loops.Family == decide.Convolution
	if !canFetch || p.ShareKernels || loops.InputBytes+loops.OutputBytes < near/4 {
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

// shortlist keeps the options that are worth a choice. The estimates may be wrong in any one respect, so an option
// counts as slower for each better one that resembles it.
func shortlist(options []*Option) []*Option {
	const hopeless = 2.5
	slices.SortStableFunc(options, func(a, b *Option) int { return cmp.Compare(a.Cycles, b.Cycles) })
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
		if seen[identity{o.Tiling, o.Threads}] || o.Cycles > hopeless*options[0].Cycles && len(kept) > 3 {
			continue
		}
		tile := resemblance{o.Winograd, o.StepCodes, o.TileRows, o.TileVectors, o.Threads, o.Tiling.Compact}
		algorithm := resemblance{winograd: o.Winograd, stepCodes: o.StepCodes, threads: o.Threads, compact: o.Tiling.Compact}
		kept = append(kept, ranked{o, o.Cycles * (1 + 0.05*float64(alike[tile]) + 0.04*float64(alike[algorithm]))})
		seen[identity{o.Tiling, o.Threads}] = true
		alike[tile]++
		alike[algorithm]++
	}
	slices.SortStableFunc(kept, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	options = options[:0]
	for _, o := range kept[:min(len(kept), decide.MaxSchedules)] {
		o.Name = name(o.algorithm, o.Tiling, o.Threads)
		options = append(options, o.Option)
	}
	return options
}

// name spells a schedule for replay files, which keep these names.
func name(algorithm string, s cgen.Tiling, threads int) string {
	parts := []string{algorithm, fmt.Sprintf("%dx%d", s.Rows, s.Vectors), fmt.Sprintf("block%dx%d", max(s.BlockRows, 1), s.BlockPanels)}
	if s.Compact {
		parts = append(parts, "compact")
	}
	if threads > 1 {
		parts = append(parts, "parallel")
	}
	return strings.Join(parts, "/")
}
