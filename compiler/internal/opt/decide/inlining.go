package decide

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/opt/kind"
	"github.com/nnc/nnc/features"
)

// CallSite describes a call. Inlining a kernel call bakes the site's extents into a copy of the kernel.
// Inlining any other call opens a function or composite to fusion with its neighbours.
type CallSite struct {
	Family   kind.Family
	IsKernel bool
	Elements int // of the result
	Inner    int // the extent of the innermost loop, or of the axes that a composite reduces

	// Kernel calls.
	Cycles       float64 // estimated, for this call
	Share        float64 // of the model's estimated time, for all calls that would use the same baked copy
	SharedShare  float64 // the same, for all calls that could use the shared kernel
	Parameters   int     // extents and strides that baking turns into constants
	SameCalls    int     // calls that would use the same baked copy
	Variants     int     // different baked copies that the shared kernel could replace
	BakedExists  bool    // an earlier decision has paid for this baked copy
	BakedRefused bool    // an earlier call that would use it kept the shared kernel
	SharedExists bool    // an earlier decision has paid for the shared kernel
	SourceBytes  int
	CodeBytes    int // as its schedule estimates it, or 0

	// Other calls.
	BodyNodes     int
	OuterAxes     bool // a composite's axes do not include the last
	FusableInputs int  // inputs that come from elementwise nodes
	FusableUses   int  // elementwise nodes that read the result
}

var callFeatures = slices.Concat(
	familyFeatures("callee", func(s *CallSite) kind.Family { return s.Family },
		kind.Elementwise, kind.Reduction, kind.Normalization,
		kind.MatrixProduct, kind.Convolution, kind.Depthwise, kind.Pooling, kind.Attention, kind.Function),
	features.Table[*CallSite]{
		features.Bool("is_kernel_call", "inlining bakes extents in, as opposed to opening a function",
			func(s *CallSite) bool { return s.IsKernel }),
		features.Int("result_elements", "elements of the result", func(s *CallSite) int { return s.Elements }),
		features.Int("inner_extent", "extent of the innermost loop or reduced axes",
			func(s *CallSite) int { return s.Inner }),
		features.Float("estimated_cycles", "estimated cycles of this call",
			func(s *CallSite) float64 { return s.Cycles }),
		features.Float("time_share", "estimated share of the model's time in calls with this baked copy",
			func(s *CallSite) float64 { return s.Share }),
		features.Float("shared_time_share", "estimated share of the model's time in calls that fit the shared kernel",
			func(s *CallSite) float64 { return s.SharedShare }),
		features.Int("parameters", "run-time parameters that baking turns into constants",
			func(s *CallSite) int { return s.Parameters }),
		features.Int("same_calls", "calls that would use the same baked copy",
			func(s *CallSite) int { return s.SameCalls }),
		features.Int("variants", "baked copies that the shared kernel could replace",
			func(s *CallSite) int { return s.Variants }),
		features.Bool("baked_exists", "this baked copy is in the program already",
			func(s *CallSite) bool { return s.BakedExists }),
		features.Bool("baked_refused", "an earlier call did without this baked copy",
			func(s *CallSite) bool { return s.BakedRefused }),
		features.Bool("shared_exists", "the shared kernel is in the program already",
			func(s *CallSite) bool { return s.SharedExists }),
		features.Int("source_bytes", "length of the kernel's own C, which grows with its fused expression",
			func(s *CallSite) int { return s.SourceBytes }),
		features.Int("estimated_code_bytes", "estimated size of a scheduled kernel's machine code, or 0",
			func(s *CallSite) int { return s.CodeBytes }),
		features.Int("body_nodes", "nodes in the function or composite", func(s *CallSite) int { return s.BodyNodes }),
		features.Bool("outer_axes", "the composite's axes do not include the last",
			func(s *CallSite) bool { return s.OuterAxes }),
		features.Int("fusable_inputs", "inputs that come from elementwise nodes",
			func(s *CallSite) int { return s.FusableInputs }),
		features.Int("fusable_uses", "elementwise nodes that read the result",
			func(s *CallSite) int { return s.FusableUses }),
	})

var inliningSchema = &features.Schema{
	Kind: "inlining", Version: 1, Choices: []string{"keep", "inline"}, Shared: withMachine(callFeatures.Features()),
}

// Inline decides about a call. Index 1 inlines it.
func (d *Decider) Inline(name string, site *CallSite) (Decision, error) {
	q := begin(d, inliningSchema, name, callFeatures, site)
	if site.IsKernel && d.aim.Cost.IsPlanned() {
		// Baking changes nothing that such a cost counts, so a policy would have learnt nothing about it.
		choice := oneIf(d.shouldInline(site))
		option := q.Choices()[choice]
		d.decisions = append(d.decisions, Decision{q.Schema.Kind, q.Site, option, option, choice})
		return d.decisions[len(d.decisions)-1], nil
	}
	return d.ask(oneIf(d.shouldInline(site)))
}

// Below this share of the time, no gain from baking can be measured, and a copy only costs compile time.
const negligibleShare = 1e-4

func (d *Decider) shouldInline(s *CallSite) bool {
	switch {
	case !s.IsKernel:
		return s.Family == kind.Function
	case d.ShareKernels:
		return false
	case s.BakedExists:
		return true
	}
	return d.aim.bakes(s)
}

func bakesForSpeed(s *CallSite) bool { return s.Variants == 1 || s.Share >= negligibleShare }

// A tuned kernel's loops are the same either way. A plain one with constants is a fraction of the size.
func bakesOnDevice(s *CallSite) bool {
	const plainCopies = 4
	if s.Family.IsTuned() || s.Parameters <= 1 {
		return s.Variants == 1
	}
	return s.Variants <= plainCopies && !s.BakedRefused
}

func bakesForSize(s *CallSite) bool {
	// A copy is saved only if all its calls do without it. So the heuristic follows a departure from its advice,
	// and a trial at one site measures what the whole group would gain.
	isSmaller := s.Variants <= s.Family.CopiesPerSharedKernel() && !s.SharedExists
	return !s.BakedRefused && (isSmaller || s.Share*s.Family.SharingSlowdown(s.Inner) > sizeBudgetPerKernel)
}

// The share of latency that the size heuristic gives up to save one kernel. A model has up to thirty such trades, and
// half of the allowance must be left for the errors in their estimates.
const sizeBudgetPerKernel = 0.0005
