package schedule

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

func (p *Planner) depthwise(d *cgen.Depthwise, tiles []kind.Tile) (decide.Loops, []*Option) {
	var options []*Option
	vectors := tensor.CeilDiv(d.Columns, p.Target.Lanes)
	for _, s := range p.withCompact(p.strips(d, tiles)) {
		// Blocks of channels keep a window's rows in the first-level cache, and give a short image more tasks.
		for _, s.BlockPanels = range slices.Compact([]int{vectors, min(vectors, 16), min(vectors, 4)}) {
			options = append(options, p.options(s, p.depthwiseWork(d, s))...)
		}
	}
	return imageLoops(&d.Image, d.Columns), options
}

func (p *Planner) strips(d *cgen.Depthwise, tiles []kind.Tile) []cgen.Tiling {
	s := cgen.Tiling{Lanes: p.Target.Lanes, Rows: 7, Vectors: 1}
	s.KeepsTaps = p.shipsLittle() && (d.Codes != nil || cgen.IsHalf(d.Weights))
	if p.ShareKernels {
		return []cgen.Tiling{s}
	}
	room := p.Target.Registers - 2
	if d.SharesLoads(s) && d.Weights != nil {
		room -= d.X.Size
	}
	var tilings []cgen.Tiling
	for _, tile := range tiles {
		if s.Rows = min(tile.Rows, d.X.Output); s.Rows <= room {
			tilings = append(tilings, s)
		}
	}
	return slices.Compact(tilings)
}

func (p *Planner) depthwiseWork(d *cgen.Depthwise, s cgen.Tiling) work {
	vectors, strips, rows := s.Panels(d.Columns), tensor.CeilDiv(d.X.Output, s.Rows), d.Batches()*d.Y.Output
	products, loads := s.Rows*d.X.Size, s.Rows*d.X.Size
	if d.SharesLoads(s) {
		loads = d.X.Span(s.Rows)
	}
	line := max(float64(products)/2, float64(loads+d.X.Size)/2, float64(kind.FMALatency*d.X.Size)) + 2
	if d.Codes != nil {
		line += kind.WidenCodesCycles * float64(loads)
	}
	copies := 3
	if s.Compact || d.IsRagged(s.Rows) {
		line, copies = line*(1+0.8/float64(strips)), 2
	}
	w := work{
		algorithm: "strips",
		useful:    float64(d.X.Output) / float64(strips*s.Rows),
		reused:    d.InputElementBytes() * (d.Y.Size + 1) * d.X.Input * s.BlockPanels * s.Lanes,
		packed:    4 * d.Taps() * d.Columns,
		code:      400 + copies*(6*products+9*loads+20*s.Rows),
	}
	w.RowTasks = rows * tensor.CeilDiv(vectors, s.BlockPanels)
	w.Tasks = w.RowTasks
	w.Compute = float64(rows*strips*vectors) * (float64(d.Y.Size)*line + loopOf(&d.Result, s).FinishCycles())
	inputBytes := d.InputElementBytes() * d.Batches() * d.Y.Input * d.X.Input * d.Columns
	w.Memory = p.machine.RereadCycles(d.InputElementBytes()*rows*d.Y.Size*d.X.Input*d.Columns, w.reused)
	if s.BlockPanels < vectors {
		// A block reads pieces of pixels, which the hardware fetches ahead less well.
		w.Compute += p.machine.RereadCycles(inputBytes, 2*inputBytes) * 4 / float64(s.BlockPanels)
	}
	return w
}
