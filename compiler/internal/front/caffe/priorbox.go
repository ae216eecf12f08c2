package caffe

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// priorBox gives [1, 2, 4*boxes]: the corners of the default boxes around each pixel of a feature map, and their
// variances. It reads only its bottoms' shapes. Pairs here are across and then down.
func priorBox(l *layer) build {
	p := l.block("prior_box_param")
	sizes, clips := priorSizes(p), p.flag("clip", false)
	offset, variances := p.float("offset", 0.5), p.floats("variance")
	statedImage := [2]int{p.int("img_w", p.int("img_size", 0)), p.int("img_h", p.int("img_size", 0))}
	step := float32(p.float("step", 0))
	statedStep := [2]float64{p.float("step_w", step), p.float("step_h", step)}
	if variances == nil {
		variances = []float64{0.1}
	}
	if len(variances) != 1 && len(variances) != 4 {
		failf("it has %d variances, not 1 or 4", len(variances))
	}
	return oneTop(func(b algebra, in []value) value {
		checkImages(in...)
		grid := [2]int{in[0].Shape[3].Fix(), in[0].Shape[2].Fix()}
		count := grid[0] * grid[1] * len(sizes) * 4
		return b.Table(tensor.Float32, tensor.Shape{1, 2, count}, func(i int) float64 {
			if i >= count {
				return variances[i%len(variances)]
			}
			axis, side, size, pixel := i%2, float64(i%4/2)-0.5, sizes[i/4%len(sizes)], i/4/len(sizes)
			image := float64(cmp.Or(statedImage[axis], in[1].Shape[3-axis].Fix()))
			place := float64([2]int{pixel % grid[0], pixel / grid[0]}[axis])
			corner := ((place+offset)*cmp.Or(statedStep[axis], image/float64(grid[axis])) + side*size[axis]) / image
			if clips {
				return min(max(corner, 0), 1)
			}
			return corner
		})
	})
}

// priorSizes lists the width and height of each box around one pixel.
func priorSizes(p *field) (sizes [][2]float64) {
	const maxShapes = 1024
	p.require("min_size")
	least, most := p.floats("min_size"), p.floats("max_size")
	stated, flips := p.floats("aspect_ratio"), p.flag("flip", true)
	if most != nil && len(most) != len(least) || len(least) > maxShapes || len(stated) > maxShapes {
		failf("it has %d min_size, %d max_size and %d aspect_ratio", len(least), len(most), len(stated))
	}
	ratios := []float64{1}
	for _, ratio := range stated {
		if slices.ContainsFunc(ratios, func(seen float64) bool { return math.Abs(seen-ratio) < 1e-6 }) {
			continue
		}
		if ratios = append(ratios, ratio); flips {
			ratios = append(ratios, 1/ratio)
		}
	}
	for i, size := range least {
		size = math.Trunc(size) // as the fork does, and so as its models were trained
		sizes = append(sizes, [2]float64{size, size})
		if most != nil {
			between := math.Sqrt(size * math.Trunc(most[i]))
			sizes = append(sizes, [2]float64{between, between})
		}
		for _, ratio := range ratios[1:] {
			sizes = append(sizes, [2]float64{size * math.Sqrt(ratio), size / math.Sqrt(ratio)})
		}
	}
	return sizes
}
