package caffe2

import (
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func reduce(combine ops.Reducer) func(*operator) build {
	return func(o *operator) build {
		axes, keepsAxes := o.ints("axes"), o.flag("keepdims", true)
		return unary(func(b algebra, x value) value {
			if axes == nil {
				return b.ReduceWith(combine, x, tensor.Axes(x.Rank()), keepsAxes)
			}
			return b.ReduceWith(combine, x, axes, keepsAxes)
		})
	}
}

// reduceEnd removes some axes from the front or the back.
func reduceEnd(combine ops.Reducer) func(*operator) build {
	return func(o *operator) build {
		count, isBack := o.int("num_reduce_dim", 1), strings.HasPrefix(o.GetType(), "ReduceBack")
		return unary(func(b algebra, x value) value {
			if count < 0 || count > x.Rank() {
				failf("cannot reduce %d axes of %v", count, x.Type)
			}
			axes := tensor.Axes(x.Rank())[:count]
			if isBack {
				axes = tensor.Axes(x.Rank())[x.Rank()-count:]
			}
			return b.ReduceWith(combine, x, axes, false)
		})
	}
}

func argBest(kind graph.Reduction) func(*operator) build {
	return func(o *operator) build {
		axis, keepsAxis := o.int("axis", -1), o.flag("keepdims", true)
		find := func(b algebra, x value, axes []int) value { return b.Reduce(kind, x, axes...) }
		return unary(func(b algebra, x value) value { return b.ReduceWith(find, x, []int{axis}, keepsAxis) })
	}
}

func topK(o *operator) build {
	count, axis := o.int("k", -1), o.int("axis", -1)
	return func(b algebra, in []value) []value {
		values, places := b.TopK(in[0], b.Axis(in[0], axis), sym.Of(count), true)
		return []value{values, places}
	}
}

// total returns a vector of one element.
func total(b algebra, x value, averages bool) value {
	if averages {
		return b.Reduce(graph.Mean, b.Shaped(x, x.Count()), 0)
	}
	return b.Reduce(graph.Sum, b.Shaped(x, x.Count()), 0)
}

func sumElements(o *operator) build {
	averages := o.flag("average", false) || o.GetType() == "AveragedLoss"
	return unary(func(b algebra, x value) value { return b.Reshape(total(b, x, averages), nil) })
}

// lpNorm takes no root.
func lpNorm(o *operator) build {
	power, averages := o.int("p", 2), o.flag("average", false)
	return unary(func(b algebra, x value) value {
		return total(b, b.Power(b.Apply(graph.Abs, x), float64(power)), averages)
	})
}

func sigmoidCrossEntropy(o *operator) build {
	o.refuseFlags("log_D_trick", "unjoined_lr_loss")
	return single(func(b algebra, in []value) value {
		losses := b.Sub(b.Softplus(in[0]), b.Mul(in[0], in[1]))
		last := b.Axis(losses, -1)
		return b.Reshape(b.Reduce(graph.Mean, losses, last), losses.Shape[:last])
	})
}
