package schedule

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

func (p *Planner) blockProduct(b *cgen.BlockProduct, shapes []kind.Tile) (decide.Loops, []*Option) {
	// One row needs several chains of sums, and few enough strips to keep their addresses in registers.
	shapes = append(slices.DeleteFunc(slices.Clone(shapes), func(t kind.Tile) bool {
		return t.Rows == 1 || b.Rows <= 2 && b.HasFixedRows() && !p.ShareKernels
	}), kind.Tile{Rows: 1, Vectors: min(4, tensor.CeilDiv(b.Columns, p.Target.Lanes))})
	var options []*Option
	for _, s := range p.tilings(shapes, b.Columns) {
		tiles, panels := tensor.CeilDiv(b.Rows, s.Rows), s.Panels(b.Columns)
		for _, block := range p.blockSizes(tiles, 4*s.Rows*b.Depth, p.Target.L2/2, 2*p.Target.L2) {
			s.BlockRows = block * s.Rows
			for _, s.BlockPanels = range p.splits(b.Batches()*tensor.CeilDiv(tiles, block), panels) {
				options = append(options, p.options(s, p.blockWork(b, s))...)
			}
		}
	}
	return decide.Loops{
		Batches: b.Batches(), Rows: b.Rows, Columns: b.Columns, Depth: b.Depth, Taps: 1, Stride: 1,
		InputBytes: 4 * b.Batches() * b.Rows * b.Depth, WeightBytes: b.Depth * b.Columns * b.Blocks.Bits / 8,
		EpilogueCost: b.Epilogue.Cost(),
	}, options
}

func (p *Planner) blockWork(b *cgen.BlockProduct, s cgen.Tiling) work {
	const toWiden, toMultiply = 2.5, 1.7 // cycles for a vector of codes
	blocks := b.Batches() * tensor.CeilDiv(b.Rows, s.BlockRows)
	w := p.productWork(&b.Result, s, product{
		blocks: blocks, tiles: b.Batches() * tensor.CeilDiv(b.Rows, s.Rows), rows: b.Batches() * b.Rows,
		depth: b.Depth, blockBytes: 4 * min(s.BlockRows, b.Rows) * b.Depth, weightSize: 4,
	})
	vectors := float64(s.Panels(b.Columns) * s.Vectors * b.Depth)
	w.algorithm, w.packed = "blocks", b.PackedBytes(s)
	if w.Cold = p.machine.ColdCycles(w.packed); b.WidensPanels(s) {
		w.Compute += toWiden * vectors * float64(blocks)
	} else {
		w.Compute, w.Memory = toMultiply*vectors*float64(b.Batches()*b.Rows)*max(4/float64(s.Vectors), 1), 0
	}
	return w
}
