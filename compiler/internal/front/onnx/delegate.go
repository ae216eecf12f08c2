package onnx

// delegate builds the newest form of a standard operator on other inputs, with n's attributes. An input may be nil.
func delegate(b *builder, n *node, operator string, inputs ...value) value {
	return delegateAt(b, n, operator, newestOpset, inputs...)
}

func delegateAt(b *builder, n *node, operator string, opset int, inputs ...value) value {
	st := *n.step
	st.opset, st.outputs = opset, st.outputs[:1]
	inner := &node{step: &st, scope: n.scope, args: make([]binding, len(inputs))}
	for i, x := range inputs {
		if x != nil {
			inner.args[i] = tensorBinding(x, x.DType)
		}
	}
	return lookUpOperator(operator, opset)(b, inner)[0]
}

// refuseInputsFrom stops if any input from that one on is given: they select variants that are not implemented.
func (n *node) refuseInputsFrom(first int) {
	for i := first; i < len(n.args); i++ {
		if n.has(i) {
			failf("input %d is not supported", i)
		}
	}
}

// refuseFlags stops if any of the named attributes is positive.
func (n *node) refuseFlags(names ...string) {
	for _, name := range names {
		if n.int(name, 0) > 0 {
			failf("attribute %q is not supported", name)
		}
	}
}
