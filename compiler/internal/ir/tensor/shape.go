package tensor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limits on one tensor. They keep every size computation far from overflow.
const (
	MaxRank  = 32
	MaxBytes = 1 << 36
)

// Shape lists a tensor's extents, outermost first. Shapes are shared and never modified.
type Shape []int

// Count returns the number of elements.
func (s Shape) Count() int {
	count := 1
	for _, extent := range s {
		count *= extent
	}
	return count
}

// Equal reports whether both shapes have the same extents.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// With returns a copy of s in which one axis has another extent.
func (s Shape) With(axis, extent int) Shape {
	changed := slices.Clone(s)
	changed[axis] = extent
	return changed
}

func (s Shape) String() string {
	extents := make([]string, len(s))
	for i, extent := range s {
		extents[i] = strconv.Itoa(extent)
	}
	return "[" + strings.Join(extents, ",") + "]"
}

// Type is an element type with a shape.
type Type struct {
	DType DType
	Shape Shape
}

// Rank returns the number of axes.
func (t Type) Rank() int { return len(t.Shape) }

// Count returns the number of elements.
func (t Type) Count() int { return t.Shape.Count() }

// Bytes returns the size of a dense tensor of this type.
func (t Type) Bytes() int { return t.Count() * t.DType.Size() }

// Equal reports whether element type and shape are the same.
func (t Type) Equal(other Type) bool { return t.DType == other.DType && t.Shape.Equal(other.Shape) }

func (t Type) String() string { return t.DType.String() + t.Shape.String() }

// Check refuses negative extents and sizes past the limits. Count and Bytes are exact for a type that passes.
func (t Type) Check() error {
	if t.DType == 0 {
		return fmt.Errorf("shape %v has no element type", t.Shape)
	}
	if t.Rank() > MaxRank {
		return fmt.Errorf("rank %d is past the limit of %d", t.Rank(), MaxRank)
	}
	bytes := t.DType.Size()
	for _, extent := range t.Shape {
		if extent < 0 {
			return fmt.Errorf("%v has a negative extent", t)
		}
		if extent > MaxBytes/bytes {
			return fmt.Errorf("%v is past the limit of %d GiB for one tensor", t, MaxBytes>>30)
		}
		bytes *= max(extent, 1)
	}
	return nil
}
