package program

import (
	"math"
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
)

// An op compiles the current node.
type op func(*compiler) value

var ops = map[string]op{
	"Const": constOp, "VarHandleOp": variable, "VariableV2": variable, "Placeholder": unfed,
	"Cast": func(c *compiler) value { return c.cast(c.arg(0), c.typeAttr("DstT", "")) },

	"Relu": func(c *compiler) value { return c.elementwise(step{kernel: relu}, c.arg(0)) },
	"Abs":  unary(math.Abs), "Neg": unary(negate), "Sign": unary(sign), "Square": unary(square),
	"Floor": unary(math.Floor), "Ceil": unary(math.Ceil), "Round": unary(math.RoundToEven),
	"Sqrt": unary(math.Sqrt), "Rsqrt": unary(rsqrt), "Reciprocal": unary(reciprocal),
	"Exp": unary(math.Exp), "Log": unary(math.Log), "Log1p": unary(math.Log1p),
	"Erf": unary(math.Erf), "Erfc": unary(math.Erfc), "Tanh": unary(math.Tanh), "Sigmoid": unary(sigmoid),
	"Relu6": unary(relu6), "Elu": unary(elu), "Selu": unary(selu), "LeakyRelu": leakyReluOp,
	"Softplus": unary(softplus), "Softsign": unary(softsign), "LogicalNot": unary(isZero),

	"Add": addOp, "AddV2": addOp, "BiasAdd": biasAdd, "AddN": addN,
	"Sub": binary(subtract), "Mul": binary(multiply), "RealDiv": binary(divide), "Div": binary(divide),
	"DivNoNan": binary(divideOrZero), "FloorDiv": binary(floorDivide), "FloorMod": binary(floorModulo),
	"Maximum": binary(math.Max), "Minimum": binary(math.Min), "Pow": binary(math.Pow),
	"SquaredDifference": binary(squaredDifference), "LogicalAnd": binary(math.Min), "LogicalOr": binary(math.Max),
	"Equal": compare(equal), "NotEqual": compare(notEqual), "Less": compare(less), "LessEqual": compare(lessEqual),
	"Greater": compare(greater), "GreaterEqual": compare(greaterEqual), "Select": selectOp, "SelectV2": selectOp,

	"MatMul": matMulOp("transpose_a", "transpose_b"), "BatchMatMulV2": matMulOp("adj_x", "adj_y"),
	"Bucketize": bucketizeOp, "OneHot": oneHot, "Multinomial": multinomial,
	"Sum": reduction(add, 0), "Prod": reduction(multiply, 1), "Mean": mean,
	"Max": reduction(math.Max, math.Inf(-1)), "Min": reduction(math.Min, math.Inf(1)),
	"Any": reduction(math.Max, 0), "All": reduction(math.Min, 1),
	"ArgMax":     func(c *compiler) value { return c.argMax(c.arg(0)) },
	"ArgMin":     func(c *compiler) value { return c.argMax(c.apply(negate, c.arg(0))) },
	"LogSoftmax": func(c *compiler) value { return c.narrow(c.logSoftmax(c.arg(0))) },
	"Softmax":    func(c *compiler) value { return c.narrow(c.apply(math.Exp, c.logSoftmax(c.arg(0)))) },

	"Shape": func(c *compiler) value { return c.intVector(c.typeAttr("out_type", features.Int32), c.arg(0).shape) },
	"Size": func(c *compiler) value {
		return c.constant(c.typeAttr("out_type", features.Int32), nil, float64(c.arg(0).size))
	},
	"Rank": func(c *compiler) value { return c.constant(features.Int32, nil, float64(len(c.arg(0).shape))) },
	"BroadcastArgs": func(c *compiler) value {
		return c.intVector(c.arg(0).typ, c.broadcastShape(c.ints(0), c.ints(1)))
	},
	"BroadcastTo": func(c *compiler) value { return c.broadcast(c.arg(0), c.ints(1)) },
	"Fill":        func(c *compiler) value { return c.broadcast(c.arg(1), c.ints(0)) },
	"Transpose":   func(c *compiler) value { return c.transpose(c.arg(0), c.ints(1)) },
	"ZerosLike":   filledLike(0), "OnesLike": filledLike(1), "Range": rangeOp,
	"Reshape": reshapeOp, "ExpandDims": expandDims, "Squeeze": squeeze, "Tile": tile,
	"ConcatV2": concatOp, "Pack": pack, "Slice": sliceOp, "StridedSlice": stridedSlice, "GatherV2": gatherOp,
}

// splittingOps have several results.
var splittingOps = map[string]func(*compiler) []value{"Unpack": unpack, "Split": split}

func constOp(c *compiler) value {
	t, err := savedmodel.DecodeTensor(c.node.Attr["value"].GetTensor())
	c.check(err)
	return c.constant(t.Type, t.Shape, t.Data...)
}

func variable(c *compiler) value {
	t, err := c.model.Variable(c.node.Name)
	c.check(err)
	return c.constant(t.Type, t.Shape, t.Data...)
}

func unfed(c *compiler) value {
	c.refuse("the signature does not feed it")
	return value{}
}

// narrow rounds the float64 result of a step as its type would have.
func (c *compiler) narrow(x value) value {
	switch x.typ {
	case features.Float64, features.Boolean:
		return x
	case features.Float32:
		return c.elementwise(step{kernel: toFloat32}, x)
	case features.Int8, features.Int16, features.Int32, features.Int64:
		return c.elementwise(step{kernel: toInteger, ints: []int{8 * x.typ.Size(), 1}}, x)
	}
	return c.elementwise(step{kernel: toInteger, ints: []int{8 * x.typ.Size(), 0}}, x)
}

func (c *compiler) cast(x value, to features.Type) value {
	from := x.typ
	x.typ = to
	switch {
	case from == to, from == features.Boolean && to.Size() > 0:
		return x
	case to == features.Boolean:
		return c.apply(isNonzero, x)
	}
	return c.narrow(x)
}

func (c *compiler) elementwise(s step, x value) value {
	s.row, s.rowwise = 1, []bool{true}
	return c.emit(x.typ, x.shape, s, x)
}

func (c *compiler) apply(f func(float64) float64, x value) value {
	return c.elementwise(step{kernel: apply, function: f}, x)
}

func unary(f func(float64) float64) op {
	return func(c *compiler) value { return c.narrow(c.apply(f, c.arg(0))) }
}

// pair prepares two operands for a kernel that repeats a short one.
func (c *compiler) pair(a, b value) (value, value, []int) {
	shape := c.broadcastShape(a.shape, b.shape)
	repeating := func(x value) value {
		trailing := x.shape
		for len(trailing) > 0 && trailing[0] == 1 {
			trailing = trailing[1:]
		}
		if slices.Equal(trailing, shape[len(shape)-len(trailing):]) {
			return x
		}
		return c.broadcast(x, shape)
	}
	return repeating(a), repeating(b), shape
}

func (c *compiler) zip(f func(x, y float64) float64, a, b value) value {
	a, b, shape := c.pair(a, b)
	size := c.elements(shape)
	rowwise := []bool{a.size == size, b.size == size}
	return c.emit(a.typ, shape, step{kernel: zip, function: f, row: 1, rowwise: rowwise}, a, b)
}

func binary(f func(x, y float64) float64) op {
	return func(c *compiler) value { return c.narrow(c.zip(f, c.arg(0), c.arg(1))) }
}

func (c *compiler) test(f func(x, y float64) float64, a, b value) value {
	result := c.zip(f, a, b)
	result.typ = features.Boolean
	return result
}

func compare(f func(x, y float64) float64) op {
	return func(c *compiler) value { return c.test(f, c.arg(0), c.arg(1)) }
}

func (c *compiler) add(x, y value) value {
	a, b, shape := c.pair(x, y)
	if size := c.elements(shape); a.typ == features.Float32 && a.size == size {
		return c.emit(a.typ, shape, step{kernel: addFloat32, row: 1, rowwise: []bool{true, b.size == size}}, a, b)
	}
	return c.narrow(c.zip(add, x, y))
}

func addOp(c *compiler) value { return c.add(c.arg(0), c.arg(1)) }

func biasAdd(c *compiler) value {
	if string(c.node.Attr["data_format"].GetS()) == "NCHW" && len(c.arg(0).shape) > 2 {
		c.refuse("its layout is NCHW (%w)", ErrUnsupported)
	}
	return addOp(c)
}

func addN(c *compiler) value {
	sum := c.arg(0)
	for _, term := range c.args[1:] {
		sum = c.add(sum, term)
	}
	return sum
}

func leakyReluOp(c *compiler) value {
	alpha := float32(0.2)
	if attr := c.node.Attr["alpha"]; attr != nil {
		alpha = attr.GetF()
	}
	return c.narrow(c.zip(leakyRelu, c.arg(0), c.constant(features.Float32, nil, float64(alpha))))
}

func selectOp(c *compiler) value {
	condition, a, b := c.arg(0), c.arg(1), c.arg(2)
	if c.node.Op == "Select" { // the older op lines its condition up with the leading axis
		for len(condition.shape) < len(a.shape) {
			condition.shape = append(slices.Clone(condition.shape), 1)
		}
	}
	return c.where(condition, a, b)
}

func (c *compiler) where(condition, a, b value) value {
	shape := c.broadcastShape(condition.shape, c.broadcastShape(a.shape, b.shape))
	return c.emit(a.typ, shape, step{kernel: choose, selects: true},
		c.broadcast(condition, shape), c.broadcast(a, shape), c.broadcast(b, shape))
}

func matMulOp(transposeA, transposeB string) op {
	return func(c *compiler) value {
		operand := func(i int, transposed string) value {
			x := c.arg(i)
			rank := len(x.shape)
			if rank < 2 {
				c.refuse("input %d has shape %v, which is not a matrix", i, x.shape)
			}
			if c.node.Attr[transposed].GetB() {
				return c.moveLast(x, []int{rank - 2})
			}
			return x
		}
		return c.narrow(c.product(operand(0, transposeA), operand(1, transposeB)))
	}
}

// product multiplies the rows of a by the one matrix in b. Both have two axes or more.
func (c *compiler) product(a, b value) value {
	last := len(a.shape) - 1
	k, n := b.shape[len(b.shape)-2], b.shape[len(b.shape)-1]
	if a.shape[last] != k {
		c.refuse("cannot multiply shapes %v and %v", a.shape, b.shape)
	}
	if b.size != k*n || len(b.shape) > len(a.shape) {
		c.refuse("its second input is a batch of matrices (%w)", c.unsupported)
	}
	shape := append(slices.Clone(a.shape[:last]), n)
	return c.emit(a.typ, shape, step{kernel: matMul, ints: []int{k, n}, row: n, rowwise: []bool{true}}, a, b)
}

func bucketizeOp(c *compiler) value {
	var boundaries []float64
	for _, boundary := range c.node.Attr["boundaries"].GetList().GetF() {
		boundaries = append(boundaries, float64(boundary))
	}
	if !slices.IsSorted(boundaries) {
		c.refuse("its boundaries are not sorted")
	}
	x := c.arg(0)
	return c.emit(features.Int32, x.shape, step{kernel: bucketize, row: 1, rowwise: []bool{true}},
		x, c.constant(features.Float32, []int{len(boundaries)}, boundaries...))
}

func oneHot(c *compiler) value {
	if attr := c.node.Attr["axis"]; attr != nil && attr.GetI() != -1 {
		c.refuse("its axis is not the last (%w)", ErrUnsupported)
	}
	index := c.arg(0)
	index.shape = append(slices.Clone(index.shape), 1)
	hot := c.zip(equal, index, c.intVector(index.typ, count(c.elements([]int{c.scalar(1)}))))
	return c.emit(c.arg(2).typ, hot.shape, step{kernel: choose},
		hot, c.broadcast(c.arg(2), hot.shape), c.broadcast(c.arg(3), hot.shape))
}

func multinomial(c *compiler) value {
	logits, draws := c.arg(0), c.scalar(1)
	if len(logits.shape) != 2 {
		c.refuse("its logits have shape %v, which is not a matrix", logits.shape)
	}
	return c.emit(c.typeAttr("output_dtype", features.Int64), []int{logits.shape[0], draws},
		step{kernel: sample, ints: []int{logits.shape[1], draws}}, logits, c.allocate(features.Float64, nil))
}

// reduce folds x over the axes in input 1, and also returns how many elements each result covers.
func (c *compiler) reduce(x value, f func(x, y float64) float64, initial float64) (value, int) {
	var axes []int
	for _, axis := range c.ints(1) {
		axes = append(axes, c.axis(axis, len(x.shape)))
	}
	return c.fold(x, axes, c.node.Attr["keep_dims"].GetB(), f, initial)
}

func (c *compiler) fold(x value, axes []int, keep bool, f func(x, y float64) float64, initial float64) (value, int) {
	var shape []int
	n := 1
	for axis, extent := range x.shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, extent)
			continue
		}
		n *= extent
		if keep {
			shape = append(shape, 1)
		}
	}
	return c.emit(x.typ, shape, step{kernel: reduce, ints: []int{n}, function: f, row: 1, rowwise: []bool{true}},
		c.moveLast(x, axes), c.constant(x.typ, nil, initial)), n
}

func reduction(f func(x, y float64) float64, initial float64) op {
	return func(c *compiler) value {
		result, _ := c.reduce(c.arg(0), f, initial)
		return c.narrow(result)
	}
}

func mean(c *compiler) value {
	sum, n := c.reduce(c.arg(0), add, 0)
	return c.narrow(c.zip(divide, sum, c.constant(sum.typ, nil, float64(n))))
}

func (c *compiler) argMax(x value) value {
	return c.largest(x, c.axis(c.scalar(1), len(x.shape)), c.typeAttr("output_type", features.Int64))
}

func (c *compiler) largest(x value, axis int, t features.Type) value {
	return c.emit(t, slices.Delete(slices.Clone(x.shape), axis, axis+1),
		step{kernel: argMax, ints: []int{x.shape[axis]}}, c.moveLast(x, []int{axis}))
}

func (c *compiler) logSoftmax(x value) value {
	n := x.shape[c.axis(-1, len(x.shape))]
	return c.emit(x.typ, x.shape, step{kernel: logSoftmax, ints: []int{n}, row: n, rowwise: []bool{true}}, x)
}
