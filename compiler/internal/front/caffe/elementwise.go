package caffe

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func relu(l *layer) build {
	if slope := l.block("relu_param").float("negative_slope", 0); slope != 0 {
		return withAlpha(algebra.LeakyRelu, slope)
	}
	return unary(algebra.Relu)
}

func relu6(l *layer) build {
	l.block("relu6_param") // forks disagree on its options, so all are refused
	return unary(func(b algebra, x value) value { return b.Clamp(x, 0, 6) })
}

func prelu(l *layer) build {
	isShared := l.block("prelu_param").flag("channel_shared", false)
	l.wantBlobs(1, false)
	return oneTop(func(b algebra, in []value) value {
		if isShared {
			return b.PRelu(in[0], blobAs(b, in[1]))
		}
		return b.PRelu(in[0], perChannel(b, in[1], in[0]))
	})
}

func withAlpha(f func(b algebra, x value, alpha float64) value, alpha float64) build {
	return unary(func(b algebra, x value) value { return f(b, x, alpha) })
}

func elu(l *layer) build { return withAlpha(algebra.Elu, l.block("elu_param").float("alpha", 1)) }

func swish(l *layer) build { return withAlpha(algebra.Swish, l.block("swish_param").float("beta", 1)) }

func clip(l *layer) build {
	p := l.block("clip_param")
	p.require("min", "max")
	low, high := p.float("min", 0), p.float("max", 0)
	return unary(func(b algebra, x value) value { return b.Clamp(x, low, high) })
}

func threshold(l *layer) build {
	level := l.block("threshold_param").float("threshold", 0)
	return unary(func(b algebra, x value) value { return b.Cast(b.Apply(graph.Less, b.Scalar(x, level), x), x.DType) })
}

// dropout does nothing, except in Faster R-CNN's fork, which can leave the scaling to test time.
func dropout(l *layer) build {
	p := l.block("dropout_param")
	kept := 1 - p.float("dropout_ratio", 0.5)
	if l.isTraining() && kept != 1 {
		l.refuse("Dropout with phase: TRAIN, which drops elements at random")
	}
	if p.flag("scale_train", true) {
		kept = 1
	}
	return unary(func(b algebra, x value) value { return b.Affine(x, kept, 0) })
}

func power(l *layer) build {
	p := l.block("power_param")
	exponent, factor, shift := p.float("power", 1), p.float("scale", 1), p.float("shift", 0)
	return unary(func(b algebra, x value) value { return b.Power(b.Affine(x, factor, shift), exponent) })
}

// exponentialOptions reads those of Exp and Log. A base of -1 stands for e.
func exponentialOptions(p *field) (logBase, factor, shift float64) {
	if logBase = 1; p.float("base", -1) != -1 {
		logBase = math.Log(p.float("base", -1))
	}
	return logBase, p.float("scale", 1), p.float("shift", 0)
}

func exp(l *layer) build {
	logBase, factor, shift := exponentialOptions(l.block("exp_param"))
	return unary(func(b algebra, x value) value {
		return b.Apply(graph.Exp, b.Affine(x, logBase*factor, logBase*shift))
	})
}

func log(l *layer) build {
	logBase, factor, shift := exponentialOptions(l.block("log_param"))
	return unary(func(b algebra, x value) value {
		return b.Affine(b.Apply(graph.Log, b.Affine(x, factor, shift)), 1/logBase, 0)
	})
}

func eltwise(l *layer) build {
	p := l.block("eltwise_param")
	operations := map[string]graph.ScalarOp{"PROD": graph.Mul, "SUM": graph.Add, "MAX": graph.Maximum}
	op := operations[p.enum("operation", "SUM", "PROD", "SUM", "MAX")]
	coefficients := p.floats("coeff")
	if coefficients != nil && len(coefficients) != len(l.bottoms) {
		failf("it has %d coefficients for %d bottoms", len(coefficients), len(l.bottoms))
	}
	return oneTop(func(b algebra, in []value) value {
		for i, x := range in {
			if x.Rank() != in[0].Rank() {
				failf("its bottoms %v and %v differ in shape", in[0].Type, x.Type)
			}
			if coefficients != nil && op == graph.Add {
				in[i] = b.Affine(x, coefficients[i], 0)
			}
		}
		return b.Combine(op, in)
	})
}

// axpy scales each channel of its second bottom by the first, and adds the third.
func axpy(*layer) build {
	return oneTop(func(b algebra, in []value) value { return b.Add(b.Mul(in[1], b.AlignedAt(in[0], in[1], 0)), in[2]) })
}

func scale(l *layer) build {
	p := l.block("scale_param")
	if p.flag("bias_term", false) {
		return alongAxes(l, p, graph.Mul, graph.Add)
	}
	return alongAxes(l, p, graph.Mul)
}

func bias(l *layer) build { return alongAxes(l, l.block("bias_param"), graph.Add) }

// alongAxes applies each operator in turn with an operand that spans some axes.
// The first may be a bottom; the others are blobs.
func alongAxes(l *layer, p *field, steps ...graph.ScalarOp) build {
	axis, axes, isGiven := p.int("axis", 1), p.int("num_axes", 1), len(l.bottoms) == 2
	first, isFilled := l.constantFiller(p.block("filler"))
	second, isBiasFilled := l.constantFiller(p.block("bias_filler"))
	if isFilled && !isGiven && (len(steps) == 1 || isBiasFilled) {
		return unary(func(b algebra, x value) value {
			return b.Affine(b.Apply(steps[0], x, b.Scalar(x, first)), 1, second*float64(len(steps)-1))
		})
	}
	l.wantBlobs(len(steps)+1-len(l.bottoms), false)
	return oneTop(func(b algebra, in []value) value {
		x, start, shape := in[0], 0, sym.Shape(nil)
		switch {
		case isGiven && in[1].Rank() > 0:
			start, shape = b.Axis(x, axis), in[1].Shape
		case !isGiven && axes != 0:
			if start = b.Axis(x, axis); axes < -1 || start+axes > x.Rank() {
				failf("%v does not have %d axes from axis %d", x.Type, axes, axis)
			}
			if shape = slices.Clone(x.Shape[start:]); axes > 0 {
				shape = shape[:axes]
			}
		}
		for i, op := range steps {
			x = b.Apply(op, x, b.AlignedAt(blobAs(b, in[1+i], shape), x, start))
		}
		return x
	})
}
