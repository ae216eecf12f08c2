package cgen

import "github.com/nnc/nnc/compiler/internal/tensor"

// weightTransforms holds the matrix G of F(side, 3), scaled to match winograd_transforms.h.
var weightTransforms = map[int][][3]float32{
	2: {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
	4: {
		{1.0 / 4, 0, 0}, {-1.0 / 6, -1.0 / 6, -1.0 / 6}, {-1.0 / 6, 1.0 / 6, -1.0 / 6},
		{1.0 / 24, 1.0 / 12, 1.0 / 6}, {1.0 / 24, -1.0 / 12, 1.0 / 6}, {0, 0, 1},
	},
	6: {
		{1, 0, 0}, {-2.0 / 9, -2.0 / 9, -2.0 / 9}, {-2.0 / 9, 2.0 / 9, -2.0 / 9},
		{1.0 / 90, 1.0 / 45, 2.0 / 45}, {1.0 / 90, -1.0 / 45, 2.0 / 45},
		{32.0 / 45, 16.0 / 45, 8.0 / 45}, {32.0 / 45, -16.0 / 45, 8.0 / 45}, {0, 0, 1},
	},
}

// AllowsWinograd reports whether winograd.h can compute c.
func (c *Convolution) AllowsWinograd(lanes int) bool {
	fits := func(a WindowAxis) bool { return a.Size == 3 && a.Stride == 1 && a.Dilation == 1 }
	return fits(c.Y) && fits(c.X) && c.Groups == 1 && c.input.column == 1 && min(c.Channels, c.Columns) >= lanes
}

// Patches returns how many patches of that side cover all output images.
func (c *Convolution) Patches(side int) int {
	return c.Batches() * CeilDiv(c.Y.Output, side) * CeilDiv(c.X.Output, side)
}

// Points returns how many products stand for a patch.
func (s Tiling) Points() int { return (s.Winograd + 2) * (s.Winograd + 2) }

// pointStride rounds up to an odd number of cache lines, so that a patch's points fall into different cache sets.
func pointStride(floats int) int {
	const lineFloats = 16
	return (CeilDiv(floats, lineFloats) | 1) * lineFloats
}

func (c *Convolution) winogradLaunch(s Tiling) Launch {
	inputPoint, productPoint := pointStride(s.BlockRows*c.Channels), pointStride(s.BlockRows*s.Panel())
	return Launch{
		Family:  "winograd",
		Prelude: c.prelude(s) + s.prelude() + defineInt("SIDE", s.Winograd),
		Params: append(c.imageParams(),
			param("channels", c.Channels), param("block_patches", s.BlockRows), param("block_panels", s.BlockPanels),
			param("input_point", inputPoint), param("product_point", productPoint)),
		Tasks:   CeilDiv(c.Patches(s.Winograd), s.BlockRows) * s.columnBlocks(c.Columns),
		Scratch: 4 * (s.Points()*(inputPoint+productPoint) + c.Channels),
	}
}

func (c *Convolution) winogradPack(s Tiling) *Packed {
	width := s.Panel()
	point := c.Channels * width
	return packed(c.Weights, s.Panels(c.Columns)*s.Points()*point, func(dst []float32) {
		src, g := tensor.Elements[float32](c.Weights), weightTransforms[s.Winograd]
		taps, half := make([]float32, 9*width), make([]float32, 3*width)
		for panel := range s.Panels(c.Columns) {
			for channel := range c.Channels {
				s.eachVector(panel, c.Columns, func(offset, column, count int) {
					for lane := range count {
						for tap, weight := range src[((column+lane)*c.Channels+channel)*9:][:9] {
							taps[tap*width+offset+lane] = weight
						}
					}
				})
				to := dst[panel*s.Points()*point+channel*width:]
				for i := range g {
					combineThirds(half, taps, g[i])
					for j := range g {
						combineThirds(to[(i*len(g)+j)*point:][:width], half, g[j])
					}
				}
			}
		}
	}, "winograd", s.Winograd, s.Lanes, s.Vectors)
}

// combineThirds sets dst to a weighted sum of the three parts of src.
func combineThirds(dst, src []float32, weights [3]float32) {
	n := len(dst)
	first, second, third := src[:n], src[n:][:n], src[2*n:][:n]
	a, b, c := weights[0], weights[1], weights[2]
	for i := range dst {
		dst[i] = a*first[i] + b*second[i] + c*third[i]
	}
}
