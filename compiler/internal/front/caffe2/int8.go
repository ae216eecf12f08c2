package caffe2

import (
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// An Int8 blob is held as the floats that its codes stand for. Each Int8 operator is then the float one,
// followed by QuantizeLinear and DequantizeLinear, as in a QDQ model.

// int8Types lists the float operators that have an Int8 form.
var int8Types = strings.Fields(`Add AddRelu AveragePool AveragePoolRelu ChannelShuffle Concat Conv ConvRelu
	ConvTranspose FC Flatten LeakyRelu MaxPool MaxPoolRelu Relu Reshape ResizeNearest RoIAlign Sigmoid Slice Softmax
	Sum SumRelu Transpose`)

func (o *operator) isInt8() bool { return strings.HasPrefix(o.GetType(), "Int8") }

// quantization says that the code q stands for scale * (q - zero).
type quantization struct{ scale, zero float64 }

func (o *operator) quantization() quantization {
	q := quantization{o.float("Y_scale", 1), float64(o.int("Y_zero_point", 0))}
	if !(q.scale > 0) || q.zero < 0 || q.zero > 255 {
		failf("the scale %g or the zero point %g is out of range", q.scale, q.zero)
	}
	return q
}

func (q quantization) decode(b algebra, codes value) value {
	return b.FromCodes(codes, b.Full(tensor.Float32, nil, q.scale), b.Full(codes.DType, nil, q.zero))
}

func (q quantization) round(b algebra, x value) value {
	scale, zero := b.Scalar(x, q.scale), b.Full(tensor.Uint8, nil, q.zero)
	return q.decode(b, b.QuantizeIn(x.DType, x, scale, zero, tensor.Uint8))
}

func int8Quantize(o *operator) build { return unary(o.quantization().round) }

func quantized(d definition) definition {
	prepare := d.prepare
	d.prepare = func(o *operator) build {
		o.refuseFlags("quantize_groupwise")
		if o.flag("dequantize_output", false) || !o.has("Y_scale") {
			return prepare(o)
		}
		return followedBy(prepare(o), o.quantization().round)
	}
	return d
}
