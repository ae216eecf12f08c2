package onnx

import (
	"maps"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() { define("DequantizePacked", 29, dequantizePacked) }

const ggufBlock = 32 // elements, in each format that nnc reads

// A ggufFormat is a block's fields, in their order: a scale, maybe an offset, maybe fifth bits, and the codes.
type ggufFormat struct {
	hasPowerScale bool // one byte, instead of a float16
	hasOffset     bool
	bits          int
	zero          int
	levels        []int // what the codes stand for, if not for themselves
}

var ggufFormats = map[string]ggufFormat{
	"gguf:q4_0": {bits: 4, zero: 8},
	"gguf:q4_1": {bits: 4, hasOffset: true},
	"gguf:q5_0": {bits: 5, zero: 16},
	"gguf:q5_1": {bits: 5, hasOffset: true},
	"gguf:q8_0": {bits: 8},
	"gguf:iq4_nl": {
		bits: 4, levels: []int{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
	},
	"gguf:mxfp4": {
		bits: 4, hasPowerScale: true, levels: []int{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
	},
}

func dequantizePacked(b *builder, n *node) value {
	n.require("format", "shape")
	f, shape := ggufFormats[n.choice("format", slices.Sorted(maps.Keys(ggufFormats))...)], sym.Ints(n.ints("shape")...)
	x, blocks := n.input(0), sym.Div(sym.Shape(shape).Count(), ggufBlock)
	size := 2 + ggufBlock*f.bits/8
	if f.hasOffset {
		size += 2
	} else if f.hasPowerScale {
		size--
	}
	if len(shape) == 0 || shape[len(shape)-1].Fix()%ggufBlock != 0 || x.DType != tensor.Uint8 ||
		!x.Shape.Equal(sym.Shape{sym.Mul(blocks, size)}) {
		failf("%v is not the blocks of %d bytes for the shape %v", x.Type, size, shape)
	}
	dtype := n.dtype("output_dtype", tensor.Float32)
	n.declare(0, dtype)
	return b.Cast(b.Reshape(f.decode(b, b.Shaped(x, blocks, size)), shape), ops.Computed(dtype))
}

func (f ggufFormat) decode(b *builder, blocks value) value {
	read := 0
	field := func(bytes int) value {
		read += bytes
		return b.Cast(b.Part(blocks, 1, read-bytes, bytes), tensor.Int64)
	}
	half := func() value {
		bits := b.Cast(numeral{256, 2}.join(b, field(2)), tensor.Uint16)
		return b.Cast(b.Bitcast(bits, tensor.Float16), tensor.Float32)
	}
	var scale, offset, codes value
	if f.hasPowerScale {
		powers := b.Table(tensor.Float32, tensor.Shape{256}, func(i int) float64 { return math.Ldexp(1, i-128) })
		scale = b.Take(powers, 0, field(1))
	} else {
		scale = half()
	}
	if f.hasOffset {
		offset = half()
	}
	if f.bits == 5 {
		codes = b.Scale(numeral{2, 8}.spell(b, field(ggufBlock/8), sym.Of(ggufBlock)), 16)
	}
	if f.bits == 8 {
		codes = b.Cast(field(ggufBlock), tensor.Int8)
	} else {
		pairs, sixteen := field(ggufBlock/2), b.Integer(tensor.Int64, 16)
		codes = b.Plus(b.Concat(1, b.Apply(graph.Rem, pairs, sixteen), b.Div(pairs, sixteen)), codes)
	}
	if f.levels != nil {
		codes = b.Take(b.Ints(f.levels...), 0, codes)
	}
	return b.Plus(b.Mul(scale, b.Shift(b.Cast(codes, tensor.Float32), float64(-f.zero))), offset)
}
