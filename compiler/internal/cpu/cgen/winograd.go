package cgen

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The finite points in the order of winograd_transforms.h, and by the count of all points, the scale that its
// input transform leaves to the weights.
var (
	winogradPoints = []float64{0, 1, -1, 2, -2, 0.5, -0.5}
	winogradScales = map[int][]float64{
		4: {1, 0.5, 0.5},
		6: {1.0 / 4, -1.0 / 6, -1.0 / 6, 1.0 / 24, 1.0 / 24},
		8: {1, -2.0 / 9, -2.0 / 9, 1.0 / 90, 1.0 / 90, 32.0 / 45, 32.0 / 45},
	}
)

// weightTransform returns the matrix that evaluates a filter, as a polynomial, at each point.
func weightTransform(points, taps int) [][]float32 {
	rows := make([][]float32, points)
	for i := range rows {
		rows[i] = make([]float32, taps)
	}
	for i, scale := range winogradScales[points] {
		for tap := range taps {
			rows[i][tap] = float32(scale * math.Pow(winogradPoints[i], float64(tap)))
		}
	}
	rows[points-1][taps-1] = 1
	return rows
}

// AllowsWinograd reports whether winograd.h can compute c with so many points along an axis, and save products.
func (c *Convolution) AllowsWinograd(points, lanes int) bool {
	fits := func(a WindowAxis) bool { return a.Size < points && a.Stride == 1 && (a.Dilation == 1 || a.Size == 1) }
	return fits(c.Y) && fits(c.X) && c.Taps() > 1 && c.Groups == 1 && c.input.column.Is(1) &&
		min(c.Channels, c.Columns) >= lanes
}

// IsWideOpenSignal reports whether c has large weights along one axis of open length, as the layers of speech models
// do. Winograd's algorithm would nearly triple those weights, and their rounding errors, for a few percent of time.
func (c *Convolution) IsWideOpenSignal() bool {
	const largeBytes = 512 << 10
	isOpenSignal := func(along, across WindowAxis) bool { return !along.output.IsConst() && sym.Same(across.output, 1) }
	return (isOpenSignal(c.Y, c.X) || isOpenSignal(c.X, c.Y)) && c.Weights.Bytes() >= largeBytes
}

// Patch is the block of outputs that one round of Winograd's algorithm gives.
type Patch struct{ PointsY, PointsX, Height, Width int }

// Points returns the products that stand for a patch.
func (p Patch) Points() int { return p.PointsY * p.PointsX }

// Patch returns the patch for so many points along each axis that has several taps.
func (c *Convolution) Patch(points int) Patch {
	along := func(a WindowAxis) int { return 1 + (points-1)*flag(a.Size > 1) }
	return Patch{along(c.Y), along(c.X), along(c.Y) - c.Y.Size + 1, along(c.X) - c.X.Size + 1}
}

// Patches returns how many patches cover all output images.
func (c *Convolution) Patches(p Patch) int {
	return c.Batches() * tensor.CeilDiv(c.Y.Output, p.Height) * tensor.CeilDiv(c.X.Output, p.Width)
}

// pointStride rounds up to an odd number of cache lines, so that a patch's points fall into different cache sets.
func pointStride[N sym.Number](floats N) sym.Int {
	const lineFloats = 16
	pairs := sym.Div(sym.CeilDiv(floats, lineFloats), 2)
	return sym.Add(sym.Mul(pairs, 2*lineFloats), lineFloats)
}

// ChannelSteps returns those that a register tile takes over the channels of one point.
func (c *Convolution) ChannelSteps(s Tiling) int { return c.Channels / max(s.StepCodes, 1) }

func (c *Convolution) winogradLaunch(s Tiling) Launch {
	patch, steps := c.Patch(s.Winograd), c.ChannelSteps(s)
	inputPoint, productPoint := pointStride(s.BlockRows*steps).Fix(), pointStride(s.BlockRows*s.Panel()).Fix()
	patches := sym.Dims(c.batchCount(), sym.CeilDiv(c.Y.output, patch.Height), sym.CeilDiv(c.X.output, patch.Width))
	return Launch{
		Family: "winograd",
		Prelude: c.prelude(s) + s.prelude() +
			defineInt("POINTS_Y", patch.PointsY) + defineInt("POINTS_X", patch.PointsX) +
			defineInt("PATCH_Y", patch.Height) + defineInt("PATCH_X", patch.Width),
		Params: append(c.imageParams(s),
			param("channels", steps), param("block_patches", s.BlockRows), param("block_panels", s.BlockPanels),
			param("input_point", inputPoint), param("product_point", productPoint)),
		Tasks:   sym.Mul(sym.CeilDiv(patches.Count(), s.BlockRows), c.columnBlocks(s)),
		Scratch: sym.Of(c.winogradScratch(s)),
	}
}

func (c *Convolution) winogradPack(s Tiling) *Packed {
	patch, width := c.Patch(s.Winograd), s.Panel()
	point := c.Channels * width
	transformed := s.Panels(c.Columns) * patch.Points() * point
	return packed(c.Weights, transformed+s.Panels(c.Columns)*c.Taps()*point, func(dst []float32) {
		c.packTaps(dst[transformed:], s)
		src, rows := tensor.Elements[float32](c.Weights), c.channelsInnermost()
		down, across := weightTransform(patch.PointsY, c.Y.Size), weightTransform(patch.PointsX, c.X.Size)
		taps, half := make([]float32, c.Taps()*point), make([]float32, c.X.Size*point)
		for panel := range s.Panels(c.Columns) {
			packPanel(taps, src, rows, c.Columns, c.Depth(), s, panel)
			for i := range down {
				combineParts(half, taps, down[i])
				for j := range across {
					combineParts(dst[(panel*patch.Points()+i*patch.PointsX+j)*point:][:point], half, across[j])
				}
			}
		}
	}, "winograd and taps", s.Winograd, s.Lanes, s.Vectors)
}

// packTaps packs the weights as they are, for the patches that winograd_outliers.h convolves directly.
// The transformed weights cannot stand in: taps recovered from them are rounded, and an outlier would magnify that.
func (c *Convolution) packTaps(dst []float32, s Tiling) {
	packPanels(dst, tensor.Elements[float32](c.Weights), tensor.Axes(c.Depth()), c.Columns, c.Depth(), s)
}

// combineParts sets dst to a weighted sum of the parts of src, each as long as dst.
func combineParts(dst, src []float32, weights []float32) {
	n := len(dst)
	if len(weights) == 3 {
		first, second, third := src[:n], src[n:][:n], src[2*n:][:n]
		a, b, c := weights[0], weights[1], weights[2]
		for i := range dst {
			dst[i] = a*first[i] + b*second[i] + c*third[i]
		}
		return
	}
	clear(dst)
	for part, weight := range weights {
		for i, x := range src[part*n:][:n] {
			dst[i] += weight * x
		}
	}
}
