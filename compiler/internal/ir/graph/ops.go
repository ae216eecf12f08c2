package graph

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// OpName returns the name of an operator's type.
func OpName(op Op) string { return reflect.TypeOf(op).Name() }

// Constant has no inputs, and its Value as output.
type Constant struct{ Value *tensor.Tensor }

// Infer implements Op.
func (op Constant) Infer(in []sym.Type) ([]sym.Type, error) {
	return []sym.Type{sym.TypeOf(op.Value.Type)}, arity(in, 0)
}

// Map evaluates Expr at every index. Its inputs have one rank, and are repeated along their axes of extent 1.
type Map struct{ Expr Expr }

// Infer implements Op.
func (op Map) Infer(in []sym.Type) ([]sym.Type, error) {
	if len(in) == 0 {
		return nil, errors.New("no inputs")
	}
	shapes := make([]sym.Shape, len(in))
	for i, t := range in {
		if t.Rank() != in[0].Rank() {
			return nil, fmt.Errorf("inputs %v differ in rank", in)
		}
		shapes[i] = t.Shape
	}
	if err := op.Expr.check(in); err != nil {
		return nil, err
	}
	shape, err := sym.Broadcast(shapes...)
	return result(op.Expr.DType(), shape), err
}

// Reduction is a way to combine elements.
type Reduction string

// The reductions. Over no elements, Max and Min give the type's lowest and highest value (infinite in a float).
// They propagate NaN. ArgMax and ArgMin give the int64 index of the first best element, and NaN is best in both.
const (
	Sum       Reduction = "sum"
	Mean      Reduction = "mean" // floats only
	Product   Reduction = "product"
	Max       Reduction = "max"
	Min       Reduction = "min"
	ArgMax    Reduction = "argmax"
	ArgMin    Reduction = "argmin"
	Overwrite Reduction = "overwrite" // Scatter only: the last update wins
)

// Reduce combines the elements along Axes, which ascend, and leaves them with extent 1.
// ArgMax and ArgMin take one axis.
type Reduce struct {
	Kind Reduction
	Axes []int
}

// Infer implements Op.
func (op Reduce) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 1), computable(in)); err != nil {
		return nil, err
	}
	if err := checkAxes(in[0], op.Axes...); err != nil {
		return nil, err
	}
	dtype, shape := in[0].DType, slices.Clone(in[0].Shape)
	switch op.Kind {
	case ArgMax, ArgMin:
		if len(op.Axes) != 1 || sym.Equal(shape[op.Axes[0]], 0) {
			return nil, fmt.Errorf("%s needs one axis with elements, not axes %v of %v", op.Kind, op.Axes, in[0])
		}
		dtype = tensor.Int64
	case Mean:
		if !dtype.IsFloat() {
			return nil, fmt.Errorf("mean of %v", dtype)
		}
	default:
		if err := checkKind(op.Kind, dtype, Sum, Product, Max, Min); err != nil {
			return nil, err
		}
	}
	for _, axis := range op.Axes {
		shape[axis] = sym.Of(1)
	}
	return result(dtype, shape), nil
}

// Scan gives each element the Sum or Product of itself and all before it along Axis.
type Scan struct {
	Kind Reduction
	Axis int
}

// Infer implements Op.
func (op Scan) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 1), computable(in)); err != nil {
		return nil, err
	}
	return in, errors.Join(checkAxes(in[0], op.Axis), checkKind(op.Kind, in[0].DType, Sum, Product))
}

// MatMul multiplies [..., M, K] by [..., K, N]. The inputs have one rank, and leading axes of extent 1 are repeated.
type MatMul struct{}

// Infer implements Op.
func (MatMul) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 2), numeric(in)); err != nil {
		return nil, err
	}
	a, b := in[0].Shape, in[1].Shape
	rank := len(a)
	if rank < 2 || len(b) != rank || !sym.Equal(a[rank-1], b[rank-2]) {
		return nil, fmt.Errorf("cannot multiply %v by %v", in[0], in[1])
	}
	batch, err := sym.Broadcast(a[:rank-2], b[:rank-2])
	return result(in[0].DType, append(batch, a[rank-2], b[rank-1])), err
}

// Concat joins its inputs along Axis.
type Concat struct{ Axis int }

// Infer implements Op.
func (op Concat) Infer(in []sym.Type) ([]sym.Type, error) {
	if len(in) == 0 {
		return nil, errors.New("no inputs")
	}
	var extent, none sym.Int
	for _, t := range in {
		if err := checkAxes(t, op.Axis); err != nil {
			return nil, err
		}
		if t.DType != in[0].DType || !t.Shape.With(op.Axis, none).Equal(in[0].Shape.With(op.Axis, none)) {
			return nil, fmt.Errorf("cannot join %v and %v along axis %d", in[0], t, op.Axis)
		}
		extent = sym.Add(extent, t.Shape[op.Axis])
	}
	return result(in[0].DType, in[0].Shape.With(op.Axis, extent)), nil
}

// Gather takes data and int64 indices of rank 1, and picks those slices along Axis.
// A negative index counts from the end. One that is out of range fails the run.
type Gather struct{ Axis int }

// Infer implements Op.
func (op Gather) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := arity(in, 2); err != nil {
		return nil, err
	}
	if err := errors.Join(checkAxes(in[0], op.Axis), checkIndices(in[1])); err != nil {
		return nil, err
	}
	return result(in[0].DType, in[0].Shape.With(op.Axis, in[1].Shape[0])), nil
}

// Scatter takes data [N, C], int64 indices [M] and updates [M, C]. It gives a copy of the data in which
// each update, in order, is combined with the row that its index names. Indices are as in Gather.
type Scatter struct{ Kind Reduction }

// Infer implements Op.
func (op Scatter) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 3), computable(in)); err != nil {
		return nil, err
	}
	if err := checkIndices(in[1]); err != nil {
		return nil, err
	}
	data, updates := in[0], in[2]
	if data.Rank() != 2 || !updates.Equal(sym.Type{DType: data.DType, Shape: data.Shape.With(0, in[1].Shape[0])}) {
		return nil, fmt.Errorf("cannot scatter %v into %v at %v", updates, data, in[1])
	}
	return in[:1], checkKind(op.Kind, data.DType, Overwrite, Sum, Product, Max, Min)
}

// Sort gives the int64 indices that order its input along the last axis. It is stable, and NaN is greatest.
type Sort struct{ Descending bool }

// Infer implements Op.
func (Sort) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 1), computable(in)); err != nil {
		return nil, err
	}
	return result(tensor.Int64, in[0].Shape), checkAxes(in[0], 0)
}

func result(dtype tensor.DType, shape sym.Shape) []sym.Type {
	return []sym.Type{{DType: dtype, Shape: shape}}
}

func arity(in []sym.Type, want int) error {
	if len(in) != want {
		return fmt.Errorf("takes %d inputs, not %d", want, len(in))
	}
	return nil
}

func computable(in []sym.Type) error {
	for _, t := range in {
		if t.DType.IsHalf() {
			return fmt.Errorf("%v is only stored: cast it to float32 first", t.DType)
		}
	}
	return nil
}

// numeric checks that all inputs have one type, in which arithmetic is defined.
func numeric(in []sym.Type) error {
	for _, t := range in {
		if t.DType != in[0].DType || t.DType == tensor.Bool {
			return fmt.Errorf("inputs %v need one numeric type", in)
		}
	}
	return computable(in)
}

func checkAxes(t sym.Type, axes ...int) error {
	for i, axis := range axes {
		if axis < 0 || axis >= t.Rank() || i > 0 && axis <= axes[i-1] {
			return fmt.Errorf("axes %v do not fit %v", axes, t)
		}
	}
	return nil
}

func checkIndices(t sym.Type) error {
	if t.DType != tensor.Int64 || t.Rank() != 1 {
		return fmt.Errorf("indices are %v, not int64 of rank 1", t)
	}
	return nil
}

func checkKind(kind Reduction, dtype tensor.DType, allowed ...Reduction) error {
	if !slices.Contains(allowed, kind) || dtype == tensor.Bool && (kind == Sum || kind == Product) {
		return fmt.Errorf("cannot take the %s of %v", kind, dtype)
	}
	return nil
}
