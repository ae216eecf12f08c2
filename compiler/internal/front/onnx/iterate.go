package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// iteration describes a graph.Loop whose number of steps is known only at run time.
type iteration struct {
	limit     value // of steps
	condition value // for the first step; nil for true
	capacity  int   // of the stacked results, if there are any
	carried   []value

	// step returns the condition for the next step (nil for true), and then the carried and the stacked results.
	// It reads outer values through r.pass.
	step func(r *region, counter value, carried []value) (condition value, results []value)
}

// iterate returns the last carried values, and then the stacked ones.
func (b *builder) iterate(it iteration) []value {
	orTrue := func(b *builder, condition value) value {
		if condition == nil {
			return b.integer(tensor.Bool, 1)
		}
		return b.single(condition)
	}
	r := b.newRegion("step")
	counter := r.Input("counter", graph.CounterType)
	condition, results := it.step(r, counter, r.inputsLike(it.carried))
	op := graph.Loop{Body: r.Finish(slices.Insert(results, 0, orTrue(r.builder, condition)), nil), Carried: len(it.carried), Capacity: it.capacity}
	return b.Node(op, slices.Concat([]value{b.single(it.limit), orTrue(b, it.condition)}, it.carried, r.args)...)
}

// stackEach stacks the results of count steps.
func (b *builder) stackEach(count int, step func(r *region, counter value) value) value {
	_, stacked := b.repeat(count, nil, func(r *region, counter value, _ []value) (_, rows []value) { return nil, []value{step(r, counter)} })
	return stacked[0]
}

// accumulate carries one value through a number of steps.
func (b *builder) accumulate(steps, start value, step func(r *region, counter, carried value) value) value {
	return b.iterate(iteration{
		limit: steps, carried: []value{start},
		step: func(r *region, counter value, carried []value) (value, []value) {
			return nil, []value{step(r, counter, carried[0])}
		},
	})[0]
}
