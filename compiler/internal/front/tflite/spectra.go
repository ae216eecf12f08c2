package tflite

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// A complex tensor is two values. The frame has the imaginary one beside the real.

func init() {
	define("REAL", complexes, func(o *op) value { return o.args[0] })
	define("IMAG", complexes, func(o *op) value { return o.frame.imaginary[o.inputs[0]] })
	define("COMPLEX_ABS", complexes, func(o *op) value {
		re, im := o.args[0], o.frame.imaginary[o.inputs[0]]
		return o.Apply(graph.Sqrt, o.Add(o.Mul(re, re), o.Mul(im, im)))
	})
	define("RFFT2D", asStored, func(o *op) value {
		lengths, rank := o.list(1), o.args[0].Rank()
		y := o.DFT(o.Unsqueeze(o.args[0], rank), rank-1, lengths[1], false, true)
		if lengths[0] != 1 || !sym.Equal(y.Shape[rank-2], 1) {
			y = o.DFT(y, rank-2, lengths[0], false, false)
		}
		o.frame.imaginary[o.outputs[0]] = o.At(y, rank, 1)
		return o.At(y, rank, 0)
	})
}
