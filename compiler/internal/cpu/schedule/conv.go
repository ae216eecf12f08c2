package schedule

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

func (p *Planner) convolution(c *cgen.Convolution, tiles []kind.Tile) (decide.Loops, []*Option) {
	var options []*Option
	points := p.winogradPoints(slices.DeleteFunc([]int{6, 8, 4}, func(points int) bool { return !c.AllowsWinograd(points, p.Target.Lanes) }))
	for _, s := range p.tilings(tiles, c.Columns) {
		if !p.ShareKernels || len(points) == 0 {
			options = append(options, p.direct(c, s)...)
		}
		for _, s.Winograd = range points {
			options = append(options, p.winograd(c, s)...)
		}
	}
	loops := imageLoops(&c.Image, c.Channels)
	loops.Depth = c.Depth()
	return loops, options
}

// winogradPoints returns the legal numbers of points to try, of which a shared kernel has at most one.
func (p *Planner) winogradPoints(legal []int) []int {
	if !p.ShareKernels {
		return legal
	}
	if p.Packed.Vectors > 0 {
		legal = slices.DeleteFunc(legal, func(points int) bool { return points != p.Packed.Winograd })
	}
	return legal[:min(len(legal), 1)]
}

func imageLoops(m *cgen.Image, channels int) decide.Loops {
	loops := decide.Loops{
		Batches: m.Batches(), Rows: m.Pixels(), Columns: m.Columns, Depth: m.Taps(),
		Height: m.Y.Output, Width: m.X.Output, Taps: m.Taps(), Stride: m.X.Stride,
		InputBytes: m.InputElementBytes() * m.Batches() * m.Y.Input * m.X.Input * channels, EpilogueCost: m.Epilogue.Cost(),
		IsInteger: m.Codes != nil,
	}
	if m.Weights != nil {
		loops.WeightBytes = m.Weights.Bytes()
	}
	return loops
}

func (p *Planner) direct(c *cgen.Convolution, s cgen.Tiling) (options []*Option) {
	if s.Rows > c.Pixels() && !p.ShareKernels && s.Vectors > 1 && c.Columns > 3*s.Lanes {
		return nil
	}
	rowBytes := max(c.BandBytes(2)-c.BandBytes(1), 4*c.X.Output*c.Columns/4)
	for _, s.BlockRows = range p.blockSizes(c.Y.Output, rowBytes, p.Target.L1/2, p.Target.L2/8, p.Target.L2/2, p.Target.L2) {
		bands, pixels := c.Batches()*tensor.CeilDiv(c.Y.Output, s.BlockRows), s.BlockRows*c.X.Output
		tiles := bands * tensor.CeilDiv(pixels, s.Rows)
		for _, s.BlockPanels = range p.splits(bands, s.Panels(c.Columns)) {
			w := p.productWork(&c.Result, s, product{bands, tiles, c.Batches() * c.Pixels(), c.Depth(), min(c.BandBytes(s.BlockRows), 4*pixels*c.Depth()), cgen.IsHalf(c.Weights)})
			w.algorithm, w.code = "direct", w.code+600
			w.packed *= c.Groups
			w.Cold *= float64(c.Groups)
			w.Compute += float64(tiles*s.Panels(c.Columns)) * float64(2*s.Rows+c.Depth()/c.Run())
			if c.Stages() {
				w.Repeated = float64(c.BandBytes(s.BlockRows)) / kind.L3Bandwidth
				w.Compute += w.Repeated * float64(bands)
			}
			options = append(options, p.options(s, w)...)
		}
	}
	return options
}

// Cycles to transform one line of vectors, with its loads and stores, by its points.
var (
	inputLineCycles  = map[int]float64{1: 1.5, 4: 6, 6: 10.5, 8: 16}
	outputLineCycles = map[int]float64{1: 1.5, 4: 5.5, 6: 9, 8: 13.5}
)

func (p *Planner) winograd(c *cgen.Convolution, s cgen.Tiling) (options []*Option) {
	patch := c.Patch(s.Winograd)
	patches, panels, steps := c.Patches(patch), s.Panels(c.Columns), c.ChannelSteps(s)
	inputCycles := float64(patch.PointsX)*inputLineCycles[patch.PointsY] + float64(patch.PointsY)*inputLineCycles[patch.PointsX]
	outputCycles := float64(patch.PointsX)*outputLineCycles[patch.PointsY] + float64(patch.Height)*outputLineCycles[patch.PointsX]
	if s.Rows < 3 && patches >= 3 {
		return nil
	}
	tiles, tileBytes := tensor.CeilDiv(patches, s.Rows), 4*patch.Points()*s.Rows*(steps+s.Panel())
	loop := loopOf(&c.Result, s)
	vectors := func(channels int) float64 { return float64(tensor.CeilDiv(channels, s.Lanes)) }
	for _, block := range p.blockSizes(tiles, tileBytes, p.Target.L2/8, p.Target.L2/3, 2*p.Target.L2/3, 3*p.Target.L2/2, 4*p.Target.L2) {
		s.BlockRows = block * s.Rows
		blocks := tensor.CeilDiv(tiles, block)
		for _, s.BlockPanels = range p.splits(blocks, panels) {
			w := work{
				algorithm: fmt.Sprintf("winograd%dx%d", patch.Height, patch.Width),
				Work:      kind.Work{RowTasks: blocks, Tasks: blocks * tensor.CeilDiv(panels, s.BlockPanels)},
				useful:    float64(c.Batches()*c.Pixels()*c.Columns) / float64(tiles*s.Rows*patch.Height*patch.Width*panels*s.Panel()),
				reused:    block * tileBytes, packed: 4 * patch.Points() * steps * panels * s.Panel(),
				code: loop.CodeBytes() + 300*s.Winograd,
			}
			panelBytes, inputBytes := w.packed/panels, 4*patch.Points()*tiles*s.Rows*steps
			transformInputs := float64(tiles*s.Rows)*vectors(steps)*inputCycles + p.machine.RereadCycles(inputBytes, w.reused)
			finish := outputCycles + float64(patch.Height*patch.Width*c.Epilogue.Cost())/2
			w.Repeated = transformInputs / float64(blocks)
			w.Compute = transformInputs + float64(patches)*vectors(c.Columns)*finish +
				float64(patch.Points()*tiles*panels)*(float64(steps)*p.machine.StepCycles(loop)+float64(6+s.Rows*s.Vectors))
			if cgen.IsHalf(c.Weights) {
				// Each block transforms the weights again, a row of points at a time.
				row := 4 * patch.PointsX * c.Channels * s.Panel()
				w.packed, w.reused = 2*c.Depth()*panels*s.Panel(), w.reused+row
				perRow := float64(c.Channels*s.Vectors)*(float64(c.Taps())+1.5*float64(patch.PointsX)) + p.machine.RereadCycles(row, row+w.reused/patch.PointsY)
				w.Compute += float64(blocks*panels*patch.PointsY) * perRow
				panelBytes = w.packed / panels
			}
			w.Cold = p.machine.ColdCycles(w.packed)
			w.Memory = p.machine.RereadCycles((blocks-1)*w.packed, w.packed+w.reused) + p.machine.RereadCycles(panels*inputBytes, w.reused+panelBytes)
			options = append(options, p.options(s, w)...)
		}
	}
	return options
}
