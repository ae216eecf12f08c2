package schedule

import (
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

func (p *Planner) attention(a *cgen.Attention, tiles []kind.Tile) (decide.Loops, []*Option) {
	var options []*Option
	g := &a.Scores
	if a.CanStream(p.Target.Lanes) && !p.ShareKernels {
		options = p.streamedAttention(a)
	}
	for _, s := range p.tilings(tiles, max(g.Columns, a.Width)) {
		sizes := []int{p.Target.L1 / 2, p.Target.L2 / 8, p.Target.L2 / 3}
		for _, block := range p.blockSizes(tensor.CeilDiv(g.Rows, s.Rows), 4*s.Rows*g.Columns, sizes...) {
			s.BlockRows, s.BlockPanels = block*s.Rows, s.Panels(g.Columns)
			rows := min(s.BlockRows, g.Rows)
			blocks := g.Batches() * tensor.CeilDiv(g.Rows, rows)
			outline := product{
				blocks: blocks, tiles: blocks * tensor.CeilDiv(rows, s.Rows), rows: g.Batches() * g.Rows,
				depth: g.Depth, blockBytes: 4 * rows * g.Depth,
			}
			w := p.productWork(&g.Result, s, outline)
			outline.depth, outline.blockBytes = g.Columns, 4*rows*g.Columns
			result := &cgen.Result{Columns: a.Width, Epilogue: graph.Identity(tensor.Float32)}
			second := p.productWork(result, s, outline)
			w.algorithm, w.Cold, w.code = "attention", 0, w.code+second.code+800
			w.packed, w.reused = w.packed+second.packed, second.reused
			w.Memory += second.Memory
			w.Compute += second.Compute + float64(g.Batches()*w.packed)/16 +
				float64(blocks*rows*(kind.SoftmaxRowCycles+kind.SoftmaxVectorCycles*tensor.CeilDiv(g.Columns, s.Lanes)))
			options = append(options, p.options(s, w)...)
		}
	}
	return decide.Loops{
		Batches: g.Batches(), Rows: g.Rows, Columns: g.Columns, Depth: g.Depth + a.Width, Taps: 1, Stride: 1,
		InputBytes: 4 * g.Batches() * g.Rows * g.Depth, WeightBytes: 4 * (g.Depth + a.Width) * g.Columns,
		EpilogueCost: g.Epilogue.Cost(), PacksAtRunTime: true,
	}, options
}

func (p *Planner) streamedAttention(a *cgen.Attention) []*Option {
	const mostRows, spareRegisters = 4, 4
	g, lanes := &a.Scores, p.Target.Lanes
	blocks := tensor.CeilDiv(g.Rows, mostRows)
	s := cgen.Tiling{Streams: true, Lanes: lanes, Rows: tensor.CeilDiv(g.Rows, blocks), BlockPanels: 1}
	passes := tensor.CeilDiv(a.Width/lanes, min((p.Target.Registers-spareRegisters)/s.Rows, 8))
	s.BlockRows, s.Vectors = s.Rows, tensor.CeilDiv(a.Width/lanes, passes)

	tasks, keyVectors := g.Batches()*blocks, tensor.CeilDiv(g.Columns, lanes)
	scoring := float64(s.Rows*keyVectors) * float64(g.Depth/2+2*lanes+g.Epilogue.Cost()+kind.SoftmaxVectorCycles)
	weighing := float64(passes*g.Columns) * p.machine.StepCycles(loopOf(&g.Result, s))
	return p.options(s, work{
		Work:      kind.Work{Tasks: tasks, RowTasks: tasks, Compute: float64(tasks) * (scoring + weighing)},
		algorithm: "streamed", useful: float64(g.Rows) / float64(blocks*s.Rows),
		reused: 4 * s.Rows * g.Columns, code: loopOf(&g.Result, s).CodeBytes() + 60*lanes,
	})
}
