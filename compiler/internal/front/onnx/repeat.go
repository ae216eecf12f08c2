package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// maxUnrolledSteps is the most steps for which copies of the body cost less than a loop: streaming models take one.
const maxUnrolledSteps = 2

// stepFunc builds one step of a loop with a fixed number of them. It reads outer values through r.pass.
type stepFunc func(r *region, counter value, state []value) (next, rows []value)

// repeat takes count steps. It returns the last state, and each of the rows stacked along a new first axis.
func (b *builder) repeat(count int, state []value, step stepFunc) (last, stacked []value) {
	if count > 0 && count <= maxUnrolledSteps {
		return b.repeatInLine(count, state, step)
	}
	results := b.iterate(iteration{
		limit: b.integer(tensor.Int64, count), capacity: count, carried: state,
		step: func(r *region, counter value, current []value) (value, []value) {
			next, rows := step(r, counter, current)
			if !slices.EqualFunc(graph.TypesOf(next), graph.TypesOf(state), tensor.Type.Equal) {
				failf("the state changes from %v to %v", graph.TypesOf(state), graph.TypesOf(next))
			}
			return nil, slices.Concat(next, rows)
		},
	})
	return results[:len(state):len(state)], results[len(state):]
}

func (b *builder) repeatInLine(count int, state []value, step stepFunc) (last, stacked []value) {
	var columns [][]value
	for i := range count {
		var rows []value
		state, rows = step(b.inLine(), b.integer(tensor.Int64, i), state)
		if i == 0 {
			columns = make([][]value, len(rows))
		}
		for k, row := range rows {
			columns[k] = append(columns[k], row)
		}
	}
	for _, column := range columns {
		stacked = append(stacked, b.stack(0, column))
	}
	return state, stacked
}

// row returns the slice of an outer value that one step reads: counted from the front, or from the back.
func (r *region) row(outer, counter value, backward bool) value {
	if outer.Shape[0] == 0 {
		return r.full(outer.DType, outer.Shape[1:], 0)
	}
	if backward {
		counter = r.Sub(r.integer(tensor.Int64, outer.Shape[0]-1), counter)
	}
	return r.take(r.pass(outer), 0, counter)
}
