package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// IntegerProduct is a convolution of 8-bit codes, or a matrix product seen as one with a single tap.
type IntegerProduct struct {
	Convolution
	IsMatrix bool

	depthStride, filterStride int // in the weights
}

func describeProduct(n *graph.Node) *IntegerProduct {
	if kind.Of(n) == kind.Convolution {
		c := describeConvolution(n)
		c.Y.skipUnread()
		c.X.skipUnread()
		c.grid = c.runs(sym.Of(1))
		return &IntegerProduct{Convolution: *c, depthStride: 1, filterStride: c.Depth()}
	}
	g := describeGemm(n)
	image := Image{
		Result: g.Result, Y: plainAxis(g.rows, g.a.row), X: plainAxis(sym.Of(1), g.depth),
		Weights: g.Weights, Codes: codesOf(n), input: g.a,
	}
	c := Convolution{Image: image, Groups: 1, Channels: g.depth.Fix()}
	c.grid = c.runs(sym.Of(1))
	return &IntegerProduct{c, true, g.b.row.Fix(), g.b.column.Fix()}
}

// skipUnread makes the stride of a single tap part of the input's layout, so that what it skips is not staged.
func (a *WindowAxis) skipUnread() {
	if a.Size == 1 && !a.isPadded() {
		a.setExtents(a.output, a.output)
		a.Stride, a.step, a.after = 1, sym.Mul(a.step, a.Stride), 0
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
	band := p.bandRows(s)
	r, widened := p.runs(band), 0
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
			param("band_rows", band), param("block_panels", s.BlockPanels), param("band_offset", widened)),
		Tasks: p.tasks(sym.CeilDiv(p.Y.output, band), s),
		// The last step of the last run may read past the band.
		Scratch: sym.Add(sym.Div(p.bandBytes(band), s.StepCodes), widened+4),
	}
}
