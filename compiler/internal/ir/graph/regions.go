package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Types of the scalars that steer regions.
var (
	ConditionType = tensor.Type{DType: tensor.Bool}
	CounterType   = tensor.Type{DType: tensor.Int64}
)

// If takes a condition and then the inputs of its branches, which have the same inputs and the same output types.
type If struct{ Then, Else *Graph }

// Infer implements Op.
func (op If) Infer(in []tensor.Type) ([]tensor.Type, error) {
	out := TypesOf(op.Then.Outputs)
	condition := []tensor.Type{ConditionType}
	return out, errors.Join(
		matchTypes("inputs", in, slices.Concat(condition, TypesOf(op.Then.Inputs))),
		matchTypes("inputs", in, slices.Concat(condition, TypesOf(op.Else.Inputs))),
		matchTypes("outputs of the second branch", TypesOf(op.Else.Outputs), out))
}

// Loop runs Body while the counter is under a limit and a condition holds.
//
//	the node takes  limit, condition, carried..., invariant...    and gives  carried..., stacked...
//	Body takes      counter, carried..., invariant...             and gives  condition, carried..., step...
//
// Each step value is stacked along a new first axis of extent Capacity. A loop with step values never runs more than
// Capacity times, and the rows of steps that it does not take are zero.
type Loop struct {
	Body     *Graph
	Carried  int
	Capacity int
}

// Infer implements Op.
func (op Loop) Infer(in []tensor.Type) ([]tensor.Type, error) {
	takes, gives := TypesOf(op.Body.Inputs), TypesOf(op.Body.Outputs)
	if op.Carried < 0 || len(takes) <= op.Carried || len(gives) <= op.Carried {
		return nil, fmt.Errorf("the body does not carry %d values", op.Carried)
	}
	out := slices.Clone(takes[1 : 1+op.Carried])
	err := errors.Join(
		matchTypes("counter", takes[:1], []tensor.Type{CounterType}),
		matchTypes("inputs", in, slices.Concat([]tensor.Type{CounterType, ConditionType}, takes[1:])),
		matchTypes("outputs of the body", gives[:1+op.Carried], slices.Concat([]tensor.Type{ConditionType}, out)))
	for _, step := range gives[1+op.Carried:] {
		out = append(out, tensor.Type{DType: step.DType, Shape: slices.Concat(tensor.Shape{op.Capacity}, step.Shape)})
	}
	return out, err
}

// Call applies a function of the model. Each call has a Body of its own, made for its input types,
// that holds the constant arguments itself.
type Call struct{ Body *Graph }

// Infer implements Op.
func (op Call) Infer(in []tensor.Type) ([]tensor.Type, error) {
	return TypesOf(op.Body.Outputs), matchTypes("inputs", in, TypesOf(op.Body.Inputs))
}

// Expand implements Composite.
func (op Call) Expand(b *Builder, inputs []*Value) []*Value { return b.Splice(op.Body, inputs) }

// Bodies returns the graphs that an operator holds.
func Bodies(op Op) []*Graph {
	switch op := op.(type) {
	case If:
		return []*Graph{op.Then, op.Else}
	case Loop:
		return []*Graph{op.Body}
	case Call:
		return []*Graph{op.Body}
	}
	return nil
}

// cloneOp copies an operator's graphs, since passes change those in place.
func cloneOp(op Op) Op {
	switch op := op.(type) {
	case If:
		return If{op.Then.Clone(), op.Else.Clone()}
	case Loop:
		return Loop{op.Body.Clone(), op.Carried, op.Capacity}
	case Call:
		return Call{op.Body.Clone()}
	}
	return op
}

func matchTypes(what string, got, want []tensor.Type) error {
	if !slices.EqualFunc(got, want, tensor.Type.Equal) {
		return fmt.Errorf("%s are %v, not %v", what, got, want)
	}
	return nil
}
