package lower

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// operand is a tensor with its address.
type operand struct {
	cgen.Operand
	ref instr.Ref
}

func rowMajor(ref instr.Ref, typ sym.Type) operand {
	return operand{cgen.Operand{DType: typ.DType, Layout: sym.RowMajor(typ.Shape)}, ref}
}

func (l *lowerer) operand(v *graph.Value) operand {
	return operand{cgen.Operand{DType: v.DType, Layout: v.Place.Layout}, l.ref(v)}
}

// ref returns the address of v's element 0.
func (l *lowerer) ref(v *graph.Value) instr.Ref {
	ref := l.start(v.Place.Storage)
	ref.Offset = sym.Add(ref.Offset, sym.Mul(v.Place.Offset, v.DType.Size()))
	return ref
}

// start returns the address of a storage, which gets its buffer when it is first named.
func (l *lowerer) start(storage *graph.Value) instr.Ref {
	ref, ok := l.storage[storage]
	if !ok {
		if ref = temporary(storage.Name, storage.Bytes()); storage.Constant() != nil {
			ref = l.constant(storage)
		}
		l.storage[storage] = ref
	}
	return ref
}

func (l *lowerer) refs(values []*graph.Value) []instr.Ref {
	refs := make([]instr.Ref, len(values))
	for i, v := range values {
		refs[i] = l.ref(v)
	}
	return refs
}

func temporary[N sym.Number](name string, bytes N) instr.Ref {
	return instr.Ref{Buffer: &instr.Buffer{Name: name, Space: instr.Arena, Size: sym.Of(bytes)}}
}

func (l *lowerer) constant(v *graph.Value) instr.Ref {
	source := v.Constant()
	if v.Place.IsRowMajor() {
		key := instr.WeightKey{Source: source}
		return l.weight(v.Name, key, source.Bytes(), func(dst []byte) { copy(dst, source.Data) })
	}
	order := v.Place.Order()
	key := instr.WeightKey{Source: source, Packing: fmt.Sprint("order", order)}
	return l.weight(v.Name, key, source.Bytes(), func(dst []byte) {
		copy(dst, sym.LayoutOf(source).Transposed(order).Select(source).Data)
	})
}

func (l *lowerer) packed(name string, p *cgen.Packed) instr.Ref {
	typ := tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{p.Floats}}
	return l.weight(name, instr.WeightKey{Source: p.Source, Packing: p.Name}, typ.Bytes(), func(dst []byte) {
		p.Fill(tensor.Elements[float32](&tensor.Tensor{Type: typ, Data: dst}))
	})
}

func (l *lowerer) weight(name string, key instr.WeightKey, bytes int, pack func([]byte)) instr.Ref {
	if l.weights[key] == nil {
		l.weights[key] = &instr.Buffer{
			Name: name, Space: instr.Weights, Size: sym.Of(bytes), Weight: &instr.Weight{Key: key, Pack: pack},
		}
	}
	return instr.Ref{Buffer: l.weights[key]}
}

// weightBytes adds up the constants that a run reads whole, which leaves out the tables that it gathers from.
func weightBytes(g *graph.Graph) (total int) {
	seen := map[*tensor.Tensor]bool{nil: true}
	_ = g.Walk(func(body *graph.Graph) error {
		for _, n := range body.Nodes {
			hasWeights := kind.IsTuned(n) && kind.Of(n) != kind.Attention && graph.AsFused(n).Arity > 1
			if hasWeights && !seen[n.Inputs[1].Constant()] {
				seen[n.Inputs[1].Constant()] = true
				if total += n.Inputs[1].Usual().Bytes(); cgen.IsHalf(n.Inputs[1].Constant()) {
					total -= n.Inputs[1].Usual().Bytes() / 2
				}
			}
		}
		return nil
	})
	return total
}

// value returns a stand-in that lies where the operand does.
func (l *lowerer) value(o operand) *graph.Value {
	v := &graph.Value{Type: sym.Type{DType: o.DType, Shape: o.Shape}}
	v.Place, l.storage[v] = &graph.Place{Storage: v, Layout: sym.Layout{Shape: o.Shape, Strides: o.Strides}}, o.ref
	return v
}
