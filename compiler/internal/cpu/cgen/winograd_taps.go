package cgen

import (
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// KeepsOnlyTaps reports whether Winograd's algorithm transforms the weights as it runs. Stored, they would be several
// times as many as the taps, and in 16 bits would magnify their own rounding errors. Along one axis the transform is
// cheap, so large float32 weights are kept that way too.
func (c *Convolution) KeepsOnlyTaps() bool {
	const largeBytes = 512 << 10
	isAlongOneAxis := c.Y.Size == 1 || c.X.Size == 1
	return IsHalf(c.Weights) || c.Codes == nil && isAlongOneAxis && c.Weights.Bytes() >= largeBytes
}

func (c *Convolution) tapsPack(s Tiling) *Packed {
	return packed(c.Weights, s.Panels(c.Columns)*s.Panel()*c.Depth(), func(dst []float32) {
		c.packTaps(dst, s)
	}, "taps", s.Lanes, s.Vectors).narrowed()
}

func (c *Convolution) withWeightTransform(launch Launch, s Tiling) Launch {
	patch, point := c.Patch(s.Winograd), pointStride(c.Channels*s.Panel())
	if IsHalf(c.Weights) {
		launch.Prelude += halfType(c.Weights)
	}
	launch.Prelude += defineMatrix("WEIGHTS_DOWN", weightTransform(patch.PointsY, c.Y.Size)) +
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
