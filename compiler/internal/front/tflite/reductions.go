package tflite

import (
	"math/bits"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("MEAN", asStored, func(o *op) value { return o.total(graph.Mean) })
	define("SUM", asStored, func(o *op) value { return o.total(graph.Sum) })
	define("REDUCE_PROD", reals, func(o *op) value { return o.reduced(ops.Plain(graph.Product)) })
	for name, kind := range map[string]graph.Reduction{
		"REDUCE_MAX": graph.Max, "REDUCE_MIN": graph.Min, "REDUCE_ANY": graph.Max, "REDUCE_ALL": graph.Min,
	} {
		define(name, moved, func(o *op) value { return o.reduced(ops.Plain(kind)) })
	}
	for name, kind := range map[string]graph.Reduction{"ARG_MAX": graph.ArgMax, "ARG_MIN": graph.ArgMin} {
		define(name, asStored, func(o *op) value {
			axis := o.axis(1, o.args[0])
			return o.inOutputType(o.Squeeze(o.Reduce(kind, o.args[0], axis), axis))
		})
	}
	define("CUMSUM", reals, func(o *op) value {
		const exclusiveField, backwardField = 0, 1
		x := o.args[0]
		return o.Cumulate(graph.Sum, x, o.axis(1, x), o.options.flag(exclusiveField), o.options.flag(backwardField))
	})
	defineMulti("TOPK_V2", moved, func(o *op) []value {
		values, indices := o.TopK(o.args[0], o.args[0].Rank()-1, o.Size(o.args[1]), true)
		return []value{values, o.Cast(indices, o.outputs[1].dtype)}
	})
}

// reduced takes an axis that is named twice only once.
func (o *op) reduced(combine ops.Reducer) value {
	x, axes := o.args[0], o.list(1)
	for i := range axes {
		axes[i] = o.Axis(x, axes[i])
	}
	slices.Sort(axes)
	if axes = slices.Compact(axes); o.options.flag(0) {
		return combine(o.Builder, x, axes)
	}
	return o.Squeeze(combine(o.Builder, x, axes), axes...)
}

func (o *op) total(kind graph.Reduction) value {
	switch {
	case o.inputs[0].isQuantized():
	case kind == graph.Mean:
		return o.reduced((*ops.Builder).ReduceMean)
	default:
		return o.reduced(ops.Plain(kind))
	}
	return o.reduced(func(_ *ops.Builder, x value, axes []int) value {
		m := fixed.MultiplierOf(o.inputs[0].scale() / o.outputs[0].scale())
		if count := tensor.Permute(x.Shape, axes).Count().Fix(); kind == graph.Mean && count > 0 {
			shift := min(bits.Len(uint(count))-1, 32, 31+m.Exponent)
			m = fixed.Multiplier{Fraction: int32(int(m.Fraction) << shift / count), Exponent: m.Exponent - shift}
		}
		sums := o.fixed.Total(x, o.inputs[0].zero(), axes)
		return o.fixed.ToCodes(sums, fixed.Factors{List: []fixed.Multiplier{m}}, codesOf(o.outputs[0]))
	})
}
