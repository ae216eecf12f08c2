package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Convolution is a convolution that mixes the channels of each group over a window.
type Convolution struct {
	Image
	Groups   int
	Channels int // that each group reads

	grid runs // for its counts, which no band changes
}

func describeConvolution(n *graph.Node) *Convolution {
	op := graph.CoreOf(n).(graph.Conv)
	c := &Convolution{
		Image: describeImage(n, op.Window, op.Groups), Groups: op.Groups, Channels: n.Inputs[1].Shape[1].Fix(),
	}
	if c.Y.isTrivial() {
		// Bands run along Y, so that is where a one-dimensional signal must lie.
		c.Y, c.X = c.X, c.Y
	}
	c.grid = c.runs(sym.Of(1))
	return c
}

// Depth returns the terms in each sum.
func (c *Convolution) Depth() int { return c.Taps() * c.Channels }

// isPlanar reports whether the input's channels lie in planes, which are then staged as they are.
func (c *Convolution) isPlanar() bool {
	return c.Codes == nil && c.Channels > 1 && c.X.Size > 1 && c.X.Dilation == 1 &&
		!c.input.column.Is(1) && c.X.step.Is(1)
}

// Stages reports whether bands of the input are copied to scratch.
func (c *Convolution) Stages() bool {
	return c.Codes != nil || c.Y.isPadded() || c.X.isPadded() || c.Channels > 1 && !c.input.column.Is(1)
}

// runs describes a window as the grid of runs that conv.h walks.
type runs struct {
	channels, planes, outer, inner, runLength int
	line, pixel, outerStep, innerStep         sym.Int
}

func (c *Convolution) runs(bandRows sym.Int) runs {
	r := runs{channels: c.Channels, planes: 1, line: c.Y.step, pixel: c.X.step}
	if c.isPlanar() {
		r.channels, r.planes = 1, c.Channels
	}
	if c.Stages() {
		r.pixel, r.line = sym.Of(r.channels), sym.Mul(r.channels, c.X.span(c.X.output))
	}
	r.outer, r.outerStep = c.Y.Size, sym.Mul(c.Y.Dilation, r.line)
	r.inner, r.innerStep = c.X.Size, sym.Mul(c.X.Dilation, r.pixel)
	r.runLength = r.channels
	for range 2 {
		if r.inner == 1 || sym.Same(r.innerStep, r.runLength) {
			r.runLength *= r.inner
			r.inner, r.innerStep = r.outer, r.outerStep
			r.outer, r.outerStep = r.planes, sym.Mul(r.line, c.Y.span(bandRows))
			if r.planes > 1 {
				break
			}
		}
	}
	return r
}

// Run returns how many adjacent inputs the innermost loop walks.
func (c *Convolution) Run() int { return c.grid.runLength }

// BandBytes returns the size of the input that so many output rows read.
func (c *Convolution) BandBytes(rows int) int {
	return 4 * c.Channels * c.Y.Span(rows) * c.X.Span(c.X.Output)
}

func (c *Convolution) bandBytes(rows sym.Int) sym.Int {
	return sym.Mul(4*c.Channels, sym.Mul(c.Y.span(rows), c.X.span(c.X.output)))
}

// bandRows returns the output rows in a task. The kernels need that to be no more than there are.
func (c *Convolution) bandRows(s Tiling) sym.Int {
	unit := 1
	if sym.Same(c.X.output, 1) {
		unit = s.Rows
	}
	return sym.Min(s.block(c.Y.output, unit), c.Y.output)
}

// Launch implements Tuned.
func (c *Convolution) Launch(s Tiling) Launch {
	switch {
	case c.TransformsWeights(s):
		return c.withWeightTransform(c.winogradLaunch(s), s)
	case s.Winograd > 0:
		return c.winogradLaunch(s)
	}
	band := c.bandRows(s)
	r := c.runs(band)
	launch := Launch{
		Family:  "conv",
		Prelude: c.prelude(s) + s.prelude() + s.weightsPrelude(c.Weights, c.Columns),
		Params: append(c.imageParams(s),
			param("channels", r.channels), param("planes", r.planes), param("stages", flag(c.Stages())),
			param("line", r.line), param("pixel", r.pixel),
			param("outer_runs", r.outer), param("outer_step", r.outerStep),
			param("inner_runs", r.inner), param("inner_step", r.innerStep), param("run", r.runLength),
			param("band_rows", band), param("block_panels", s.BlockPanels)),
		Tasks: c.tasks(sym.CeilDiv(c.Y.output, band), s),
	}
	if c.Stages() {
		launch.Scratch = c.bandBytes(band)
	}
	return launch
}

// Pack implements Tuned.
func (c *Convolution) Pack(s Tiling) *Packed {
	switch {
	case c.TransformsWeights(s):
		return c.tapsPack(s)
	case s.Winograd > 0:
		return c.winogradPack(s)
	}
	rows := c.channelsInnermost()
	if c.isPlanar() {
		rows = tensor.Axes(c.Depth())
	}
	perGroup := s.Panels(c.Columns) * s.PanelRow(c.Columns) * c.Depth()
	return packed(c.Weights, s.panelFloats(c.Groups*c.Depth(), c.Columns), func(dst []float32) {
		src := tensor.Elements[float32](c.Weights)
		for group := range c.Groups {
			packPanels(dst[group*perGroup:], src[group*c.Columns*c.Depth():], rows, c.Columns, c.Depth(), s)
		}
	}, "windows", s.Lanes, s.Vectors, c.Groups, c.isPlanar(), s.Unpadded).narrowed(c.Weights.Half)
}

// channelsInnermost lists the positions within a filter, tap by tap.
func (c *Convolution) channelsInnermost() []int {
	positions := make([]int, c.Depth())
	for k := range positions {
		positions[k] = k%c.Channels*c.Taps() + k/c.Channels
	}
	return positions
}
