package graph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Constant adds a constant, which must not be modified afterwards.
func (b *Builder) Constant(t *tensor.Tensor) *Value {
	// Most of an export's nodes are constants, so this spares them Node's inference.
	if err := t.Check(); err != nil {
		Failf("%w", err)
	}
	n := b.newNode(Constant{t}, nil, sym.TypeOf(t.Type))
	b.graph.Nodes = append(b.graph.Nodes, n)
	return n.Output()
}

// Scalar adds a rank-0 constant of like's element type.
func (b *Builder) Scalar(like *Value, value float64) *Value {
	return b.Constant(tensor.Scalar(like.DType, value))
}

// Apply applies one scalar operator, other than a cast, with NumPy's broadcasting.
func (b *Builder) Apply(op ScalarOp, operands ...*Value) *Value {
	return b.mapStep(Step{Op: op, DType: resultType(op, operands[len(operands)-1].DType)}, operands...)
}

// Add returns x + y.
func (b *Builder) Add(x, y *Value) *Value { return b.Apply(Add, x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y *Value) *Value { return b.Apply(Sub, x, y) }

// Mul returns x * y.
func (b *Builder) Mul(x, y *Value) *Value { return b.Apply(Mul, x, y) }

// Div returns x / y.
func (b *Builder) Div(x, y *Value) *Value { return b.Apply(Div, x, y) }

// Cast converts x's elements.
func (b *Builder) Cast(x *Value, dtype tensor.DType) *Value {
	if x.DType == dtype {
		return x
	}
	return b.mapStep(Step{Op: Cast, DType: dtype}, x)
}

// RoundedProduct applies that operator.
func (b *Builder) RoundedProduct(x, y *Value) *Value {
	return b.mapStep(Step{Op: RoundedProduct, DType: tensor.Int32}, x, y)
}

// Bitcast reads x's elements as another type of the same size.
func (b *Builder) Bitcast(x *Value, dtype tensor.DType) *Value {
	return b.mapStep(Step{Op: Bitcast, DType: dtype}, x)
}

// Saturate returns the nearest values of a narrow integer type.
func (b *Builder) Saturate(x *Value, dtype tensor.DType) *Value {
	return b.mapStep(Step{Op: Saturate, DType: dtype}, x)
}

// Lookup returns the elements of a short table of integers, at int32 indices.
func (b *Builder) Lookup(table *tensor.Tensor, indices *Value) *Value {
	return b.mapStep(Step{Op: Lookup, DType: table.DType, Table: string(table.Data)}, indices)
}

func (b *Builder) mapStep(step Step, operands ...*Value) *Value {
	expr := make(Expr, 0, len(operands)+1)
	for i, v := range operands {
		expr = append(expr, OperandStep(v.DType, i))
		step.Args[i] = i
	}
	return b.Node(Map{append(expr, step)}, b.alignRanks(operands...)...)[0]
}

func (b *Builder) alignRanks(values ...*Value) []*Value {
	rank := 0
	for _, v := range values {
		rank = max(rank, v.Rank())
	}
	aligned := make([]*Value, len(values))
	for i, v := range values {
		aligned[i] = b.WithRank(v, rank)
	}
	return aligned
}

// WithRank puts axes of extent 1 before x's own until it has at least that rank.
func (b *Builder) WithRank(x *Value, rank int) *Value {
	if x.Rank() >= rank {
		return x
	}
	return b.Reshape(x, append(sym.Ones(rank-x.Rank()), x.Shape...))
}

// Reshape returns x's elements, in row-major order, under another shape.
func (b *Builder) Reshape(x *Value, shape sym.Shape) *Value {
	if _, reshaped := ProducedBy[Reshape](x); reshaped {
		x = x.Node.Inputs[0]
	}
	if x.Shape.Same(shape) {
		return x
	}
	return b.Node(Reshape{shape}, x)[0]
}

// Transpose returns the value whose axis i is x's axis perm[i].
func (b *Builder) Transpose(x *Value, perm ...int) *Value {
	if slices.Equal(perm, tensor.Axes(x.Rank())) {
		return x
	}
	return b.Node(Transpose{perm}, x)[0]
}

// Narrow returns count elements along one axis, from start.
func (b *Builder) Narrow(x *Value, axis int, start, count sym.Int) *Value {
	return b.SliceAxis(x, axis, start, 1, count)
}

// SliceAxis returns count elements along one axis, from start in steps of step.
func (b *Builder) SliceAxis(x *Value, axis int, start sym.Int, step int, count sym.Int) *Value {
	if err := checkAxes(x.Type, axis); err != nil {
		Failf("%w", err)
	}
	if count.Is(0) || count.Is(1) {
		step = 1
	}
	if sym.Same(start, 0) && step == 1 && sym.Same(count, x.Shape[axis]) {
		return x
	}
	op := Slice{make([]sym.Int, x.Rank()), slices.Repeat([]int{1}, x.Rank()), x.Shape.With(axis, count)}
	op.Start[axis], op.Step[axis] = start, step
	return b.Node(op, x)[0]
}

// Broadcast repeats x up to shape, by NumPy's rules.
func (b *Builder) Broadcast(x *Value, shape sym.Shape) *Value {
	if x = b.WithRank(x, len(shape)); x.Shape.Same(shape) {
		return x
	}
	return b.Node(Broadcast{shape}, x)[0]
}

// Concat joins parts along an axis.
func (b *Builder) Concat(axis int, parts ...*Value) *Value {
	infer(Concat{axis}, TypesOf(parts))
	filled := slices.DeleteFunc(slices.Clone(parts), func(v *Value) bool { return v.Shape[axis].Is(0) })
	switch len(filled) {
	case 0:
		return parts[0]
	case 1:
		return filled[0]
	}
	return b.Node(Concat{axis}, filled...)[0]
}

// Reduce combines x's elements along axes, given in any order, and leaves those with extent 1.
func (b *Builder) Reduce(kind Reduction, x *Value, axes ...int) *Value {
	return b.Node(Reduce{kind, slices.Sorted(slices.Values(axes))}, x)[0]
}

// MatMul multiplies matrices of rank 2 or more, broadcasting their leading axes.
func (b *Builder) MatMul(x, y *Value) *Value { return b.Node(MatMul{}, b.alignRanks(x, y)...)[0] }

// Gather replaces one axis of x by the axes of indices, which have any integer type, as NumPy's take does.
func (b *Builder) Gather(x *Value, axis int, indices *Value) *Value {
	flat := b.Reshape(b.Cast(indices, tensor.Int64), sym.Shape{indices.Count()})
	picked := b.Node(Gather{axis}, x, flat)[0]
	return b.Reshape(picked, slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:]))
}

// PerChannel reshapes a vector so that it broadcasts along axis 1 of like.
func (b *Builder) PerChannel(vector, like *Value) *Value {
	if like.Rank() < 2 {
		Failf("%v has no channel axis", like.Type)
	}
	return b.Reshape(vector, sym.Ones(like.Rank()).With(1, vector.Count()))
}
