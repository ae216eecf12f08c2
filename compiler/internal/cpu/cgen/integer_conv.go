package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// IntegerProduct is a convolution of 8-bit codes, or a matrix product seen as one with a single tap.
type IntegerProduct struct {
	Convolution
	IsMatrix bool

	depthStride, filterStride int // in the weights
}

func describeIntegerProduct(n *graph.Node) *IntegerProduct {
	if kind.Of(n) == kind.Convolution {
		c := describeConvolution(n)
		c.Y.skipUnread()
		c.X.skipUnread()
		return &IntegerProduct{Convolution: *c, depthStride: 1, filterStride: c.Depth()}
	}
	g := describeGemm(n)
	axis := func(extent, step int) WindowAxis {
		return WindowAxis{Input: extent, Output: extent, Size: 1, Stride: 1, Dilation: 1, step: step}
	}
	image := Image{
		Result: g.Result, Y: axis(g.Rows, g.a.row), X: axis(1, g.Depth),
		Weights: g.Weights, Codes: codesOf(n), input: g.a,
	}
	return &IntegerProduct{Convolution{image, 1, g.Depth}, true, g.b.row, g.b.column}
}

// skipUnread makes the stride of a single tap part of the input's layout, so that what it skips is not staged.
func (a *WindowAxis) skipUnread() {
	if a.Size == 1 && !a.isPadded() {
		a.Input, a.Stride, a.step = a.Output, 1, a.step*a.Stride
	}
}

// Steps returns those that a register tile takes for each sum.
func (p *IntegerProduct) Steps(s Tiling) int {
	return p.Depth() / p.Run() * tensor.CeilDiv(p.Run(), s.StepCodes)
}

// StagedBytes returns the size of the band that so many output rows read.
func (p *IntegerProduct) StagedBytes(rows int, s Tiling) int { return p.BandBytes(rows) / s.StepCodes }

// Launch implements Tuned.
func (p *IntegerProduct) Launch(s Tiling) Launch {
	if s.Winograd > 0 {
		launch := p.winogradLaunch(s)
		launch.Prelude += p.winogradPrelude(s.Winograd)
		return launch
	}
	r, widened := p.runs(s.BlockRows), 0
	if s.StepCodes == 2 {
		widened = instr.Align(4 * p.Steps(s) * s.Panel())
	}
	return Launch{
		Family:  "integer_conv",
		Prelude: p.prelude(s) + s.prelude() + defineInt("HAS_EXTRA_STEPS", flag(p.ExtraSteps(s) > 0)),
		Params: append(p.imageParams(s),
			param("groups", p.Groups), param("channels", p.Channels), param("line", r.line),
			param("outer_runs", r.outer), param("outer_step", r.outerStep),
			param("inner_runs", r.inner), param("inner_step", r.innerStep),
			param("run_steps", tensor.CeilDiv(r.runLength, s.StepCodes)),
			param("band_rows", s.BlockRows), param("block_panels", s.BlockPanels), param("band_offset", widened)),
		Tasks: p.Batches() * tensor.CeilDiv(p.Y.Output, s.BlockRows) * s.columnBlocks(p.Columns),
		// The last step of the last run may read past the band.
		Scratch: widened + p.StagedBytes(s.BlockRows, s) + 4,
	}
}
