package decide

import (
	"math"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
	"github.com/nnc/nnc/features"
)

// MaxSchedules is the width to which policies and logs pad the options.
const MaxSchedules = 32

// Loops describes a kernel's work as a product of Rows x Depth by Depth x Columns, Batches times over.
type Loops struct {
	Family                        kind.Family
	Batches, Rows, Columns, Depth int
	Height, Width                 int // of a window operator's output
	Taps, Stride                  int // of its window
	InputBytes, OutputBytes       int
	WeightBytes                   int
	ModelWeightBytes              int // tells how far out in memory weights lie when a run reaches them
	AlikeLayers, AlikeLeft        int // that have this family and epilogue, and so could share a kernel
	ModelLayers                   int
	EpilogueCost                  int
	PacksAtRunTime                bool
	IsInteger                     bool
	Share                         float64 // roughly, of the model's time
	Goal                          int     // the working memory that the plan is to stay within, or 0
	Room                          int     // the part of that which is left for scratch
}

// Schedule describes one way to run a kernel.
type Schedule struct {
	Name                  string
	Winograd              int // points along an axis, or 0
	TileRows, TileVectors int
	StepCodes             int // that a lane of an integer tile multiplies at once
	BlockRows             int
	BlockColumns          int
	SplitsColumns         bool // threads divide the weights rather than the activations
	Threads, Tasks        int
	Useful                float64 // share of the computed tiles that is not padding
	WorkingSet            int     // bytes that a block reuses
	PackedBytes           int
	ComputeCycles         float64
	MemoryCycles          float64
	Cycles                float64 // estimated latency
	KernelUsers           int     // earlier calls that can share their kernel with this option
	CodeBytes             int     // estimated
	IsCompact             bool
	FetchesAhead          bool
	ScratchBytes          int // for each thread

	slowdown  float64
	cacheFill float64
	regret    float64
	isDefault bool
	delay     float64 // a share of the model's latency
	excess    float64 // a share of the goal
}

var loopFeatures = slices.Concat(
	familyFeatures("kernel", func(l *Loops) kind.Family { return l.Family },
		kind.MatrixProduct, kind.Convolution, kind.Depthwise, kind.Pooling, kind.Attention),
	features.Table[*Loops]{
		features.Int("batches", "independent products, images or groups", func(l *Loops) int { return l.Batches }),
		features.Int("rows", "rows or pixels of each result", func(l *Loops) int { return l.Rows }),
		features.Int("columns", "columns or channels of each result", func(l *Loops) int { return l.Columns }),
		features.Int("depth", "terms in each sum", func(l *Loops) int { return l.Depth }),
		features.Int("output_height", "rows of the output image", func(l *Loops) int { return l.Height }),
		features.Int("output_width", "columns of the output image", func(l *Loops) int { return l.Width }),
		features.Int("taps", "positions in the window", func(l *Loops) int { return l.Taps }),
		features.Int("stride", "step of the window along a row", func(l *Loops) int { return l.Stride }),
		features.Int("input_bytes", "size of the input", func(l *Loops) int { return l.InputBytes }),
		features.Int("output_bytes", "size of the output", func(l *Loops) int { return l.OutputBytes }),
		features.Int("weight_bytes", "size of the weights or second operand",
			func(l *Loops) int { return l.WeightBytes }),
		features.Int("model_weight_bytes", "size of all the model's weights",
			func(l *Loops) int { return l.ModelWeightBytes }),
		features.Int("model_layers", layersMeaning, func(l *Loops) int { return l.ModelLayers }),
		features.Int("alike_layers", "layers of this family and epilogue, which could share a kernel",
			func(l *Loops) int { return l.AlikeLayers }),
		features.Int("alike_left", "those of them that come later", func(l *Loops) int { return l.AlikeLeft }),
		features.Int("epilogue_cost", "vector instructions in the fused epilogue",
			func(l *Loops) int { return l.EpilogueCost }),
		features.Bool("packs_at_run_time", "the second operand is not a constant",
			func(l *Loops) bool { return l.PacksAtRunTime }),
		features.Bool("is_integer", "the kernel reads 8-bit codes", func(l *Loops) bool { return l.IsInteger }),
		features.Float("time_share", "rough share of the model's time", func(l *Loops) float64 { return l.Share }),
	})

var scheduleFeatures = features.Table[*Schedule]{
	features.Int("winograd_points", "points of Winograd's algorithm along an axis, or 0",
		func(s *Schedule) int { return s.Winograd }),
	features.Int("tile_rows", "rows or pixels in the register tile", func(s *Schedule) int { return s.TileRows }),
	features.Int("tile_vectors", "vectors across the register tile", func(s *Schedule) int { return s.TileVectors }),
	features.Int("step_codes", "codes that each lane of an integer tile multiplies at once, or 0",
		func(s *Schedule) int { return s.StepCodes }),
	features.Int("block_rows", "rows or Winograd patches in a cache block",
		func(s *Schedule) int { return s.BlockRows }),
	features.Int("block_columns", "columns in a cache block", func(s *Schedule) int { return s.BlockColumns }),
	features.Bool("splits_columns", "threads divide the weights, not the activations",
		func(s *Schedule) bool { return s.SplitsColumns }),
	features.Int("threads_used", "threads that the kernel runs on", func(s *Schedule) int { return s.Threads }),
	features.Int("tasks", "pieces that threads can take", func(s *Schedule) int { return s.Tasks }),
	features.Float("useful_share", "share of the computed tiles that is not padding",
		func(s *Schedule) float64 { return s.Useful }),
	features.Int("working_set", "bytes that a block reuses", func(s *Schedule) int { return s.WorkingSet }),
	features.Float("cache_fill", "the working set over the second-level cache",
		func(s *Schedule) float64 { return s.cacheFill }),
	features.Int("packed_bytes", "size of the packed weights", func(s *Schedule) int { return s.PackedBytes }),
	features.Float("memory_share", "estimated memory cycles over memory and compute cycles",
		func(s *Schedule) float64 { return s.MemoryCycles / max(s.MemoryCycles+s.ComputeCycles, 1) }),
	features.Float("estimated_slowdown", "log of the estimated latency over that of the fastest option",
		func(s *Schedule) float64 { return s.slowdown }),
	features.Float("estimated_regret",
		"what the heuristic expects this option to cost beyond its own choice, in shares of the model's latency",
		func(s *Schedule) float64 { return s.regret }),
	features.Int("kernel_users", "earlier calls that can share their kernel with this option",
		func(s *Schedule) int { return s.KernelUsers }),
	features.Int("estimated_code_bytes", "estimated size of the kernel's machine code",
		func(s *Schedule) int { return s.CodeBytes }),
	features.Bool("is_compact", "the kernel unrolls as little as it can",
		func(s *Schedule) bool { return s.IsCompact }),
	features.Bool("fetches_ahead", "tiles ask for the lines of their images before they need them",
		func(s *Schedule) bool { return s.FetchesAhead }),
	features.Bool("is_default", "the heuristic picks this option", func(s *Schedule) bool { return s.isDefault }),
	features.Int("scratch_bytes", "working memory that each thread needs for itself",
		func(s *Schedule) int { return s.ScratchBytes }),
	features.Float("excess_scratch", "all threads' scratch beyond what the plan's goal has room for, over that goal",
		func(s *Schedule) float64 { return s.excess }),
	features.Float("added_latency", "estimated latency beyond the fastest option's, as a share of the model's",
		func(s *Schedule) float64 { return s.delay }),
}

// AllScratch returns the bytes that the scratch of all the threads takes.
func (s *Schedule) AllScratch() int { return s.Threads * instr.Align(s.ScratchBytes) }

var scheduleSchema = &features.Schema{
	Kind: "schedule", Version: 1, Width: MaxSchedules,
	Shared: withMachine(loopFeatures.Features()), PerOption: scheduleFeatures.Features(),
}

// Schedule picks one of at most MaxSchedules options.
func (d *Decider) Schedule(name string, loops *Loops, options []*Schedule) (Decision, error) {
	fastest := math.Inf(1)
	for _, option := range options {
		fastest = min(fastest, option.Cycles)
	}
	for _, option := range options {
		option.slowdown = math.Log(option.Cycles / fastest)
		option.delay, option.excess = max(loops.Share, leastShare)*math.Expm1(option.slowdown), 0
		if loops.Goal > 0 {
			option.excess = float64(max(option.AllScratch()-loops.Room, 0)) / float64(loops.Goal)
		}
	}
	best := 0
	for i, option := range options {
		if d.scheduleCost(option) < d.scheduleCost(options[best]) {
			best = i
		}
	}
	q := begin(d, scheduleSchema, name, loopFeatures, loops)
	for i, option := range options {
		option.isDefault, option.regret = i == best, d.scheduleCost(option)-d.scheduleCost(options[best])
		option.cacheFill = float64(option.WorkingSet) / float64(d.Target.L2)
		advisor.AddOption(q, option.Name, scheduleFeatures, option)
	}
	return d.ask(best)
}

// Even a site whose share rounds to nothing prefers the faster option.
const leastShare = 1e-9

// scheduleCost is in shares of the model's latency. New code and scratch are priced in the same unit.
func (d *Decider) scheduleCost(option *Schedule) float64 {
	const prohibitive = 1e6
	cost := option.delay + prohibitive*option.excess
	if option.KernelUsers == 0 {
		cost += d.aim.kernelPrice * float64(option.CodeBytes) / kind.TypicalKernelBytes
	}
	return cost
}
