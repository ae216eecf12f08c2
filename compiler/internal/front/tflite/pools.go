package tflite

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("MAX_POOL_2D", moved, func(o *op) value {
		y := o.Pool(graph.Max, o.channelsFirst(o.args[0]), o.pooling())
		return o.channelsLast(o.activatedAsStored(y, o.activationAt(poolActivationField)))
	})
	define("AVERAGE_POOL_2D", moved, averagePool)
	define("L2_POOL_2D", reals, func(o *op) value {
		x := o.channelsFirst(o.args[0])
		y := o.Apply(graph.Sqrt, o.Pool(graph.Mean, o.Mul(x, x), o.pooling()))
		return o.channelsLast(o.activated(y, o.activationAt(poolActivationField)))
	})
	define("LOCAL_RESPONSE_NORMALIZATION", reals, func(o *op) value {
		const radiusField, biasField, alphaField, betaField = 0, 1, 2, 3
		t := o.options
		size := 2*t.int(radiusField) + 1
		return o.channelsLast(o.LRN(o.channelsFirst(o.args[0]), ops.LocalResponse{
			Size: size, Alpha: t.float(alphaField) * float64(size), Beta: t.float(betaField), Bias: t.float(biasField),
		}))
	})
}

const poolActivationField = 5

func (o *op) pooling() ops.Pooling {
	const widthField, heightField = 3, 4
	window := o.options.window(0)
	window.Size = []int{o.options.int(heightField), o.options.int(widthField)}
	return ops.Pooling{Window: window}
}

// activatedAsStored applies an activation to what the node's result holds, be that codes or numbers.
func (o *op) activatedAsStored(y value, a activation) value {
	if a == linear || !o.outputs[0].isQuantized() {
		return o.activated(y, a)
	}
	return o.fixed.Narrow(o.Cast(y, tensor.Int32), o.codesWithin(a.bounds()))
}

// averagePool averages codes as they are, so their ties go away from the code 0 and not from the zero point.
func averagePool(o *op) value {
	x, p, a := o.channelsFirst(o.args[0]), o.pooling(), o.activationAt(poolActivationField)
	if !o.inputs[0].isQuantized() {
		return o.channelsLast(o.activated(o.Pool(graph.Mean, x, p), a))
	}
	image := sym.Dims(1, 1, x.Shape[2:].Fix())
	window := o.Full(tensor.Int32, sym.Dims(1, 1, p.Size), 1)
	_, conv := o.Placed(o.Full(tensor.Int32, image, 1), window, ops.Convolution{Window: p.Window, Groups: 1}, nil)
	counts := o.Node(graph.Pool{Window: conv.Window, Kind: graph.Sum}, o.Full(tensor.Int32, image, 1))[0]
	means := o.fixed.Divided(o.fixed.WindowTotals(x, 0, conv.Window), counts)
	return o.channelsLast(o.fixed.Narrow(means, o.codesWithin(a.bounds())))
}
