package tflite

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("IF", asStored, ifThenElse)
	defineMulti("WHILE", asStored, while)
	defineMulti("STABLEHLO_COMPOSITE", asStored, func(o *op) []value { return o.call(o.Builder, 1, o.args) })
}

// call builds the subgraph that a field of the options names.
func (o *op) call(b *ops.Builder, field int, args []value) []value {
	if slices.Contains(args, nil) {
		graph.Failf("a variable in a branch or a loop is not supported")
	}
	return o.frame.call(b, o.frame.subgraphs[o.options.int(field)], args)
}

func passAll(r *ops.Region, outer []value) (own []value) {
	for _, x := range outer {
		own = append(own, r.Pass(x))
	}
	return own
}

func ifThenElse(o *op) []value {
	const thenField, elseField = 0, 1
	condition, args := o.Single(o.args[0]), o.args[1:]
	if _, isKnown := o.Calculate(condition); !isKnown {
		var results []value
		if graph.Catch(func() {
			then, otherwise := o.NewRegion("then"), o.NewRegion("else")
			branches := graph.If{
				Then: then.Finish(o.call(then.Builder, thenField, passAll(then, args)), nil),
				Else: otherwise.Finish(o.call(otherwise.Builder, elseField, passAll(otherwise, args)), nil),
			}
			results = o.Node(branches, append([]value{condition}, then.Args...)...)
		}) == nil {
			return results
		}
	}
	// Branches that differ in shape, or that keep state, get a plan each.
	if o.Known(condition).Int(0) == 0 {
		return o.call(o.Builder, elseField, args)
	}
	return o.call(o.Builder, thenField, args)
}

// while unrolls a loop whose shapes depend on its trips, if those are known.
func while(o *op) []value {
	const conditionField, bodyField = 0, 1
	holds := func(b *ops.Builder, args []value) value { return b.Single(o.call(b, conditionField, args)[0]) }
	var results []value
	failure := graph.Catch(func() {
		r, body := o.NewRegion("body"), o.frame.subgraphs[o.options.int(bodyField)]
		r.Input("", graph.CounterType)
		// What the body hands on as it is stays a constant, if it is one.
		var carried []int
		args := make([]value, len(o.args))
		for i, x := range o.args {
			if body.outputs[i] != body.inputs[i] {
				carried, args[i] = append(carried, i), r.Input("", x.Type)
			}
		}
		for i, x := range o.args {
			if args[i] == nil {
				args[i] = r.Pass(x)
			}
		}
		next := o.call(r.Builder, bodyField, args)
		outputs := append([]value{holds(r.Builder, next)}, tensor.Permute(next, carried)...)
		loop := graph.Loop{Body: r.Finish(outputs, nil), Carried: len(carried)}
		steering := []value{o.Integer(tensor.Int64, math.MaxInt64), holds(o.Builder, o.args)}
		results = slices.Clone(o.args)
		for i, y := range o.Node(loop, slices.Concat(steering, tensor.Permute(o.args, carried), r.Args)...) {
			results[carried[i]] = y
		}
	})
	if failure == nil {
		return results
	}
	for results = o.args; ; results = o.call(o.Builder, bodyField, results) {
		o.Spend(1)
		if condition := holds(o.Builder, results).Constant(); condition == nil {
			graph.Failf("%w", failure)
		} else if condition.Int(0) == 0 {
			return results
		}
	}
}
