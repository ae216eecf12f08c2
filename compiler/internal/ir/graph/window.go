package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Window slides over the spatial axes of [N, C, spatial...]. Each list has one entry for each of those axes.
type Window struct {
	Size, Strides, Dilations []int
	Before, After            []int // padding, not negative
}

// NewWindow returns a window of that size with unit strides and dilations and no padding.
func NewWindow(size ...int) Window {
	rank := len(size)
	strides, dilations := slices.Repeat([]int{1}, rank), slices.Repeat([]int{1}, rank)
	return Window{size, strides, dilations, make([]int, rank), make([]int, rank)}
}

// Reach returns how many input positions the window spans along a spatial axis.
func (w Window) Reach(axis int) int { return (w.Size[axis]-1)*w.Dilations[axis] + 1 }

// IsPadded reports whether any axis has padding.
func (w Window) IsPadded() bool {
	return slices.ContainsFunc(slices.Concat(w.Before, w.After), func(pad int) bool { return pad != 0 })
}

// maxWindowField keeps products of two of a window's numbers inside an int.
const maxWindowField = 1 << 30

// slide returns the shape that the window makes of x, with x's batch and channels.
func (w Window) slide(x sym.Shape) (sym.Shape, error) {
	for i, list := range [][]int{w.Size, w.Strides, w.Dilations, w.Before, w.After} {
		if len(list) == 0 || len(list) != len(x)-2 ||
			slices.Min(list) < 0 || i < 3 && slices.Min(list) == 0 || slices.Max(list) > maxWindowField {
			return nil, fmt.Errorf("window %+v does not fit an input of shape %v", w, x)
		}
	}
	shape := slices.Clone(x)
	for axis := range w.Size {
		padded := sym.Add(x[axis+2], w.Before[axis]+w.After[axis])
		if sym.Less(padded, w.Reach(axis)) {
			return nil, fmt.Errorf("a window of size %v is larger than the padded input %v", w.Size, x)
		}
		shape[axis+2] = sym.Add(sym.Div(sym.Sub(padded, w.Reach(axis)), w.Strides[axis]), 1)
	}
	return shape, nil
}

// Conv correlates x [N, C, spatial...], padded with zeros, with weights [M, C/Groups, Size...]. It has no bias.
type Conv struct {
	Window
	Groups int
}

// Infer implements Op.
func (op Conv) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 2), numeric(in)); err != nil {
		return nil, err
	}
	x, w := in[0].Shape, in[1].Shape
	shape, err := op.slide(x)
	if err != nil {
		return nil, err
	}
	if len(w) != len(x) || op.Groups < 1 || !sym.Equal(sym.Mod(w[0], op.Groups), 0) ||
		!sym.Equal(sym.Mul(w[1], op.Groups), x[1]) || !w[2:].Equal(sym.Ints(op.Size...)) {
		return nil, fmt.Errorf("weights %v do not fit input %v with %d groups and a window of %v",
			w, x, op.Groups, op.Size)
	}
	return result(in[0].DType, shape.With(1, w[0])), nil
}

// Pool takes the Max or Sum of each window, channel by channel. Padding takes no part.
type Pool struct {
	Window
	Kind Reduction
}

// Infer implements Op.
func (op Pool) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 1), numeric(in)); err != nil {
		return nil, err
	}
	shape, err := op.slide(in[0].Shape)
	return result(in[0].DType, shape), errors.Join(err, checkKind(op.Kind, in[0].DType, Max, Sum))
}

// WindowOf returns the window of a convolution or a pool, which may be fused or centred.
func WindowOf(n *Node) (_ Window, slides bool) {
	switch op := CoreOf(n).(type) {
	case Conv:
		return op.Window, true
	case Pool:
		return op.Window, true
	}
	return Window{}, false
}

// WithWindow returns an operator that WindowOf accepts, with another window.
func WithWindow(op Op, w Window) Op {
	switch op := op.(type) {
	case Fused:
		return Fused{WithWindow(op.Anchor, w), op.Arity, op.Epilogue}
	case Centered:
		return Centered{WithWindow(op.Product, w)}
	case Conv:
		return Conv{w, op.Groups}
	}
	return Pool{w, op.(Pool).Kind}
}
