package caffe

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// batchNorm's blobs are sums of means and of variances, and their weight. NVIDIA's fork may add a gain and an offset,
// and then stores the statistics themselves.
func batchNorm(l *layer) build {
	p := l.block("batch_norm_param")
	usesBlobs, epsilon := p.flag("use_global_stats", !l.isTraining()), p.float("eps", 1e-5)
	isAffine := p.flag("scale_bias", false) || p.has("scale_filler") || p.has("bias_filler")
	if isAffine && p.has("filler") { // Intel's fork, whose statistics are sums
		l.refuse("BatchNorm with a filler")
	}
	if isAffine {
		// That fork goes by the phase alone, and has a least epsilon.
		usesBlobs, epsilon = !l.isTraining(), max(epsilon, float64(float32(1e-5)))
		l.wantBlobs(5, false)
	} else if usesBlobs || l.stored != nil {
		l.wantBlobs(3, false)
	}
	return oneTop(func(b algebra, in []value) value {
		x := in[0]
		// DIGITS stored the gain and the offset first.
		if isAffine && in[5].Shape.IsSingle() && sym.Less(1, in[3].Count()) {
			in = []value{x, in[3], in[4], in[5], in[1], in[2]}
		}
		if x.Rank() == 1 {
			x = b.Shaped(x, x.Count(), 1)
		}
		if usesBlobs {
			weight := b.Scalar(x, 1)
			if !isAffine {
				weight = blobAs(b, in[3])
			}
			share := b.KeepWhere(b.Cast(weight, tensor.Bool), b.Div(b.Scalar(x, 1), weight), 0)
			mean, variance := b.Mul(perChannel(b, in[1], x), share), b.Mul(perChannel(b, in[2], x), share)
			factor := b.Div(b.Scalar(x, 1), b.Apply(graph.Sqrt, b.Affine(variance, 1, epsilon)))
			x = b.Add(b.Mul(x, factor), b.Apply(graph.Neg, b.Mul(mean, factor)))
		} else {
			x = b.Normalize(x, slices.Delete(tensor.Axes(x.Rank()), 1, 2), epsilon, true)
		}
		if isAffine {
			x = b.Add(b.Mul(x, perChannel(b, in[4], x)), perChannel(b, in[5], x))
		}
		return b.Reshape(x, in[0].Shape)
	})
}

func lrn(l *layer) build {
	p := l.block("lrn_param")
	size, alpha, beta, offset := p.int("local_size", 5), p.float("alpha", 1), p.float("beta", 0.75), p.float("k", 1)
	if size < 1 || size%2 == 0 {
		p.one("local_size").reject("odd")
	}
	if p.enum("norm_region", "ACROSS_CHANNELS", "ACROSS_CHANNELS", "WITHIN_CHANNEL") == "ACROSS_CHANNELS" {
		options := ops.LocalResponse{Size: size, Alpha: alpha, Beta: beta, Bias: offset}
		return unary(func(b algebra, x value) value { return b.LRN(x, options) })
	}
	// Within a channel, Caffe ignores k.
	w := window{geometry{numbers: []int{size}}, geometry{numbers: []int{1}}, geometry{numbers: []int{size / 2}}}
	return unary(func(b algebra, x value) value {
		base := b.Affine(pool(b, b.Mul(x, x), graph.Mean, w, false), alpha, 1)
		return b.Mul(x, b.Apply(graph.Exp, b.Affine(b.Apply(graph.Log, base), -beta, 0)))
	})
}

// mvn adds its epsilon after the root, and always gives four axes.
func mvn(l *layer) build {
	p := l.block("mvn_param")
	divides, epsilon, first := p.flag("normalize_variance", true), p.float("eps", 1e-9), 2
	if p.flag("across_channels", false) {
		first = 1
	}
	return unary(func(b algebra, x value) value {
		x = b.Shaped(x, x.Shape, sym.Ones(max(4-x.Rank(), 0)))
		axes := tensor.Axes(x.Rank())[first:]
		if x = b.Sub(x, b.Reduce(graph.Mean, x, axes...)); !divides {
			return x
		}
		return b.Div(x, b.Affine(b.Apply(graph.Sqrt, b.Reduce(graph.Mean, b.Mul(x, x), axes...)), 1, epsilon))
	})
}

// normalize divides by the L2 norm of each image or pixel, and applies a learned gain.
func normalize(l *layer) build {
	p := l.block("norm_param")
	if l.kind == "NormalizeBBox" && !l.has("norm_param") {
		p = l.block("normalize_bbox_param")
	}
	isWhole, isShared, epsilon := p.flag("across_spatial", true), p.flag("channel_shared", true), p.float("eps", 1e-10)
	gain, isFilled := l.constantFiller(p.block("scale_filler"))
	// The layer of this name in face-recognition forks has neither options nor weights.
	if !l.isTrained() && len(p.fields) == 0 && !l.has("normalize_param") {
		gain, isFilled = 1, true
	}
	if l.block("normalize_param"); !isFilled {
		l.wantBlobs(1, false)
	}
	return oneTop(func(b algebra, in []value) value {
		x := in[0]
		axes := []int{b.Axis(x, 1)}
		if isWhole {
			axes = tensor.Axes(x.Rank())[1:]
		}
		one := b.Scalar(x, 1)
		norm := b.Apply(graph.Sqrt, b.Affine(b.Reduce(graph.Sum, b.Mul(x, x), axes...), 1, epsilon))
		y := b.Mul(x, b.Div(one, norm))
		switch {
		case isFilled:
			return b.Affine(y, gain, 0)
		case isShared:
			return b.Mul(y, blobAs(b, in[1]))
		}
		return b.Mul(y, perChannel(b, in[1], y))
	})
}

func softmax(l *layer) build {
	axis := l.block("softmax_param").int("axis", 1)
	return unary(func(b algebra, x value) value { return b.Softmax(x, b.Axis(x, axis)) })
}
