package ops

// Region builds the body of an If, Loop or Call, which sees only its own inputs.
type Region struct {
	*Builder
	Args   []value         // the outer values that Pass has made inputs, in order
	passed map[value]value // nil if the body is built in line
}

// NewRegion starts the body of an If, Loop or Call.
func (b *Builder) NewRegion(name string) *Region {
	return &Region{Builder: &Builder{b.Nested(name), b.importer, true}, passed: map[value]value{}}
}

// Pass returns the region's own form of an outer value: a copy of a constant or of arithmetic on shapes,
// and otherwise an input after those that it has.
func (r *Region) Pass(outer value) value {
	if r.passed == nil {
		return outer
	}
	inner := r.passed[outer]
	switch {
	case inner != nil:
	case outer.Constant() != nil:
		inner = r.Constant(outer.Constant())
		inner.Name = outer.Name
	default:
		if inner = r.Recompute(outer); inner == nil {
			inner, r.Args = r.Input(outer.Name, outer.Type), append(r.Args, outer)
		}
	}
	r.passed[outer] = inner
	return inner
}

// InputsLike adds an input for each of the values.
func (r *Region) InputsLike(values []value) []value {
	inputs := make([]value, len(values))
	for i, v := range values {
		inputs[i] = r.Input(v.Name, v.Type)
	}
	return inputs
}

// InLine returns a region whose nodes go straight into b's graph.
func (b *Builder) InLine() *Region { return &Region{Builder: b} }
