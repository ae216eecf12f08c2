package program

import (
	"math"
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/onnxfile"
)

type onnxOp func(*onnxCompiler) value

// like takes one of TensorFlow's ops that reads no attribute.
func like(same op) onnxOp { return func(o *onnxCompiler) value { return same(o.compiler) } }

var onnxOps = map[string]onnxOp{
	"Constant": (*onnxCompiler).constantOp, "ConstantOfShape": (*onnxCompiler).constantOfShape,
	"Identity": func(o *onnxCompiler) value { return o.arg(0) }, "Dropout": (*onnxCompiler).dropout,
	"Cast":     func(o *onnxCompiler) value { return o.castOp(onnxfile.TypeOf(o.intAttribute("to", 0))) },
	"CastLike": func(o *onnxCompiler) value { return o.castOp(o.arg(1).typ) },

	"Abs": like(unary(math.Abs)), "Neg": like(unary(negate)), "Sign": like(unary(sign)),
	"Floor": like(unary(math.Floor)), "Ceil": like(unary(math.Ceil)), "Round": like(unary(math.RoundToEven)),
	"Sqrt": like(unary(math.Sqrt)), "Reciprocal": like(unary(reciprocal)), "Not": like(unary(isZero)),
	"Exp": like(unary(math.Exp)), "Log": like(unary(math.Log)), "Erf": like(unary(math.Erf)),
	"Sin": like(unary(math.Sin)), "Cos": like(unary(math.Cos)), "Asinh": like(unary(math.Asinh)),
	"Tanh": like(unary(math.Tanh)), "Sigmoid": like(unary(sigmoid)), "Relu": like(ops["Relu"]),
	"Softplus": like(unary(softplus)), "Softsign": like(unary(softsign)),
	"IsNaN": func(o *onnxCompiler) value { return o.test(notEqual, o.arg(0), o.arg(0)) },

	"LeakyRelu": activation(func(o *onnxCompiler, x value) value {
		return o.zip(leakyRelu, x, o.floatAttribute("alpha", 0.01))
	}),
	"PRelu": like(binary(leakyRelu)),
	"Elu": activation(func(o *onnxCompiler, x value) value {
		return o.zip(leakyRelu, o.apply(elu, x), o.floatAttribute("alpha", 1))
	}),
	"Selu": activation(func(o *onnxCompiler, x value) value {
		unscaled := o.zip(leakyRelu, o.apply(elu, x), o.floatAttribute("alpha", 1.6732632))
		return o.zip(multiply, unscaled, o.floatAttribute("gamma", 1.050701))
	}),
	"HardSigmoid": activation(func(o *onnxCompiler, x value) value {
		return o.ramp(x, o.floatAttribute("alpha", 0.2), o.floatAttribute("beta", 0.5))
	}),
	"HardSwish": activation(func(o *onnxCompiler, x value) value {
		return o.zip(multiply, x, o.ramp(x, o.number(1.0/6), o.number(0.5)))
	}),
	"Mish": activation(func(o *onnxCompiler, x value) value {
		return o.zip(multiply, x, o.apply(math.Tanh, o.apply(softplus, x)))
	}),
	"Swish": activation(func(o *onnxCompiler, x value) value {
		return o.zip(multiply, x, o.apply(sigmoid, o.zip(multiply, x, o.floatAttribute("alpha", 1))))
	}),
	"Clip": activation(func(o *onnxCompiler, x value) value {
		return o.zip(math.Min, o.zip(math.Max, x, o.argOr(1, math.Inf(-1))), o.argOr(2, math.Inf(1)))
	}),
	"Gelu":       activation((*onnxCompiler).gelu),
	"LogSoftmax": activation((*onnxCompiler).logSoftmaxOp),
	"Softmax":    activation(func(o *onnxCompiler, x value) value { return o.apply(math.Exp, o.logSoftmaxOp(x)) }),

	"LayerNormalization": activation((*onnxCompiler).layerNormalization),
	"RMSNormalization":   activation((*onnxCompiler).layerNormalization),
	"BatchNormalization": activation((*onnxCompiler).batchNormalization),

	"Add": like(addOp), "Sub": like(binary(subtract)), "Mul": like(binary(multiply)), "Div": like(binary(divide)),
	"Pow": like(binary(math.Pow)), "Mod": (*onnxCompiler).modulo,
	"Sum": variadic(add), "Max": variadic(math.Max), "Min": variadic(math.Min),
	"And": like(binary(math.Min)), "Or": like(binary(math.Max)), "Xor": like(compare(notEqual)),
	"Equal": like(compare(equal)), "Less": like(compare(less)), "LessOrEqual": like(compare(lessEqual)),
	"Greater": like(compare(greater)), "GreaterOrEqual": like(compare(greaterEqual)),
	"Where": func(o *onnxCompiler) value { return o.where(o.arg(0), o.arg(1), o.arg(2)) },

	"MatMul": func(o *onnxCompiler) value { return o.narrow(o.anyProduct(o.arg(0), o.arg(1))) },
	"Gemm":   activation((*onnxCompiler).gemm),

	"ReduceSum": reducing(add, 0), "ReduceProd": reducing(multiply, 1),
	"ReduceMax": reducing(math.Max, math.Inf(-1)), "ReduceMin": reducing(math.Min, math.Inf(1)),
	"ReduceMean": activation(func(o *onnxCompiler, x value) value {
		sum, n := o.reduceOp(x, add, 0)
		return o.zip(divide, sum, o.number(float64(n)))
	}),
	"ReduceL2": activation(func(o *onnxCompiler, x value) value {
		sum, _ := o.reduceOp(o.apply(square, x), add, 0)
		return o.apply(math.Sqrt, sum)
	}),
	"ArgMax": func(o *onnxCompiler) value { return o.argMaxOp(o.arg(0)) },
	"ArgMin": func(o *onnxCompiler) value { return o.argMaxOp(o.apply(negate, o.arg(0))) },

	"Shape": (*onnxCompiler).shapeOp, "Range": like(rangeOp), "Tile": like(tile),
	"Size":    func(o *onnxCompiler) value { return o.constant(features.Int64, nil, float64(o.arg(0).size)) },
	"Reshape": (*onnxCompiler).reshapeOp, "Flatten": (*onnxCompiler).flatten,
	"Squeeze": (*onnxCompiler).squeeze, "Unsqueeze": (*onnxCompiler).unsqueeze,
	"Transpose": (*onnxCompiler).transposeOp, "Expand": (*onnxCompiler).expand, "Concat": (*onnxCompiler).concatOp,
	"Slice": (*onnxCompiler).slice, "Pad": (*onnxCompiler).pad, "OneHot": (*onnxCompiler).oneHot,
	"Gather": (*onnxCompiler).gatherOp, "GatherElements": (*onnxCompiler).gatherElements,
}

// activation rounds only the last of a function's steps, to the type of the first input.
func activation(f func(o *onnxCompiler, x value) value) onnxOp {
	return func(o *onnxCompiler) value {
		result := f(o, o.arg(0))
		result.typ = o.arg(0).typ
		return o.narrow(result)
	}
}

func variadic(f func(x, y float64) float64) onnxOp {
	return activation(func(o *onnxCompiler, x value) value {
		for i := 1; i < len(o.args); i++ {
			x = o.zip(f, x, o.arg(i))
		}
		return x
	})
}

func (o *onnxCompiler) constantOp() value {
	for _, name := range []string{"value", "value_float", "value_int", "value_floats", "value_ints"} {
		a := o.attribute(name)
		switch {
		case a == nil:
		case name == "value":
			return o.tensor(a.T)
		case name == "value_float":
			return o.constant(features.Float32, nil, float64(a.F))
		case name == "value_int":
			return o.constant(features.Int64, nil, float64(a.I))
		case name == "value_floats":
			return o.constant(features.Float32, []int{len(a.Floats)}, widened(a.Floats)...)
		default:
			return o.constant(features.Int64, []int{len(a.Ints)}, widened(a.Ints)...)
		}
	}
	o.refuse("it holds no numbers (%w)", o.unsupported)
	return value{}
}

func widened[T float32 | int64](list []T) (wide []float64) {
	for _, x := range list {
		wide = append(wide, float64(x))
	}
	return wide
}

func (o *onnxCompiler) constantOfShape() value {
	fill := o.constant(features.Float32, nil, 0)
	if attribute := o.attribute("value"); attribute != nil {
		fill = o.reshape(o.tensor(attribute.T), nil)
	}
	return o.broadcast(fill, o.ints(0))
}

func (o *onnxCompiler) dropout() value {
	if o.has(2) && o.scalar(2) != 0 {
		o.refuse("it is in training mode; export the policy in evaluation mode")
	}
	o.attribute("ratio")
	o.attribute("seed")
	return o.arg(0)
}

func (o *onnxCompiler) castOp(to features.Type) value {
	o.attribute("saturate") // these two concern only 8-bit floats
	o.attribute("round_mode")
	if to.Size() == 0 {
		o.refuse("it casts to type %s (%w)", to, o.unsupported)
	}
	return o.cast(o.arg(0), to)
}

func (o *onnxCompiler) ramp(x, slope, offset value) value {
	line := o.zip(add, o.zip(multiply, x, slope), offset)
	return o.zip(math.Min, o.zip(math.Max, line, o.number(0)), o.number(1))
}

func (o *onnxCompiler) gelu(x value) value {
	gate := o.apply(math.Erf, o.zip(divide, x, o.number(math.Sqrt2)))
	if string(o.attribute("approximate").GetS()) == "tanh" {
		cubic := o.zip(add, x, o.zip(multiply, o.zip(math.Pow, x, o.number(3)), o.number(0.044715)))
		gate = o.apply(math.Tanh, o.zip(multiply, cubic, o.number(math.Sqrt(2/math.Pi))))
	}
	return o.zip(multiply, o.zip(multiply, x, o.number(0.5)), o.zip(add, gate, o.number(1)))
}

func (o *onnxCompiler) logSoftmaxOp(x value) value {
	if o.graph.Opset < 13 { // it then covered all axes from the given one
		axis := o.axisAttribute(1, x)
		rows := o.reshape(x, []int{o.elements(x.shape[:axis]), o.elements(x.shape[axis:])})
		return o.reshape(o.logSoftmax(rows), x.shape)
	}
	axis, last := o.axisAttribute(-1, x), len(x.shape)-1
	return o.transpose(o.logSoftmax(o.moveLast(x, []int{axis})), slices.Insert(count(last), axis, last))
}

func (o *onnxCompiler) layerNormalization(x value) value {
	o.attribute("stash_type")
	axes := count(len(x.shape))[o.axisAttribute(-1, x):]
	average := func(x value) value {
		sum, n := o.fold(x, axes, true, add, 0)
		return o.zip(divide, sum, o.number(float64(n)))
	}
	if o.current.Op == "LayerNormalization" {
		x = o.zip(subtract, x, average(x))
	}
	return o.rescale(x, average(o.apply(square, x)), o.arg(1), o.argOr(2, 0))
}

func (o *onnxCompiler) batchNormalization(x value) value {
	o.attribute("momentum")
	o.only("training_mode", 0)
	channels := func(i int) value {
		return o.reshape(o.arg(i), append([]int{o.arg(i).size}, slices.Repeat([]int{1}, max(len(x.shape)-2, 0))...))
	}
	return o.rescale(o.zip(subtract, x, channels(3)), channels(4), channels(1), channels(2))
}

func (o *onnxCompiler) rescale(centred, variance, gain, offset value) value {
	factor := o.apply(rsqrt, o.zip(add, variance, o.floatAttribute("epsilon", 1e-5)))
	return o.zip(add, o.zip(multiply, o.zip(multiply, centred, factor), gain), offset)
}

func (o *onnxCompiler) modulo() value {
	if o.intAttribute("fmod", 0) != 0 {
		return binary(math.Mod)(o.compiler)
	}
	return binary(floorModulo)(o.compiler)
}

// anyProduct is NumPy's matmul.
func (o *onnxCompiler) anyProduct(a, b value) value {
	switch {
	case len(a.shape) == 0 || len(b.shape) == 0:
		o.refuse("cannot multiply shapes %v and %v", a.shape, b.shape)
	case len(b.shape) == 1:
		result := o.anyProduct(a, o.insertAxis(b, 1))
		return o.reshape(result, result.shape[:len(result.shape)-1])
	case len(a.shape) == 1:
		result := o.anyProduct(o.insertAxis(a, 0), b)
		return o.reshape(result, slices.Delete(slices.Clone(result.shape), len(b.shape)-2, len(b.shape)-1))
	case len(b.shape) == 2:
		return o.product(a, b)
	}
	left, right := a.shape[len(a.shape)-2:], b.shape[len(b.shape)-2:]
	batch := o.broadcastShape(a.shape[:len(a.shape)-2], b.shape[:len(b.shape)-2])
	matrices := func(x value, matrix []int) []value {
		n := o.elements(batch)
		return o.split(o.reshape(o.broadcast(x, slices.Concat(batch, matrix)), append([]int{n}, matrix...)), 0, n)
	}
	products := matrices(a, left)
	for i, matrix := range matrices(b, right) {
		products[i] = o.product(products[i], matrix)
	}
	return o.reshape(o.concat(products, 0), slices.Concat(batch, left[:1], right[1:]))
}

func (o *onnxCompiler) gemm(a value) value {
	oriented := func(x value, transposed string) value {
		if o.intAttribute(transposed, 0) != 0 {
			return o.transpose(x, []int{1, 0})
		}
		return o.transpose(x, []int{0, 1})
	}
	result := o.product(oriented(a, "transA"), oriented(o.arg(1), "transB"))
	if alpha := o.floatAttribute("alpha", 1); alpha.constant[0] != 1 {
		result = o.zip(multiply, result, alpha)
	}
	return o.zip(add, result, o.zip(multiply, o.argOr(2, 0), o.floatAttribute("beta", 1)))
}

func (o *onnxCompiler) reduceOp(x value, f func(x, y float64) float64, initial float64) (value, int) {
	axes := o.axes(o.list("axes", 1), len(x.shape))
	if o.intAttribute("noop_with_empty_axes", 0) == 0 && len(axes) == 0 {
		axes = count(len(x.shape))
	}
	if x.typ == features.Boolean {
		initial = truth(initial > 0)
	}
	return o.fold(x, axes, o.intAttribute("keepdims", 1) != 0, f, initial)
}

func reducing(f func(x, y float64) float64, initial float64) onnxOp {
	return activation(func(o *onnxCompiler, x value) value {
		result, _ := o.reduceOp(x, f, initial)
		return result
	})
}

func (o *onnxCompiler) argMaxOp(x value) value {
	axis := o.axisAttribute(0, x)
	n, isLast := x.shape[axis], o.intAttribute("select_last_index", 0) != 0
	if isLast {
		x = o.pick(x, axis, slicePositions(n, 0, 0, -1, true, true))
	}
	result := o.largest(x, axis, features.Int64)
	if isLast {
		result = o.zip(subtract, o.constant(features.Int64, nil, float64(n-1)), result)
	}
	if o.intAttribute("keepdims", 1) != 0 {
		return o.insertAxis(result, axis)
	}
	return result
}
