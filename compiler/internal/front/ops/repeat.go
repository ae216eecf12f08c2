package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// iteration describes a graph.Loop whose number of steps is known only at run time.
type iteration struct {
	limit     value   // of steps
	condition value   // for the first step; nil for true
	capacity  sym.Int // of the stacked results, if there are any
	carried   []value

	// step returns the condition for the next step (nil for true), and then the carried and the stacked results.
	// It reads outer values through r.Pass.
	step func(r *Region, counter value, carried []value) (condition value, results []value)
}

// iterate returns the last carried values, and then the stacked ones.
func (b *Builder) iterate(it iteration) []value {
	orTrue := func(b *Builder, condition value) value {
		if condition == nil {
			return b.Integer(tensor.Bool, 1)
		}
		return b.Single(condition)
	}
	r := b.NewRegion("step")
	counter := r.Input("counter", graph.CounterType)
	condition, results := it.step(r, counter, r.InputsLike(it.carried))
	body := r.Finish(slices.Insert(results, 0, orTrue(r.Builder, condition)), nil)
	op := graph.Loop{Body: body, Carried: len(it.carried), Capacity: it.capacity}
	return b.Node(op, slices.Concat([]value{b.Single(it.limit), orTrue(b, it.condition)}, it.carried, r.Args)...)
}

// stackEach stacks the results of count steps.
func (b *Builder) stackEach(count sym.Int, step func(r *Region, counter value) value) value {
	_, stacked := b.Repeat(count, nil, func(r *Region, counter value, _ []value) (_, rows []value) {
		return nil, []value{step(r, counter)}
	})
	return stacked[0]
}

// accumulate carries one value through a number of steps.
func (b *Builder) accumulate(steps, start value, step func(r *Region, counter, carried value) value) value {
	return b.iterate(iteration{
		limit: steps, carried: []value{start},
		step: func(r *Region, counter value, carried []value) (value, []value) {
			return nil, []value{step(r, counter, carried[0])}
		},
	})[0]
}

const maxUnrolled = 2

// IsUnrolled reports whether copies of the body cost less than a loop of so many steps: streaming models take one.
func IsUnrolled(count sym.Int) bool {
	fixed, isConst := count.Const()
	return isConst && fixed >= 1 && fixed <= maxUnrolled
}

// StepFunc builds one step of a loop whose number of them is an extent. It reads outer values through r.Pass.
type StepFunc func(r *Region, counter value, state []value) (next, rows []value)

// Repeat takes count steps. It returns the last state, and each of the rows stacked along a new first axis.
func (b *Builder) Repeat(count sym.Int, state []value, step StepFunc) (last, stacked []value) {
	if IsUnrolled(count) {
		return b.RepeatInLine(count, state, step)
	}
	var results []value
	err := graph.Catch(func() {
		results = b.iterate(iteration{
			limit: b.Number(count), capacity: count, carried: state,
			step: func(r *Region, counter value, current []value) (value, []value) {
				next, rows := step(r, counter, current)
				if !slices.EqualFunc(graph.TypesOf(next), graph.TypesOf(state), sym.Type.Equal) {
					failf("the state changes from %v to %v", graph.TypesOf(state), graph.TypesOf(next))
				}
				return nil, slices.Concat(next, rows)
			},
		})
	})
	// An open count must work wherever that constant would, and copies of the step ask less of it than a loop does.
	if err != nil && sym.AtMost(count, maxUnrolled) && !sym.Equal(count, 0) {
		return b.RepeatInLine(count, state, step)
	} else if err != nil {
		failf("%w", err)
	}
	return results[:len(state):len(state)], results[len(state):]
}

// RepeatInLine is Repeat with a copy of the step for each time that it is taken.
func (b *Builder) RepeatInLine(count sym.Int, state []value, step StepFunc) (last, stacked []value) {
	var columns [][]value
	for i := range count.Fix() {
		var rows []value
		state, rows = step(b.InLine(), b.Integer(tensor.Int64, i), state)
		if i == 0 {
			columns = make([][]value, len(rows))
		}
		for k, row := range rows {
			columns[k] = append(columns[k], row)
		}
	}
	for _, column := range columns {
		stacked = append(stacked, b.Stack(0, column))
	}
	return state, stacked
}

// Row returns the slice of an outer value that one step reads: counted from the front, or from the back.
func (r *Region) Row(outer, counter value, backward bool) value {
	if outer.Shape[0].Is(0) {
		return r.Full(outer.DType, outer.Shape[1:], 0)
	}
	if backward {
		counter = r.Sub(r.Number(sym.Sub(outer.Shape[0], 1)), counter)
	}
	return r.Take(r.Pass(outer), 0, counter)
}

// Recur takes a step for each row of the sequences. It returns the last state, and the first part of every state,
// stacked. A step sees nothing but its arguments, of which the last are the fixed values.
func (b *Builder) Recur(
	sequences, state, fixed []value, step func(b *Builder, rows, state, fixed []value) []value,
) (last []value, stacked value) {
	count := sequences[0].Shape[0]
	last, outputs := b.Repeat(count, state, func(r *Region, counter value, state []value) (next, outputs []value) {
		var rows, passed []value
		for _, sequence := range sequences {
			rows = append(rows, r.Row(sequence, counter, false))
		}
		for _, x := range fixed {
			passed = append(passed, r.Pass(x))
		}
		next = step(r.Builder, rows, state, passed)
		return next, next[:1]
	})
	return last, outputs[0]
}
