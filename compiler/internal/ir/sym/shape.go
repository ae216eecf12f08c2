package sym

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Shape lists the extents of a value, outermost first. Shapes are shared and never modified.
type Shape []Int

// Dims returns the shape of the given extents. Each is an int or an Int, or a list of either, which is spliced in.
func Dims(extents ...any) Shape {
	shape := make(Shape, 0, len(extents))
	for _, extent := range extents {
		switch extent := extent.(type) {
		case int:
			shape = append(shape, Of(extent))
		case Int:
			shape = append(shape, extent)
		case Shape:
			shape = append(shape, extent...)
		case []Int:
			shape = append(shape, extent...)
		case tensor.Shape:
			shape = append(shape, Ints(extent...)...)
		case []int:
			shape = append(shape, Ints(extent...)...)
		default:
			panic(fmt.Sprintf("%T is not an extent", extent))
		}
	}
	return slices.Clip(shape)
}

// Ones returns the shape of one element.
func Ones(rank int) Shape { return slices.Repeat(Shape{Of(1)}, rank) }

// Count returns the number of elements.
func (s Shape) Count() Int {
	count := Of(1)
	for _, extent := range s {
		count = Mul(count, extent)
	}
	return count
}

// IsEmpty reports whether there are no elements. As with Is, what follows a no must be right for none too.
func (s Shape) IsEmpty() bool { return slices.ContainsFunc(s, func(x Int) bool { return x.Is(0) }) }

// IsSingle reports whether there is just one element. What follows a no must be right for one too.
func (s Shape) IsSingle() bool {
	return !slices.ContainsFunc(s, func(x Int) bool { return x.Example() != 1 }) && s.Equal(Ones(len(s)))
}

// Same reports whether both shapes are known to be equal in every run. It records nothing.
func (s Shape) Same(other Shape) bool { return slices.EqualFunc(s, other, Same[Int, Int]) }

// Equal reports whether the shapes are equal, and guards the answer.
func (s Shape) Equal(other Shape) bool {
	if len(s) != len(other) {
		return false
	}
	for axis, extent := range s { // one difference is enough to guard a no
		if extent.Example() != other[axis].Example() {
			return Equal(extent, other[axis])
		}
	}
	return slices.EqualFunc(s, other, Equal[Int, Int])
}

// With returns a copy of s in which one axis has another extent.
func (s Shape) With(axis int, extent Int) Shape {
	changed := slices.Clone(s)
	changed[axis] = extent
	return changed
}

// IsConst reports whether the shape is the same in every run.
func (s Shape) IsConst() bool {
	return !slices.ContainsFunc(s, func(x Int) bool { return !x.IsConst() })
}

// Fix returns the extents, and guards them: see Int.Fix.
func (s Shape) Fix() tensor.Shape { return s.each(Int.Fix) }

// Usual returns extents by which to estimate costs. Many usual extents together may be more than a tensor can have,
// or than an int can count, and then the example's stand in.
func (s Shape) Usual() tensor.Shape {
	usual, count := s.each(Int.Usual), 1.0
	for _, extent := range usual {
		count *= float64(extent)
	}
	if count > tensor.MaxBytes {
		return s.Example()
	}
	return usual
}

// Example returns the extents at the scope's example.
func (s Shape) Example() tensor.Shape { return s.each(Int.Example) }

func (s Shape) each(valueOf func(Int) int) tensor.Shape {
	if s == nil {
		return nil
	}
	values := make(tensor.Shape, len(s))
	for i, x := range s {
		values[i] = valueOf(x)
	}
	return values
}

func (s Shape) String() string {
	extents := make([]string, len(s))
	for i, extent := range s {
		extents[i] = extent.String()
	}
	return "[" + strings.Join(extents, ",") + "]"
}

// AppendKey appends bytes that are equal only for equal shapes of one scope.
func (s Shape) AppendKey(key []byte) []byte {
	key = Of(len(s)).AppendKey(key)
	for _, extent := range s {
		key = extent.AppendKey(key)
	}
	return key
}

// Broadcast returns the shape that NumPy's rules give to operands of these shapes, and guards it.
func Broadcast(shapes ...Shape) (Shape, error) {
	rank := 0
	for _, shape := range shapes {
		rank = max(rank, len(shape))
	}
	result := Ones(rank)
	for _, shape := range shapes {
		for i, extent := range shape {
			joined := &result[rank-len(shape)+i]
			switch {
			case Same(*joined, extent):
			case joined.Is(1):
				*joined = extent
			case extent.Is(1):
			case !Equal(*joined, extent):
				return nil, fmt.Errorf("shapes %v do not broadcast", examples(shapes))
			}
		}
	}
	return result, nil
}

func examples(shapes []Shape) (list []tensor.Shape) {
	for _, shape := range shapes {
		list = append(list, shape.Example())
	}
	return list
}

// Type is an element type with a shape.
type Type struct {
	DType tensor.DType
	Shape Shape
}

// TypeOf returns the type of a tensor.
func TypeOf(t tensor.Type) Type { return Type{t.DType, Ints(t.Shape...)} }

// Rank returns the number of axes.
func (t Type) Rank() int { return len(t.Shape) }

// Count returns the number of elements.
func (t Type) Count() Int { return t.Shape.Count() }

// Bytes returns the size of a dense tensor of this type.
func (t Type) Bytes() Int { return Mul(t.Count(), t.DType.Size()) }

// Same reports whether both types are known to be equal in every run. It records nothing.
func (t Type) Same(other Type) bool { return t.DType == other.DType && t.Shape.Same(other.Shape) }

// Equal reports whether the types are equal, and guards the answer.
func (t Type) Equal(other Type) bool { return t.DType == other.DType && t.Shape.Equal(other.Shape) }

// Fix returns the type of a tensor, and guards it: see Int.Fix.
func (t Type) Fix() tensor.Type { return tensor.Type{DType: t.DType, Shape: t.Shape.Fix()} }

// Usual returns a type by which to estimate costs.
func (t Type) Usual() tensor.Type { return tensor.Type{DType: t.DType, Shape: t.Shape.Usual()} }

// Example returns the type at the scope's example.
func (t Type) Example() tensor.Type { return tensor.Type{DType: t.DType, Shape: t.Shape.Example()} }

func (t Type) String() string { return t.DType.String() + t.Shape.String() }

// Check refuses negative extents, and guards against them. It holds the example to the limits on a tensor's size,
// which the runtime does for every other shape.
func (t Type) Check() error {
	for _, extent := range t.Shape {
		if Less(extent, 0) {
			break
		}
	}
	return t.Example().Check()
}
