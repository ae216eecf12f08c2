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
	isIllegal := func(points int) bool { return !c.AllowsWinograd(points, p.Target.Lanes) || c.IsWideOpenSignal() }
	points := p.winogradPoints(slices.DeleteFunc([]int{6, 8, 4}, isIllegal))
	for _, s := range p.tilings(tiles, c.Columns) {
		if !p.ShareKernels || len(points) == 0 {
			options = append(options, p.direct(c, p.unpadded(s, c.Weights, c.Columns))...)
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
	if p.packed.Vectors > 0 {
		legal = slices.DeleteFunc(legal, func(points int) bool { return points != p.packed.Winograd })
	}
	return legal[:min(len(legal), 1)]
}

func imageLoops(m *cgen.Image, channels int) decide.Loops {
	loops := decide.Loops{
		Batches: m.Batches(), Rows: m.Pixels(), Columns: m.Columns, Depth: m.Taps(),
		Height: m.Y.Output, Width: m.X.Output, Taps: m.Taps(), Stride: m.X.Stride,
		InputBytes:   m.InputElementBytes() * m.Batches() * m.Y.Input * m.X.Input * channels,
		EpilogueCost: m.Epilogue.Cost(),
		IsInteger:    m.Codes != nil,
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
	sizes := []int{p.Target.L1 / 2, p.Target.L2 / 8, p.Target.L2 / 2, p.Target.L2}
	for _, s.BlockRows = range p.blockSizes(c.Y.Output, rowBytes, sizes...) {
		bands, pixels := c.Batches()*tensor.CeilDiv(c.Y.Output, s.BlockRows), s.BlockRows*c.X.Output
		tiles := bands * tensor.CeilDiv(pixels, s.Rows)
		for _, s.BlockPanels = range p.splits(bands, s.Panels(c.Columns)) {
			w := p.productWork(&c.Result, s, product{
				blocks: bands, tiles: tiles, rows: c.Batches() * c.Pixels(), depth: c.Depth(),
				blockBytes: min(c.BandBytes(s.BlockRows), 4*pixels*c.Depth()), weightSize: weightSize(c.Weights),
			})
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

func (p *Planner) winograd(c *cgen.Convolution, s cgen.Tiling) (options []*Option) {
	patch := c.Patch(s.Winograd)
	patches, panels, steps := c.Patches(patch), s.Panels(c.Columns), c.ChannelSteps(s)
	inputCycles, outputCycles := kind.WinogradCycles(patch.PointsY, patch.PointsX, patch.Height)
	if s.Rows < 3 && patches >= 3 {
		return nil
	}
	tiles, tileBytes := tensor.CeilDiv(patches, s.Rows), 4*patch.Points()*s.Rows*(steps+s.Panel())
	loop := loopOf(&c.Result, s)
	vectors := func(channels int) float64 { return float64(tensor.CeilDiv(channels, s.Lanes)) }
	sizes := []int{p.Target.L2 / 8, p.Target.L2 / 3, 2 * p.Target.L2 / 3, 3 * p.Target.L2 / 2, 4 * p.Target.L2}
	for _, block := range p.blockSizes(tiles, tileBytes, sizes...) {
		s.BlockRows = block * s.Rows
		blocks := tensor.CeilDiv(tiles, block)
		for _, s.BlockPanels = range p.splits(blocks, panels) {
			computed := tiles * s.Rows * patch.Height * patch.Width * panels * s.Panel()
			w := work{
				algorithm: fmt.Sprintf("winograd%dx%d", patch.Height, patch.Width),
				Work:      kind.Work{RowTasks: blocks, Tasks: blocks * tensor.CeilDiv(panels, s.BlockPanels)},
				useful:    float64(c.Batches()*c.Pixels()*c.Columns) / float64(computed),
				reused:    block * tileBytes, packed: 4 * patch.Points() * steps * panels * s.Panel(),
				code: loop.CodeBytes() + 300*s.Winograd, patchRows: patch.Height,
			}
			panelBytes, inputBytes := w.packed/panels, 4*patch.Points()*tiles*s.Rows*steps
			transformInputs := float64(tiles*s.Rows)*vectors(steps)*inputCycles +
				p.machine.RereadCycles(inputBytes, w.reused)
			finish := outputCycles + float64(patch.Height*patch.Width*c.Epilogue.Cost())/2
			w.Repeated = transformInputs / float64(blocks)
			tileCycles := float64(steps)*p.machine.StepCycles(loop) + float64(6+s.Rows*s.Vectors)
			w.Compute = transformInputs + float64(patches)*vectors(c.Columns)*finish +
				float64(patch.Points()*tiles*panels)*tileCycles
			if c.TransformsWeights(s) {
				// Each block transforms the weights again, and stores its sums after each range of channels.
				w.packed = weightSize(c.Weights) * c.Depth() * panels * s.Panel()
				perRow := float64(c.Channels*s.Vectors) * float64(c.Taps()+2*patch.PointsX) / 2
				ranges := tensor.CeilDiv(c.Channels, c.TransformedChannels())
				w.Compute += float64(blocks*panels*patch.PointsY)*perRow +
					float64((ranges-1)*patch.Points()*tiles*panels*s.Rows*s.Vectors)
				panelBytes = w.packed / panels
			}
			w.Cold = p.machine.ColdCycles(w.packed)
			w.Memory = p.machine.RereadCycles((blocks-1)*w.packed, w.packed+w.reused) +
				p.machine.RereadCycles(panels*inputBytes, w.reused+panelBytes)
			options = append(options, p.options(s, w)...)
		}
	}
	return options
}
