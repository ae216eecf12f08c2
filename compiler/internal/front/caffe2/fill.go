package caffe2

import (
	"bytes"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/caffe2/caffe2pb"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// givenTypes holds the fills that write a tensor out in full. One of 16-bit floats stores them in 32 bits.
var givenTypes = map[string]tensor.DType{
	"GivenTensorFill": tensor.Float32, "GivenTensorFp16Fill": tensor.Float32, "GivenTensorDoubleFill": tensor.Float64,
	"GivenTensorBoolFill": tensor.Bool, "GivenTensorInt16Fill": tensor.Int16, "GivenTensorIntFill": tensor.Int32,
	"GivenTensorInt64Fill": tensor.Int64, "GivenTensorByteStringToUInt8Fill": tensor.Uint8,
	"Int8GivenTensorFill": tensor.Uint8, "Int8GivenIntTensorFill": tensor.Int32,
}

func isFill(op *caffe2pb.Operator) bool {
	return strings.HasSuffix(op.GetType(), "Fill") && !strings.HasPrefix(op.GetType(), "Lengths")
}

func (o *operator) decodeGiven(dtype tensor.DType) *tensor.Tensor {
	if o.accept("dtype"); o.GetType() == "GivenTensorFill" {
		dtype = o.dtype("dtype", dtype)
	}
	if len(o.Input) == 0 && (o.flag("input_as_shape", false) || o.ints("extra_shape") != nil) {
		failf("input_as_shape and extra_shape need an input")
	}
	typ, values := tensor.Type{DType: dtype, Shape: o.ints("shape")}, o.argument("values")
	if err := typ.Check(); err != nil {
		failf("%w", err)
	}
	floats, ints := values.GetFloats(), values.GetInts()
	raw := slices.Concat(values.GetS(), bytes.Join(values.GetStrings(), nil))
	var stored *tensor.Tensor
	switch {
	case len(ints) > 0:
		stored = tensor.Of(tensor.Shape{len(ints)}, ints)
	case dtype == tensor.Uint8:
		stored = tensor.Of(tensor.Shape{len(raw)}, raw)
	default:
		stored = tensor.Of(tensor.Shape{len(floats)}, floats)
	}
	if stored.Count() != typ.Count() || len(o.Output) != 1 {
		failf("it has %d values for the shape %v, and %d outputs", stored.Count(), typ.Shape, len(o.Output))
	}
	if stored.DType == dtype {
		return stored.Reshaped(typ.Shape)
	}
	t := tensor.New(dtype, typ.Shape)
	for i := range t.Count() {
		t.SetFloat(i, stored.Float(i))
	}
	return t
}

// uniformFill returns the type that a fill gives, if it is known, and its one element, if all are the same.
func (o *operator) uniformFill() (typ tensor.Type, element float64, isUniform bool) {
	if t := o.given; t != nil && t.Count() > 0 {
		return t.Type, t.Float(0), bytes.HasPrefix(t.Data, t.Data[t.DType.Size():])
	}
	if o.GetType() == "ConstantFill" && len(o.Input) == 0 {
		return tensor.Type{DType: o.fillType(), Shape: o.ints("shape")}, o.float("value", 0), true
	}
	return tensor.Type{}, 0, false
}

// givenFill serves a fill that stands in the predict net.
func givenFill(o *operator) build {
	constant, decode := o.given, func(_ algebra, x value) value { return x }
	if o.isInt8() {
		decode = o.quantization().decode
	}
	return single(func(b algebra, _ []value) value { return decode(b, b.Constant(constant)) })
}

func (o *operator) fillType() tensor.DType {
	if a := o.argument("value"); a != nil && a.I != nil {
		return o.dtype("dtype", tensor.Int64)
	}
	return o.dtype("dtype", tensor.Float32)
}

func constantFill(o *operator) build {
	dtype, element := o.fillType(), o.float("value", 0)
	stated, extra, readsShape := o.ints("shape"), o.ints("extra_shape"), o.flag("input_as_shape", false)
	return single(func(b algebra, in []value) value {
		switch {
		case len(in) == 0:
			return b.Full(dtype, sym.Dims(stated), element)
		case readsShape:
			return b.Full(dtype, sym.Dims(b.Sizes(in[0]), extra), element)
		}
		return b.Full(dtype, sym.Dims(in[0].Shape, extra), element)
	})
}
