package cgen

import (
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// IsHalf reports whether weights, which may be nil, are packed in 16 bits.
func IsHalf(weights *tensor.Tensor) bool { return weights != nil && weights.Half != 0 }

// halfPrelude makes half.h read the weights' type, and the register tile read panels of it.
func halfPrelude(weights *tensor.Tensor) string {
	if !IsHalf(weights) {
		return ""
	}
	return halfType(weights) + defineInt("HALF_PANELS", 1)
}

func halfType(weights *tensor.Tensor) string {
	return defineInt("HALF_IS_BFLOAT16", flag(weights.Half == tensor.BFloat16))
}

// narrowed returns the same arrangement in the weights' own type.
func (p *Packed) narrowed() *Packed {
	if !IsHalf(p.Source) {
		return p
	}
	return &Packed{p.Source, p.Name + " half", p.Floats / 2, func(dst []float32) {
		wide := make([]float32, p.Floats)
		p.Fill(wide)
		data := tensor.Of(tensor.Shape{len(dst)}, dst).Data
		bits := tensor.Elements[uint16](&tensor.Tensor{Type: tensor.Type{DType: p.Source.Half}, Data: data})
		for i, x := range wide {
			bits[i] = p.Source.Half.Narrow(x)
		}
	}}
}

// Winograd's transformed weights are several times as many as the taps, and magnify their own rounding errors.
// So weights of 16 bits are packed as taps, and the kernel transforms them.

func (c *Convolution) halfWinogradPack(s Tiling) *Packed {
	return packed(c.Weights, s.Panels(c.Columns)*s.Panel()*c.Depth(), func(dst []float32) {
		c.packTaps(dst, s)
	}, "taps", s.Lanes, s.Vectors).narrowed()
}

func (c *Convolution) withWeightTransform(launch Launch, s Tiling) Launch {
	patch, point := c.Patch(s.Winograd), pointStride(c.Channels*s.Panel())
	launch.Prelude += halfType(c.Weights) +
		defineMatrix("WEIGHTS_DOWN", weightTransform(patch.PointsY, c.Y.Size)) +
		defineMatrix("WEIGHTS_ACROSS", weightTransform(patch.PointsX, c.X.Size))
	launch.Params = append(launch.Params, param("weight_point", point))
	launch.Scratch = sym.Add(launch.Scratch, sym.Mul(4*patch.PointsX, point))
	return launch
}

func defineMatrix(name string, rows [][]float32) string {
	var lines []string
	for _, row := range rows {
		var numbers []string
		for _, x := range row {
			numbers = append(numbers, strconv.FormatFloat(float64(x), 'e', -1, 32)+"f")
		}
		lines = append(lines, "{"+strings.Join(numbers, ", ")+"}")
	}
	return "#define " + name + " {" + strings.Join(lines, ", ") + "}\n"
}
