package tflite

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("VAR_HANDLE", asStored, func(o *op) []value {
		o.frame.handles[o.outputs[0]] = o.options.string(0) + "\x00" + o.options.string(1)
		return []value{nil}
	})
	define("READ_VARIABLE", asStored, func(o *op) value { return o.resource(o.outputs[0].blank(o.Builder)).current })
	defineMulti("ASSIGN_VARIABLE", asStored, func(o *op) []value {
		x := o.args[1]
		if !o.frame.isStarting {
			o.resource(o.Full(x.DType, x.Shape, 0)).current = x
			return nil
		}
		o.Known(x)
		o.resource(x)
		return nil
	})
	defineMulti("CALL_ONCE", asStored, func(o *op) []value {
		o.frame.isStarting = true
		o.frame.call(o.Builder, o.frame.subgraphs[o.options.int(0)], nil)
		o.frame.isStarting = false
		return nil
	})
}

// state is the variables of an import, in the order of their places in the model's state.
type state struct {
	variables  []*variable
	byKey      map[any]*variable
	bytes      int
	isStarting bool // an assignment gives a variable its first value
}

// A variable is stored as its bits' difference from its first value, since the state starts as zeros.
type variable struct {
	offset                   int
	first, recalled, current value
}

// blank returns a value of t that stands for zeros.
func (t *declared) blank(b *ops.Builder) value {
	return b.Full(ops.Computed(t.dtype), sym.Ints(t.shape...), float64(t.zero()))
}

func (s *state) variableOf(b *ops.Builder, t *declared) *variable {
	return s.variable(b, t, t.blank(b))
}

// resource returns the variable whose handle is the first input.
func (o *op) resource(first value) *variable {
	name, isKnown := o.frame.handles[o.inputs[0]]
	if !isKnown {
		graph.Failf("its variable does not come straight from a VAR_HANDLE")
	}
	return o.frame.variable(o.Builder, name, first)
}

func (s *state) variable(b *ops.Builder, key any, first value) *variable {
	if b.InRegion() {
		graph.Failf("a variable in a branch or a loop is not supported")
	}
	if s.byKey == nil {
		s.byKey = map[any]*variable{}
	}
	if s.byKey[key] == nil {
		v := &variable{offset: s.bytes, first: first}
		v.recalled = b.Node(graph.Recall{Offset: s.bytes, Type: first.Fix()})[0]
		v.current = v.flipped(b, v.recalled)
		s.variables, s.byKey[key], s.bytes = append(s.variables, v), v, s.bytes+first.Fix().Bytes()
	}
	return s.byKey[key]
}

// flipped goes from a variable's value to its stored form, and back.
func (v *variable) flipped(b *ops.Builder, x value) value {
	if !slices.ContainsFunc(b.Known(v.first).Data, func(bits byte) bool { return bits != 0 }) {
		return x
	}
	if !x.DType.IsFloat() {
		return b.Apply(graph.Xor, x, v.first)
	}
	bits := []tensor.DType{4: tensor.Int32, 8: tensor.Int64}[x.DType.Size()]
	return b.Bitcast(b.Apply(graph.Xor, b.Bitcast(x, bits), b.Bitcast(v.first, bits)), x.DType)
}

// remember stores the variables, and returns a result in a form that keeps that in the graph.
func (s *state) remember(b *ops.Builder, result value) value {
	var stored []value
	for _, v := range s.variables {
		if !v.current.Equal(v.recalled.Type) {
			graph.Failf("a variable changes from %v to %v", v.recalled.Type, v.current.Type)
		}
		if !v.current.Shape.IsEmpty() {
			stored = append(stored, b.Node(graph.Remember{Offset: v.offset}, v.flipped(b, v.current), v.recalled)[0])
		}
	}
	if len(stored) == 0 {
		return result
	}
	return b.After(b.Combine(graph.And, stored), result)
}

// assign gives a new value to an input that is a variable. Any other is read afresh in each run.
func (o *op) assign(i int, x value) {
	if o.inputs[i].isVariable {
		o.frame.variableOf(o.Builder, o.inputs[i]).current = o.Reshape(x, o.args[i].Shape)
	}
}
