package schedule

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

func (p *Planner) integerProduct(c *cgen.IntegerProduct, tiles []kind.Tile) (decide.Loops, []*Option) {
	var options []*Option
	points := p.winogradPoints(c.WinogradPoints(p.Target.Lanes))
	if p.shipsLittle() {
		points = nil // integer weights are only ever transformed ahead of time
	}
	for _, s := range p.tilings(p.tilesForFewRows(tiles, c.Pixels()), c.Columns) {
		s.HasDotProducts = p.Target.HasDotProducts
		if !p.ShareKernels || len(points) == 0 {
			for _, s.StepCodes = range p.stepCodes(c) {
				options = append(options, p.integerDirect(c, s)...)
			}
		}
		s.StepCodes = 2
		for _, s.Winograd = range points {
			options = append(options, p.winograd(&c.Convolution, s)...)
		}
	}
	loops := imageLoops(&c.Image, c.Channels)
	if loops.Depth = c.Depth(); c.IsMatrix {
		loops.Height, loops.Width = 0, 0
	}
	return loops, options
}

// stepCodes lists the kinds of step that a direct product can take.
func (p *Planner) stepCodes(c *cgen.IntegerProduct) []int {
	switch {
	case !c.Codes.IsSymmetric():
		return []int{2}
	case p.Target.HasDotProducts:
		return []int{4}
	case !p.Target.MultipliesBytes:
		return []int{2}
	case p.ShareKernels && p.packed.StepCodes > 0:
		return []int{p.packed.StepCodes}
	}
	return []int{4, 2}
}

func (p *Planner) integerDirect(c *cgen.IntegerProduct, s cgen.Tiling) (options []*Option) {
	if s.Rows > c.Pixels() && !p.ShareKernels && s.Vectors > 1 && c.Columns > 3*s.Lanes {
		return nil
	}
	unit := 1
	if c.X.Output == 1 {
		unit = s.Rows
	}
	steps, panels, extras := c.Steps(s), s.Panels(c.Columns), c.ExtraSteps(s)
	rowBytes := max(c.StagedBytes(2, s)-c.StagedBytes(1, s), c.X.Output*c.Columns/4)
	sizes := []int{p.Target.L1 / 4, p.Target.L1 / 2, p.Target.L2 / 8, p.Target.L2 / 2, p.Target.L2}
	for _, block := range p.blockSizes(tensor.CeilDiv(c.Y.Output, unit), unit*rowBytes, sizes...) {
		s.BlockRows = min(block*unit, c.Y.Output)
		whole, rest := c.Y.Output/s.BlockRows, c.Y.Output%s.BlockRows
		bands, staged := c.Batches()*tensor.CeilDiv(c.Y.Output, s.BlockRows), c.StagedBytes(s.BlockRows, s)
		bandTiles := tensor.CeilDiv(s.BlockRows*c.X.Output, s.Rows)
		tiles := c.Batches() * (whole*bandTiles + tensor.CeilDiv(rest*c.X.Output, s.Rows))
		for _, s.BlockPanels = range p.splits(bands, panels) {
			w := p.productWork(&c.Result, s, product{bands, tiles, c.Batches() * c.Pixels(), steps, staged, 4})
			w.algorithm, w.code = fmt.Sprint("int", 32/s.StepCodes), w.code+800
			w.packed = c.Groups * w.packed * s.StepCodes / 4
			w.Cold = p.machine.ColdCycles(w.packed)
			w.Repeated = kind.StageVectorCycles * float64(staged/4/s.Lanes)
			if c.Channels < s.StepCodes*s.Lanes {
				w.Repeated = kind.StageCodeCycles * float64(staged*s.StepCodes/4)
			}
			w.Compute += w.Repeated*float64(bands) + float64(tiles*panels*(s.Rows+c.Depth()/c.Run()))
			w.Compute += float64(tiles*extras/c.Groups) * (1.1*float64(s.Rows) + kind.ExtraStepCycles)
			if s.StepCodes == 2 {
				w.Compute += kind.WidenCycles * float64(bands*panels*steps*s.Vectors)
			}
			options = append(options, p.options(s, w)...)
		}
	}
	return options
}
