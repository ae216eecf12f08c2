package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// AxesFrom lists the axes from first up to a rank.
func AxesFrom(first, rank int) []int { return tensor.Axes(rank)[min(first, rank):] }

// CeilDiv divides, and rounds up.
func CeilDiv(x, y int) int { return (x + y - 1) / y }

// AxisOf checks an axis, and counts a negative one from the end.
func AxisOf(axis, rank int) int {
	if axis < -rank || axis >= rank {
		failf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank
}

// AxesOf applies AxisOf to each of a list of different axes, and keeps their order.
func AxesOf(axes []int, rank int) []int {
	checked := make([]int, 0, min(len(axes), rank))
	for _, axis := range axes {
		if axis = AxisOf(axis, rank); slices.Contains(checked, axis) {
			failf("axis %d is named twice", axis)
		}
		checked = append(checked, axis)
	}
	return checked
}

// Axis is AxisOf for an axis of x.
func (b *Builder) Axis(x value, axis int) int { return AxisOf(axis, x.Rank()) }

func checkRank(x value, rank int) {
	if x.Rank() != rank {
		failf("%v needs rank %d", x.Type, rank)
	}
}
