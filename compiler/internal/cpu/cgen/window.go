package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// WindowAxis is window_axis in window.h.
type WindowAxis struct {
	Input, Output                  int
	Size, Stride, Dilation, Before int

	input, output, step sym.Int
	after               int
}

// plainAxis is that of a window with one tap.
func plainAxis(extent, step sym.Int) WindowAxis {
	a := WindowAxis{Size: 1, Stride: 1, Dilation: 1, step: step}
	a.setExtents(extent, extent)
	return a
}

func (a *WindowAxis) setExtents(input, output sym.Int) {
	a.Input, a.input, a.Output, a.output = input.Usual(), input, output.Usual(), output
}

// Span returns the input positions, padding included, that so many outputs read.
func (a WindowAxis) Span(outputs int) int { return (outputs-1)*a.Stride + (a.Size-1)*a.Dilation + 1 }

func (a WindowAxis) span(outputs sym.Int) sym.Int {
	return sym.Add(sym.Mul(outputs, a.Stride), a.Span(0))
}

// isPadded reports whether a window may reach into the padding.
func (a WindowAxis) isPadded() bool {
	return a.Before > 0 || a.after > 0 && !sym.NeverMore(a.span(a.output), a.input)
}

// isTrivial reports whether the axis could be left out.
func (a WindowAxis) isTrivial() bool {
	return a.Size == 1 && a.Before == 0 && a.input.Is(1) && a.output.Is(1)
}

func (a WindowAxis) params(name string) []Param {
	return []Param{
		param(name+".input", a.input), param(name+".output", a.output), param(name+".size", a.Size),
		param(name+".stride", a.Stride), param(name+".dilation", a.Dilation),
		param(name+".before", a.Before), param(name+".step", a.step),
	}
}

// Image is a window operator in two dimensions. One that has a single dimension gets a trivial Y.
type Image struct {
	Result
	Y, X    WindowAxis
	Weights *tensor.Tensor // nil in a pool
	Codes   *Codes         // nil for floats

	input matrixStrides
}

func describeImage(n *graph.Node, window graph.Window, groups int) Image {
	x := n.Inputs[0].Place.Layout
	axes := []WindowAxis{plainAxis(sym.Of(1), sym.Int{})}
	for i, size := range window.Size {
		axis := WindowAxis{
			Size: size, Stride: window.Strides[i], Dilation: window.Dilations[i],
			Before: window.Before[i], after: window.After[i], step: x.Strides[2+i],
		}
		axis.setExtents(x.Shape[2+i], n.Output().Shape[2+i])
		axes = append(axes, axis)
	}
	channel := unitIfSingle(x, 1)
	image := Image{
		Result: imageResult(n, groups), Y: axes[len(axes)-2], X: axes[len(axes)-1], Codes: codesOf(n),
		input: matrixStrides{
			batch:  [kind.BatchAxes]sym.Int{{}, x.Strides[0], sym.Mul(channel, sym.Div(x.Shape[1], groups))},
			column: channel,
		},
	}
	if image.arity > 1 {
		image.Weights = n.Inputs[1].Constant()
	}
	return image
}

// Taps returns the positions in the window.
func (m *Image) Taps() int { return m.Y.Size * m.X.Size }

// InputElementBytes returns the size of an element of the input.
func (m *Image) InputElementBytes() int {
	if m.Codes != nil {
		return 1
	}
	return 4
}

// Pixels returns those of one output image.
func (m *Image) Pixels() int { return m.Y.Output * m.X.Output }

func (m *Image) prelude(s Tiling) string { return m.Result.prelude(s) + m.Codes.prelude() }

func (m *Image) imageParams(s Tiling) []Param {
	return slices.Concat(m.params(s), m.Y.params("y"), m.X.params("x"),
		[]Param{arrayParam("input.batch", m.input.batch[:]), param("input.column", m.input.column)})
}
