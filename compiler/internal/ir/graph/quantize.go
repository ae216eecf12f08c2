package graph

import (
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Quantize takes float32 x and scale, and a zero point of an 8-bit or 16-bit integer type. It gives codes of that type:
// round(x / scale) + zero, with ties to even, saturated.
// Scale and zero have x's rank, and repeat along axes of extent 1.
type Quantize struct{}

// Infer implements Op.
func (Quantize) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := checkQuantization(in); err != nil {
		return nil, err
	}
	if in[0].DType != tensor.Float32 || in[2].DType.Size() > 2 {
		return nil, fmt.Errorf("cannot quantise %v to %v", in[0].DType, in[2].DType)
	}
	return result(in[2].DType, in[0].Shape), nil
}

// Expand implements Composite.
func (Quantize) Expand(b *Builder, in []*Value) []*Value {
	steps := b.Apply(Round, b.Div(in[0], in[1]))
	if !isZero(in[2]) {
		steps = b.Add(steps, b.Cast(in[2], tensor.Float32))
	}
	return []*Value{b.Saturate(steps, in[2].DType)}
}

// Dequantize takes integer codes, and a scale and zero point as Quantize does.
// It gives (codes - zero) * scale in float32.
type Dequantize struct{}

// Infer implements Op.
func (Dequantize) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := checkQuantization(in); err != nil {
		return nil, err
	}
	if in[0].DType != in[2].DType {
		return nil, fmt.Errorf("codes of %v have a zero point of %v", in[0].DType, in[2].DType)
	}
	return result(tensor.Float32, in[0].Shape), nil
}

// Expand implements Composite.
func (Dequantize) Expand(b *Builder, in []*Value) []*Value {
	steps := b.Cast(in[0], tensor.Float32)
	if !isZero(in[2]) {
		steps = b.Sub(steps, b.Cast(in[2], tensor.Float32))
	}
	return []*Value{b.Mul(steps, in[1])}
}

func isZero(v *Value) bool {
	return v.Constant() != nil && !slices.ContainsFunc(v.Constant().Data, func(b byte) bool { return b != 0 })
}

func checkQuantization(in []sym.Type) error {
	if err := arity(in, 3); err != nil {
		return err
	}
	x, scale, zero := in[0], in[1], in[2]
	if scale.DType != tensor.Float32 || !zero.DType.IsInteger() ||
		!repeatsTo(scale.Shape, x.Shape) || !repeatsTo(zero.Shape, x.Shape) {
		return fmt.Errorf("a scale of %v and a zero point of %v do not fit %v", scale, zero, x)
	}
	return nil
}

func repeatsTo(from, to sym.Shape) bool {
	_, err := Broadcast{to}.Infer([]sym.Type{{Shape: from}})
	return err == nil
}

// CodeRange returns the lowest and highest value of an integer type.
func CodeRange(dtype tensor.DType) (low, high float64) {
	codes := math.Exp2(float64(8 * dtype.Size()))
	if dtype.IsUnsigned() {
		return 0, codes - 1
	}
	return -codes / 2, codes/2 - 1
}

// Quantize returns x's codes, of the zero point's type. Scale and zero broadcast to x by NumPy's rules.
func (b *Builder) Quantize(x, scale, zero *Value) *Value {
	return b.Node(Quantize{}, x, b.WithRank(scale, x.Rank()), b.WithRank(zero, x.Rank()))[0]
}

// Dequantize is the inverse of Quantize.
func (b *Builder) Dequantize(codes, scale, zero *Value) *Value {
	return b.Node(Dequantize{}, codes, b.WithRank(scale, codes.Rank()), b.WithRank(zero, codes.Rank()))[0]
}
