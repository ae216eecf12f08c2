package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Depthwise is a depthwise convolution or a pool.
type Depthwise struct {
	Image
	operation string // the macro that selects it in depthwise.h
}

func describeDepthwise(n *graph.Node) *Depthwise {
	var d Depthwise
	switch op := graph.CoreOf(n).(type) {
	case graph.Conv:
		d = Depthwise{describeImage(n, op.Window, 1), "WEIGHTED_SUM"}
	case graph.Pool:
		d = Depthwise{describeImage(n, op.Window, 1), "PLAIN_SUM"}
		if op.Kind == graph.Max {
			d.operation = "MAXIMUM"
		}
	}
	if d.Codes != nil {
		d.Epilogue = onFloatResult(d.Epilogue)
	}
	if d.X.isTrivial() {
		// Strips run along X, so that is where a one-dimensional signal must lie.
		d.Y, d.X = d.X, d.Y
	}
	return &d
}

// The widest window whose row of weights is held in registers.
const widestHeldWindow = 7

// SharesLoads reports whether a strip loads each pixel once for all the windows that hold it.
func (d *Depthwise) SharesLoads(s Tiling) bool {
	return !s.Compact && d.X.Dilation == 1 && d.X.Size <= widestHeldWindow && d.X.Stride <= d.X.Size
}

// IsRagged reports whether strips of that length need edge checks anywhere but at the two ends of a row.
func (d *Depthwise) IsRagged(strip int) bool {
	return d.X.raggedness(sym.Of(d.X.Input), sym.Of(d.X.Output), strip).Is(1)
}

// raggedness is IsRagged as 1 or 0. It is arithmetic, so that a run can find it for open extents.
func (a WindowAxis) raggedness(input, output sym.Int, strip int) sym.Int {
	isPositive := func(x sym.Int) sym.Int { return sym.Min(sym.Max(x, 0), 1) }
	last := sym.Sub(output, strip)
	second, lastButOne := sym.Min(strip, last), sym.Mul(sym.Div(sym.Sub(last, 1), strip), strip)
	overLeft := sym.Sub(a.Before, sym.Mul(second, a.Stride))
	overRight := sym.Sub(a.span(sym.Add(lastButOne, strip)), sym.Add(input, a.Before))
	return isPositive(sym.Max(sym.Mul(last, -1), sym.Min(last, sym.Max(overLeft, overRight))))
}

// Launch implements Tuned.
func (d *Depthwise) Launch(s Tiling) Launch {
	prelude := d.prelude(s) + defineInt("STRIP", s.Rows) + defineInt(d.operation, 1)
	if d.SharesLoads(s) {
		prelude += defineInt("WIDTH", d.X.Size) + defineInt("STRIDE", d.X.Stride)
	}
	if half := d.halfTaps(s); half != 0 {
		prelude += halfType(half)
	}
	isRagged := sym.Max(flag(s.Compact), d.X.raggedness(d.X.input, d.X.output, s.Rows))
	return Launch{
		Family:  "depthwise",
		Prelude: prelude,
		Params: append(d.imageParams(s),
			param("block_vectors", s.BlockPanels), param("is_ragged", isRagged)),
		Tasks: d.tasks(d.Y.output, s),
	}
}

// Pack implements Tuned.
func (d *Depthwise) Pack(s Tiling) *Packed {
	if d.Weights == nil {
		return nil
	}
	floats, arrangement := func() []float32 { return tensor.Elements[float32](d.Weights) }, []any{"depthwise", s.Lanes}
	if d.Codes != nil {
		floats = func() []float32 { return d.Codes.centeredFilters(d.Weights) }
		arrangement = append(arrangement, d.Codes.zeros)
	}
	return packed(d.Weights, s.Panels(d.Columns)*s.Panel()*d.Taps(), func(dst []float32) {
		packPanels(dst, floats(), tensor.Axes(d.Taps()), d.Columns, d.Taps(), s)
	}, arrangement...).narrowed(d.halfTaps(s))
}

// halfTaps returns the 16-bit type that the weights are packed in, or 0.
func (d *Depthwise) halfTaps(s Tiling) tensor.DType {
	switch {
	case !s.KeepsTaps || d.Weights == nil:
		return 0
	case d.Codes != nil:
		return tensor.BFloat16 // which holds every centred code exactly
	}
	return d.Weights.Half
}
