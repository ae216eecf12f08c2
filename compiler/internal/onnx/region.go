package onnx

// region builds the body of an If, Loop or Call, which sees only its own inputs.
type region struct {
	*builder
	args   []value // the outer values that pass has made inputs, in order
	passed map[value]value
}

func (b *builder) newRegion(name string) *region {
	return &region{builder: b.nested(name), passed: map[value]value{}}
}

// pass returns the region's own form of an outer value: a copy of a constant, and otherwise an input after those that it has.
func (r *region) pass(outer value) value {
	inner := r.passed[outer]
	switch {
	case inner != nil:
	case outer.Constant() != nil:
		inner = r.Constant(outer.Constant())
		inner.Name = outer.Name
	default:
		inner, r.args = r.Input(outer.Name, outer.Type), append(r.args, outer)
	}
	r.passed[outer] = inner
	return inner
}

// passAll passes the listed names, in order.
func (r *region) passAll(list []string, outer map[string]binding) map[string]binding {
	inner := make(map[string]binding, len(list))
	for _, name := range list {
		if x := outer[name]; !x.isOmitted() {
			inner[name] = binding{value: r.pass(x.tensor()), dtype: x.dtype}
		}
	}
	return inner
}
