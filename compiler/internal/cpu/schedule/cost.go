package schedule

import (
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// work is what a kernel does under one schedule, with what the advisor is told of it besides its time.
type work struct {
	kind.Work
	algorithm string
	patchRows int
	useful    float64
	reused    int // bytes
	packed    int // bytes
	code      int // bytes
}

// loopOf describes the loop around a tile to the cost model.
func loopOf(r *cgen.Result, s cgen.Tiling) kind.Loop {
	return kind.Loop{
		Tile: kind.Tile{Rows: s.Rows, Vectors: s.Vectors}, StepCodes: s.StepCodes, IsCompact: s.Compact,
		EpilogueCost: r.Epilogue.Cost(), RollsEpilogue: r.RollsEpilogue(s),
	}
}

// options turns work into an option on one thread, and one on all where there are tasks to share.
func (p *Planner) options(s cgen.Tiling, w work) []*Option {
	var options []*Option
	for threads := range 2 {
		if threads = max(threads*min(p.Threads, w.Tasks), 1); len(options) > 0 && threads == 1 {
			break
		}
		cycles, compute, memory := p.machine.Latency(w.Work, threads)
		options = append(
			options,
			&Option{Tiling: s, algorithm: w.algorithm, PatchRows: max(w.patchRows, 1), Schedule: decide.Schedule{
				Winograd: s.Winograd, TileRows: s.Rows, TileVectors: s.Vectors, StepCodes: s.StepCodes,
				BlockRows: s.BlockRows, BlockColumns: s.BlockPanels * s.Panel(), SplitsColumns: threads > w.RowTasks,
				Threads: threads, Tasks: w.Tasks, Useful: w.useful, WorkingSet: w.reused, PackedBytes: w.packed,
				ComputeCycles: compute, MemoryCycles: memory, Cycles: cycles, CodeBytes: w.code, IsCompact: s.Compact,
			}},
		)
	}
	return options
}

// Untuned returns the options of a kernel whose only freedom is the number of threads.
func (p *Planner) Untuned(cycles float64, tasks int) []*Option {
	w := work{Work: kind.Work{Compute: cycles + 1, Tasks: tasks, RowTasks: tasks}, useful: 1}
	options := p.options(cgen.Tiling{}, w)
	for i, o := range options {
		o.Name = [...]string{"serial", "parallel"}[i]
	}
	return options
}
