package caffe

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// geometry is an option with one number for all spatial axes, or one for each.
type geometry struct {
	name    string
	numbers []int
}

// readGeometry also reads the spelling with _h and _w after a stem.
func readGeometry(p *field, name, stem string, fallback int) geometry {
	g := geometry{name, p.ints(name)}
	if height, width := p.has(stem+"_h"), p.has(stem+"_w"); height || width {
		if g.numbers != nil {
			failf("line %d: %s and %s_h or %s_w are both given", p.line, name, stem, stem)
		}
		g.numbers = []int{p.int(stem+"_h", fallback), p.int(stem+"_w", fallback)}
	}
	if g.numbers == nil {
		g.numbers = []int{fallback}
	}
	return g
}

// over returns a number for each axis.
func (g geometry) over(axes int) []int {
	if len(g.numbers) == 1 {
		return slices.Repeat(g.numbers, axes)
	}
	if len(g.numbers) != axes {
		failf("%s is %v, but the input has %d spatial axes", g.name, g.numbers, axes)
	}
	return g.numbers
}

// window is the geometry that convolution and pooling share.
type window struct{ size, stride, pad geometry }

func readWindow(p *field) window {
	return window{
		readGeometry(p, "kernel_size", "kernel", 0), readGeometry(p, "stride", "stride", 1),
		readGeometry(p, "pad", "pad", 0),
	}
}

func (w window) over(axes int) ops.Window {
	if axes < 1 || slices.Min(w.size.numbers) < 1 {
		failf("it needs a kernel_size, and an input with spatial axes")
	}
	return ops.Window{Size: w.size.over(axes), Strides: w.stride.over(axes), Pads: slices.Repeat(w.pad.over(axes), 2)}
}

// convolution also builds Deconvolution and the depthwise layers. Each bottom gives one top, from the same weights.
func convolution(l *layer) build {
	p := l.block("convolution_param")
	w, dilation := readWindow(p), readGeometry(p, "dilation", "dilation", p.int("hole", 1)) // DeepLab's name for it
	outputs, groups := p.count("num_output"), p.int("group", 1)
	axis, hasBias := p.int("axis", 1), p.flag("bias_term", true)
	isTransposed, bottoms := l.kind == "Deconvolution", len(l.bottoms)
	isDepthwise := !isTransposed && l.kind != "Convolution" && !p.has("group")
	filler := p.block("weight_filler")
	isBilinear := filler.text("type") == "bilinear" && !l.isTrained() && !hasBias
	if filler.isEvaluated = isBilinear; !isBilinear {
		l.wantBlobs(1, hasBias)
	}
	arity{bottoms, bottoms}.check("tops", len(l.tops))
	return func(b algebra, in []value) (out []value) {
		for _, x := range in[:bottoms] {
			axis := b.Axis(x, axis)
			leading, channels, groups := x.Shape[:axis], x.Shape[axis].Fix(), groups
			if isDepthwise {
				groups = channels
			}
			if groups < 1 || channels%groups != 0 || outputs%groups != 0 {
				failf("%d groups do not fit %d channels in and %d out", groups, channels, outputs)
			}
			x = b.Shaped(x, leading.Count(), x.Shape[axis:])
			c := ops.Convolution{Window: w.over(x.Rank() - 2), Groups: groups}
			c.Dilations = dilation.over(x.Rank() - 2)
			shape := tensor.Shape{outputs, channels / groups}
			if isTransposed {
				shape = tensor.Shape{channels, outputs / groups}
			}
			shape = append(shape, c.Size...)
			var weights, offsets, y value
			if isBilinear {
				weights = bilinearKernel(b, shape)
			} else {
				weights = blobAs(b, in[bottoms], shape)
			}
			if hasBias {
				offsets = blobAs(b, in[bottoms+1], outputs)
			}
			if isTransposed {
				y = b.ConvTranspose(x, weights, offsets, ops.TransposedConvolution{Convolution: c})
			} else {
				y = b.Conv(x, weights, offsets, c)
			}
			out = append(out, b.Reshape(y, slices.Concat(leading, y.Shape[1:])))
		}
		return out
	}
}

// bilinearKernel is what Caffe's filler of that name gives: the same tent for every pair of channels.
func bilinearKernel(b algebra, shape tensor.Shape) value {
	if len(shape) != 4 || shape[2] != shape[3] {
		failf("a bilinear filler needs a square kernel")
	}
	size := shape[3]
	tent := func(i int) float64 { return 1 - math.Abs(float64(i)-float64(size-1)/2)/float64((size+1)/2) }
	return b.Table(tensor.Float32, shape, func(i int) float64 { return tent(i%size) * tent(i/size%size) })
}

func innerProduct(l *layer) build {
	p := l.block("inner_product_param")
	outputs, axis, isTransposed := p.count("num_output"), p.int("axis", 1), p.flag("transpose", false)
	l.wantBlobs(1, p.flag("bias_term", true))
	return oneTop(func(b algebra, in []value) value {
		x, axis := in[0], b.Axis(in[0], axis)
		if !isTransposed {
			return dense(b, x, axis, outputs, in[1:]...)
		}
		weights := blobAs(b, in[1], x.Shape[axis:].Count(), outputs)
		return b.FullyConnected(x, axis, weights, optionalBias(b, in[2:], outputs))
	})
}

// dense applies a blob [outputs, inputs], and a bias if there is a second, to the axes of x from that one on.
func dense(b algebra, x value, axis, outputs int, blobs ...value) value {
	weights := b.Transpose(blobAs(b, blobs[0], outputs, x.Shape[axis:].Count()), 1, 0)
	return b.FullyConnected(x, axis, weights, optionalBias(b, blobs[1:], outputs))
}

func optionalBias(b algebra, blobs []value, outputs int) value {
	if len(blobs) == 0 {
		return nil
	}
	return blobAs(b, blobs[0], outputs)
}

func embed(l *layer) build {
	p := l.block("embed_param")
	words, width := p.count("input_dim"), p.count("num_output")
	l.wantBlobs(1, p.flag("bias_term", true))
	return oneTop(func(b algebra, in []value) value {
		y := b.Gather(blobAs(b, in[1], words, width), 0, in[0])
		if offsets := optionalBias(b, in[2:], width); offsets != nil {
			return b.Add(y, offsets)
		}
		return y
	})
}
