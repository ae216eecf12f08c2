package schedule

import (
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

func (p *Planner) gemm(g *cgen.Gemm, shapes []kind.Tile) (decide.Loops, []*Option) {
	var options []*Option
	for _, s := range p.tilings(p.tilesForFewRows(shapes, g.Rows), g.Columns) {
		if s.Rows > g.Rows && !p.ShareKernels && s.Vectors > 1 && g.Columns > 3*s.Lanes {
			continue
		}
		s = p.unpadded(s, g.Weights, g.Columns)
		tiles, panels := tensor.CeilDiv(g.Rows, s.Rows), s.Panels(g.Columns)
		sizes := []int{p.Target.L1 / 8, p.Target.L1 / 2, p.Target.L2 / 8, p.Target.L2 / 2, 2 * p.Target.L2}
		for _, block := range p.blockSizes(tiles, 4*s.Rows*g.Depth, sizes...) {
			s.BlockRows = block * s.Rows
			for _, s.BlockPanels = range p.splits(g.Batches()*tensor.CeilDiv(tiles, block), panels) {
				if g.Weights == nil && block == tiles {
					s.BlockPanels = 1 // each panel is used once, so only one need be in scratch
				}
				options = append(options, p.options(s, p.gemmWork(g, s))...)
			}
		}
	}
	return decide.Loops{
		Batches: g.Batches(), Rows: g.Rows, Columns: g.Columns, Depth: g.Depth, Taps: 1, Stride: 1,
		InputBytes: 4 * g.Batches() * g.Rows * g.Depth, WeightBytes: 4 * g.Depth * g.Columns,
		EpilogueCost: g.Epilogue.Cost(), PacksAtRunTime: g.Weights == nil,
	}, options
}

func (p *Planner) gemmWork(g *cgen.Gemm, s cgen.Tiling) work {
	blocks := g.Batches() * tensor.CeilDiv(g.Rows, s.BlockRows)
	w := p.productWork(&g.Result, s, product{
		blocks: blocks, tiles: g.Batches() * tensor.CeilDiv(g.Rows, s.Rows), rows: g.Batches() * g.Rows,
		depth: g.Depth, blockBytes: 4 * min(s.BlockRows, g.Rows) * g.Depth, weightSize: weightSize(g.Weights),
	})
	w.algorithm = "gemm"
	if g.Weights == nil {
		perElement := 0.2
		if g.TransposesB() {
			perElement = 0.35
		}
		packs := g.Batches()
		if s.BlockPanels < s.Panels(g.Columns) {
			packs = blocks
		}
		w.Repeated, w.Cold = 0, 0
		w.Compute += perElement * float64(packs*w.packed/4)
	}
	return w
}

// product is the outline that matrix products and direct convolutions have in common.
type product struct {
	blocks, tiles, rows int // in all batches
	depth               int
	blockBytes          int // of activations
	weightSize          int
}

func (p *Planner) productWork(r *cgen.Result, s cgen.Tiling, of product) work {
	panels, panelBytes := s.Panels(r.Columns), of.weightSize*of.depth*s.PanelRow(r.Columns)
	blockRows := tensor.CeilDiv(of.rows, of.blocks)
	loop := loopOf(r, s)
	w := work{
		Work:   kind.Work{RowTasks: of.blocks, Tasks: of.blocks * tensor.CeilDiv(panels, s.BlockPanels)},
		useful: float64(of.rows*r.Columns) / float64(of.tiles*s.Rows*panels*s.Panel()),
		reused: of.blockBytes + 2*panelBytes, packed: panels * panelBytes, code: loop.CodeBytes(),
	}
	tileCycles := float64(of.depth)*p.machine.StepCycles(loop) + loop.FinishCycles()
	w.Compute = float64(of.tiles*panels)*tileCycles + 10*float64(of.blocks*panels)
	w.Cold = p.machine.ColdCycles(w.packed)
	outputBytes := r.ElementBytes() * blockRows * r.Columns
	w.Memory = p.machine.RereadCycles((of.tiles-of.blocks)*w.packed, panelBytes+4*s.Rows*of.depth) +
		p.machine.RereadCycles((of.blocks-1)*w.packed, w.packed+of.blockBytes+outputBytes) +
		p.machine.RereadCycles((panels-1)*of.blocks*of.blockBytes, w.reused)
	// A panel writes a strip down its block, which the hardware does not fetch ahead as it does whole rows.
	if panels > 1 {
		written := of.blocks * outputBytes
		w.Compute += p.machine.RereadCycles(written, outputBytes) * min(float64(written)/float64(p.Target.L2), 1)
	}
	return w
}
