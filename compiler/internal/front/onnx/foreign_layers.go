package onnx

// OneOutput builds a layer with a single result.
func OneOutput(f func(b Algebra, in []value) value) LayerFunc {
	return func(b Algebra, in []value) []value { return []value{f(b, in)} }
}

// Unary builds a layer with a single input and result.
func Unary(f func(b Algebra, x value) value) LayerFunc {
	return OneOutput(func(b Algebra, in []value) value { return f(b, in[0]) })
}

// Applying builds a layer that is an ONNX operator.
func Applying(operator string, attributes Attributes) LayerFunc {
	return OneOutput(func(b Algebra, in []value) value { return b.Op(operator, attributes, in...) })
}
