package onnx

// delegate builds the newest form of a standard operator on other inputs, with n's attributes. An input may be nil.
func (b *builder) delegate(n *node, operator string, inputs ...value) value {
	return b.delegateAt(n, operator, newestOpset, inputs...)
}

func (b *builder) delegateAt(n *node, operator string, opset int, inputs ...value) value {
	st := *n.step
	st.opset, st.outputs = opset, st.outputs[:1]
	return b.applyStep(&st, n.scope, operator, inputs)[0]
}

// applyStep builds a standard operator for a step that is not in the model. An input may be nil.
func (b *builder) applyStep(st *step, s *scope, operator string, inputs []value) []value {
	n := &node{step: st, scope: s, args: make([]binding, len(inputs))}
	for i, x := range inputs {
		if x != nil {
			n.args[i] = tensorBinding(x, x.DType)
		}
	}
	return lookUpOperator(operator, st.opset)(b, n)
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
