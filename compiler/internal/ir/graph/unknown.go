package graph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// maxUnknowns is the most numbers that are worth a symbol each, so that fewer can be calculated from them.
const maxUnknowns = 8

// IsList reports whether v is small enough to take part in arithmetic on shapes.
func (v *Value) IsList() bool { return isSmall(v) }

// Assume tells the builders that a list of integers holds these values in every run that passes the guards.
func (v *Value) Assume(values []sym.Int) {
	v.numbers = make([]number, len(values))
	for i, value := range values {
		v.numbers[i] = whole(value)
	}
}

// Unknowns goes back from v through plain arithmetic, and returns the lists of integers at which that starts from
// data. Once they are assumed, Calculate is likely to find v, and whatever else follows from them.
func Unknowns(v *Value) (lists []*Value, ok bool) {
	found := unknowns{}.of(v)
	return found.lists, found.ok
}

type unknowns map[*Value]unknown

type unknown struct {
	lists []*Value
	ok    bool
}

func (seen unknowns) of(v *Value) unknown {
	switch {
	case v.numbers != nil:
		return unknown{ok: true}
	case !isSmall(v):
		return unknown{}
	case v.Constant() != nil:
		return unknown{ok: (&calculator{results: map[*Value][]number{}}).constant(v.Constant()) != nil}
	}
	found, isSeen := seen[v]
	if !isSeen {
		if found = seen.behind(v); !found.ok && (v.DType == tensor.Int64 || v.DType == tensor.Int32) {
			found = unknown{[]*Value{v}, true}
		}
		seen[v] = found
	}
	return found
}

func (seen unknowns) behind(v *Value) (all unknown) {
	if v.Node == nil || len(v.Node.Inputs) == 0 || v.Node.Info().Region {
		return unknown{}
	}
	elements := 0
	for _, input := range v.Node.Inputs {
		found := seen.of(input)
		if !found.ok {
			return unknown{}
		}
		for _, list := range found.lists {
			if !slices.Contains(all.lists, list) {
				all.lists, elements = append(all.lists, list), elements+list.Count().Fix()
			}
		}
	}
	all.ok = elements == 0 || isPlainArithmetic(v.Node) && elements <= max(maxUnknowns, v.Count().Fix())
	return all
}

// isPlainArithmetic reports whether a calculator follows n without guards that real runs would fail.
func isPlainArithmetic(n *Node) bool {
	switch op := n.Op.(type) {
	case View, Concat:
		return true
	case Gather, Scatter:
		return n.Inputs[1].Constant() != nil
	case Map:
		switch single, _ := op.Expr.Single(); single {
		case Add, Sub, Mul, Neg, Abs, Minimum, Maximum, Floor, Ceil, Equal, Select, Cast:
			return true
		case Div, Rem:
			return n.Inputs[1].Constant() != nil
		}
	}
	return false
}

// Recompute repeats the arithmetic on open shapes that gives v, a value of another graph. It returns nil if v is
// anything else. That lets shapes inside a region follow from those outside, and the other way round.
func (b *Builder) Recompute(v *Value) *Value {
	if found := (unknowns{}).of(v); !found.ok || len(found.lists) > 0 || v.Constant() != nil {
		return nil
	}
	if !readsNumbers(v, map[*Value]bool{}) {
		return nil
	}
	return b.recomputed(v, map[*Value]*Value{})
}

func readsNumbers(v *Value, seen map[*Value]bool) bool {
	if v.numbers != nil || seen[v] {
		return v.numbers != nil
	}
	seen[v] = true
	return slices.ContainsFunc(v.Node.Inputs, func(input *Value) bool { return readsNumbers(input, seen) })
}

func (b *Builder) recomputed(v *Value, copies map[*Value]*Value) *Value {
	switch {
	case copies[v] != nil:
	case v.numbers != nil:
		copies[v] = b.Cast(b.Numbers(v.Shape.Fix(), wholes(v.numbers)...), v.DType)
	default:
		inputs := make([]*Value, len(v.Node.Inputs))
		for i, input := range v.Node.Inputs {
			inputs[i] = b.recomputed(input, copies)
		}
		copies[v] = b.Node(v.Node.Op, inputs...)[0]
	}
	return copies[v]
}
