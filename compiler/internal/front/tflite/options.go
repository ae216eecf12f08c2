package tflite

import (
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Options change a model as Glow's loader can. Package compiler says what each does.
type Options = struct {
	SignedPorts, FloatInputs, FloatOutputs, FloatSoftmax bool
	BiasTolerance                                        float64
}

// Adapt applies options, before the model is used.
func (m *Model) Adapt(options Options) error {
	m.options = options
	adapt := func(ports []frontend.Port, toFloats bool) {
		for i := range ports {
			switch port := &ports[i]; {
			case port.Scale == 0:
			case toFloats:
				port.DType, port.Scale, port.Zero = tensor.Float32, 0, 0
			case options.SignedPorts && port.DType == tensor.Uint8:
				port.DType, port.Zero = tensor.Int8, port.Zero-signedShift
			}
		}
	}
	adapt(m.signature.Inputs, options.FloatInputs)
	adapt(m.signature.Outputs, options.FloatOutputs)
	if options.BiasTolerance == 0 {
		return nil
	}
	return m.checkBiases(options.BiasTolerance)
}

const signedShift = 128

// fromPort returns the codes that a subgraph takes, for the input that stands for them.
func fromPort(b *ops.Builder, x value, t *declared) value {
	switch {
	case !t.isQuantized() || x.DType == t.dtype:
		return x
	case x.DType == tensor.Float32:
		return (&op{Builder: b}).coded(x, t)
	}
	return shifted(b, x, t.dtype, signedShift)
}

// toPort is the inverse of fromPort.
func toPort(b *ops.Builder, y value, t *declared, port tensor.DType) value {
	switch port {
	case t.dtype:
		return y
	case tensor.Float32:
		return (&op{Builder: b}).real(y, t)
	}
	return shifted(b, y, port, -signedShift)
}

func shifted(b *ops.Builder, codes value, to tensor.DType, by float64) value {
	words := b.Cast(codes, tensor.Int32)
	return b.Saturate(b.Add(words, b.Scalar(words, by)), to)
}

// checkBiases holds each bias to the scale of its layer's sums, which TensorFlow Lite takes it to have.
func (m *Model) checkBiases(tolerance float64) error {
	layers := []string{"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}
	for _, n := range m.subgraphs[0].nodes {
		isPlain := func(t *declared) bool { return !t.isQuantized() }
		if !slices.Contains(layers, n.name) || len(n.inputs) != 3 || slices.ContainsFunc(n.inputs, isPlain) {
			continue
		}
		x, w := n.inputs[0].scales, n.inputs[1].scales
		for i, scale := range n.inputs[2].scales {
			if sums := x[0] * w[i%len(w)]; math.Abs(scale-sums) > tolerance*sums {
				return fmt.Errorf("node %q (%s): the scale of its bias is %g, and that of its sums is %g",
					n.label, n.name, scale, sums)
			}
		}
	}
	return nil
}
