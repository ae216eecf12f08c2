package ops

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Find gives, for each element of x, the place in a list of the last key that equals it, or else the list's length.
// NaN equals NaN.
func (b *Builder) Find(x value, list *tensor.Tensor) value {
	const worthSearching = 12
	if x.DType.IsFloat() != list.DType.IsFloat() {
		failf("the input is %v, and the keys are %v", x.DType, list.DType)
	}
	sought, keyAt := b.Cast(x, tensor.Int64), list.Int
	if x.DType.IsFloat() {
		order := orderOf(x.DType)
		sought = b.Cast(order.keys(b, x, order.greatest), tensor.Int64)
		keyAt = func(i int) int64 {
			if key := list.Float(i); key == key {
				return order.key(key)
			}
			return order.greatest
		}
	}
	number := func(n int) value { return b.Integer(tensor.Int64, n) }
	absent := b.Broadcast(number(list.Count()), x.Shape)
	places := tensor.Axes(list.Count())
	if len(places) < worthSearching {
		found := absent
		for _, place := range places {
			found = b.Where(b.Equal(sought, number(int(keyAt(place)))), number(place), found)
		}
		return found
	}
	slices.SortStableFunc(places, func(i, j int) int { return cmp.Compare(keyAt(i), keyAt(j)) })
	sorted := make([]int, len(places))
	for i, place := range places {
		sorted[i] = int(keyAt(place))
	}
	keys, at := b.Ints(sorted...), b.Broadcast(number(0), x.Shape)
	for step := 1 << (bits.Len(uint(len(places)-1)) - 1); step > 0; step /= 2 {
		further := b.Apply(graph.Minimum, b.Add(at, number(step)), number(len(places)-1))
		at = b.Where(b.AtMost(b.Take(keys, 0, further), sought), further, at)
	}
	return b.Where(b.Equal(b.Take(keys, 0, at), sought), b.Take(b.Ints(places...), 0, at), absent)
}
