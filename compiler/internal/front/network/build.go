package network

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// scope is one import of a model.
type scope struct {
	*Model
	builder  *ops.Builder
	names    map[string]ops.Operand
	position int // the layer that is being built
}

func (m *Model) build(b *ops.Builder, inputs []ops.Operand) []ops.Operand {
	s := &scope{Model: m, builder: b, names: make(map[string]ops.Operand, len(m.lastRead))}
	for i, port := range m.Inputs() {
		s.names[port.Name] = inputs[i]
	}
	defer b.Hold(s.live)()
	for ; s.position < len(m.layers); s.position++ {
		l := m.layers[s.position]
		b.Step(l.label, func(string) string { return m.describe(l) }, func() { s.buildLayer(l) })
	}
	return s.lookUp(m.results)
}

// live lists the values that the current layer, a later one or the outputs read.
func (s *scope) live() (values []value) {
	for name, x := range s.names {
		if s.lastRead[name] >= s.position {
			values = append(values, x.Value)
		}
	}
	return values
}

func (s *scope) lookUp(names []string) (found []ops.Operand) {
	for _, name := range names {
		x, isBound := s.names[name]
		if !isBound {
			w := s.weights[name]
			x = ops.Operand{Value: s.builder.Constant(w.Tensor()), Own: w.DType}
			x.Value.Name, s.names[name] = name, x
		}
		x.Value = s.builder.Settled(x.Value)
		found = append(found, x)
	}
	return found
}

func (s *scope) buildLayer(l *Layer) {
	args := s.lookUp(l.reads)
	in := make([]value, len(args))
	for i, x := range args {
		in[i] = x.Value
	}
	out := l.build(s.builder, in)
	// A layer that works in place and does nothing, as dropout, still passes the name on.
	if len(args) > 0 && len(out) > 0 && out[0] == args[0].Value && l.Inputs[0] == l.Outputs[0] {
		if y := out[0]; y.Name == l.reads[0] && y.Name != l.Inputs[0] {
			y.Name = l.writes[0]
		}
	}
	for i, name := range l.writes {
		if !l.Wants(i) {
			continue
		}
		if i >= len(out) || out[i] == nil {
			graph.Failf("the operator has no output %d", i)
		}
		s.names[name] = ops.Operand{Value: out[i], Own: ownType(out[i], args)}
		ops.Label(out[i], name)
	}
}

// ownType returns the model's own type for a result. One of float32 has that of the first float among the operands.
func ownType(result value, args []ops.Operand) tensor.DType {
	first := slices.IndexFunc(args, func(x ops.Operand) bool { return x.Own.IsFloat() })
	if result.DType == tensor.Float32 && first >= 0 && args[first].Own.IsHalf() {
		return args[first].Own
	}
	return result.DType
}
