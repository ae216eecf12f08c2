package cgen

import (
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// TransformsWeights reports whether Winograd's kernel does that itself, in each run. Transformed weights are several
// times as many as the taps, and in 16 bits they would also magnify their own rounding errors.
func (c *Convolution) TransformsWeights(s Tiling) bool {
	return s.Winograd > 0 && c.Codes == nil && (s.KeepsTaps || IsHalf(c.Weights))
}

// TransformedChannels returns how many such a kernel takes at a time.
func (c *Convolution) TransformedChannels() int {
	const least = 32 // fewer would not pay for loading and storing the sums
	return tensor.CeilDiv(c.Channels, max(c.Channels/least, 1))
}

func (c *Convolution) tapsPack(s Tiling) *Packed {
	return packed(c.Weights, s.Panels(c.Columns)*s.Panel()*c.Depth(), func(dst []float32) {
		c.packTaps(dst, s)
	}, "taps", s.Lanes, s.Vectors).narrowed(c.Weights.Half)
}

func (c *Convolution) withWeightTransform(launch Launch, s Tiling) Launch {
	patch, point := c.Patch(s.Winograd), pointStride(c.TransformedChannels()*s.Panel())
	if IsHalf(c.Weights) {
		launch.Prelude += halfType(c.Weights.Half)
	}
	launch.Prelude += defineMatrix("WEIGHTS_DOWN", weightTransform(patch.PointsY, c.Y.Size)) +
		defineMatrix("WEIGHTS_ACROSS", weightTransform(patch.PointsX, c.X.Size))
	launch.Params = append(
		launch.Params,
		param("weight_point", point),
		param("weight_channels", c.TransformedChannels()),
	)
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
