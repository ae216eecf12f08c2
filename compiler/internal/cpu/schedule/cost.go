package schedule

import (
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// The machine that the estimates assume, in cycles and bytes for each cycle. Fitted on Zen 3.
const (
	fmaLatency     = 4
	l2Bandwidth    = 28
	l3Bandwidth    = 11
	dramBandwidth  = 6
	l3Bytes        = 8 << 20 // that a model can count on
	forkJoinCycles = 2500
	taskCycles     = 15
	// The share of the shorter of computing and waiting for memory that the longer does not hide.
	exposed = 0.25
)

// work is what a kernel does under one schedule, over all its threads.
type work struct {
	algorithm string
	compute   float64 // cycles
	memory    float64 // cycles
	repeated  float64 // cycles that every thread spends for itself
	cold      float64 // cycles for the first touch of the weights
	tasks     int
	rowTasks  int
	useful    float64
	reused    int // bytes
	packed    int // bytes
	code      int // bytes
}

// stepCycles is the time for one row of a panel.
func (p *Planner) stepCycles(s cgen.Tiling) float64 {
	if s.StepCodes > 0 {
		return p.integerStepCycles(s)
	}
	return floatStepCycles(s)
}

// floatStepCycles allows two FMAs or two loads in a cycle, and no sum faster than an FMA's latency.
func floatStepCycles(s cgen.Tiling) float64 {
	cycles := max(float64(s.Rows*s.Vectors)/2, float64(s.Rows+s.Vectors+1)/2, fmaLatency)
	cycles += 0.06 * float64(s.Rows+s.Vectors) // loads take issue slots, which a second hardware thread may want
	if s.Vectors > s.Rows && s.Rows > 1 {
		cycles *= 1.03 // it takes more weights than the second-level cache gives without a stall
	}
	if s.Rows*s.Vectors <= 2*fmaLatency {
		cycles *= 1.06 // no slack for a late load
	}
	if s.Compact {
		cycles *= 1.03
	}
	return cycles
}

// finishCycles is the time to start a tile, apply the epilogue and store it.
func finishCycles(r *cgen.Result, s cgen.Tiling) float64 {
	perVector := 1 + float64(r.Epilogue.Cost())/2
	if r.RollsEpilogue(s) {
		perVector += 1.5
	}
	return 12 + perVector*float64(s.Rows*s.Vectors)
}

// codeBytes estimates the machine code of a register-tiled kernel.
func codeBytes(r *cgen.Result, s cgen.Tiling) int {
	step := 5*s.Rows*s.Vectors + 8*(s.Rows+s.Vectors)
	finish := (16 + 7*r.Epilogue.Cost()) * s.Vectors
	if !s.Compact {
		step *= 4
	}
	if !r.RollsEpilogue(s) {
		finish *= s.Rows
	}
	return 500 + step + finish
}

// coldCycles is the time to read weights for the first time in a run.
func (p *Planner) coldCycles(bytes int) float64 {
	switch total := max(p.WeightBytes, bytes); {
	case total > l3Bytes:
		return float64(bytes) / dramBandwidth
	case total > p.Target.L2/2:
		return float64(bytes) / l3Bandwidth
	}
	return float64(bytes) / l2Bandwidth
}

// rereadCycles is the time to read bytes again, when reused bytes have been touched since.
func (p *Planner) rereadCycles(bytes, reused int) float64 {
	ramp := func(size, cache int) float64 { return min(max(float64(size)/float64(cache)-0.6, 0)/0.6, 1) }
	perByte := ramp(reused, p.Target.L1) / l2Bandwidth / 2
	perByte += ramp(reused, p.Target.L2) / l3Bandwidth
	perByte += ramp(reused, l3Bytes) / dramBandwidth
	return float64(bytes) * perByte
}

// options turns work into an option on one thread, and one on all where there are tasks to share.
func (p *Planner) options(s cgen.Tiling, w work) []*Option {
	if p.Target.HalvesVectors {
		w.compute, w.repeated = 2*w.compute, 2*w.repeated
	}
	var options []*Option
	for threads := range 2 {
		if threads = max(threads*min(p.Threads, w.tasks), 1); len(options) > 0 && threads == 1 {
			break
		}
		compute, memory := w.compute+taskCycles*float64(w.tasks), w.memory+w.cold
		if threads > w.rowTasks {
			compute += w.repeated * float64(threads-w.rowTasks)
		} else {
			memory += w.cold * float64(threads-1) / 2 // each thread reads all the weights, and finds half in the shared cache
		}
		cycles := max(compute, memory) + exposed*min(compute, memory)
		if threads > 1 {
			// The last task to end is half a task late, even if the counts are even.
			cycles *= (float64(cgen.CeilDiv(w.tasks, threads)) + 0.05) / float64(w.tasks)
			cycles += forkJoinCycles
		}
		options = append(options, &Option{Tiling: s, algorithm: w.algorithm, Schedule: decide.Schedule{
			Winograd: s.Winograd, TileRows: s.Rows, TileVectors: s.Vectors, StepCodes: s.StepCodes,
			BlockRows: s.BlockRows, BlockColumns: s.BlockPanels * s.Panel(), SplitsColumns: threads > w.rowTasks,
			Threads: threads, Tasks: w.tasks, Useful: w.useful, WorkingSet: w.reused, PackedBytes: w.packed,
			ComputeCycles: compute, MemoryCycles: memory, Cycles: cycles, CodeBytes: w.code, IsCompact: s.Compact,
		}})
	}
	return options
}

// Untuned returns the options of a kernel whose only freedom is the number of threads.
func (p *Planner) Untuned(cycles float64, tasks int) []*Option {
	options := p.options(cgen.Tiling{}, work{compute: cycles + 1, tasks: tasks, rowTasks: tasks, useful: 1})
	for i, o := range options {
		o.Name = [...]string{"serial", "parallel"}[i]
	}
	return options
}
