package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Types of the scalars that steer regions.
var (
	ConditionType = sym.Type{DType: tensor.Bool}
	CounterType   = sym.Type{DType: tensor.Int64}
)

// Region is an operator that holds graphs.
type Region interface {
	Op
	// Bodies returns the graphs in a new list.
	Bodies() []*Graph
	// WithBodies returns the same operator around other graphs.
	WithBodies([]*Graph) Region
	// Steering returns how many of the node's first inputs steer it or are carried. The rest are invariant: they reach
	// every body unchanged, as its last inputs.
	Steering() int
}

// If takes a condition and then the inputs of its branches, which have the same inputs and the same output types.
type If struct{ Then, Else *Graph }

// Infer implements Op.
func (op If) Infer(in []sym.Type) ([]sym.Type, error) {
	out := TypesOf(op.Then.Outputs)
	condition := []sym.Type{ConditionType}
	return out, errors.Join(
		matchTypes("inputs", in, slices.Concat(condition, TypesOf(op.Then.Inputs))),
		matchTypes("inputs", in, slices.Concat(condition, TypesOf(op.Else.Inputs))),
		matchTypes("outputs of the second branch", TypesOf(op.Else.Outputs), out))
}

// Bodies implements Region.
func (op If) Bodies() []*Graph { return []*Graph{op.Then, op.Else} }

// WithBodies implements Region.
func (If) WithBodies(bodies []*Graph) Region { return If{bodies[0], bodies[1]} }

// Steering implements Region.
func (If) Steering() int { return 1 }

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
	Capacity sym.Int
}

// Infer implements Op.
func (op Loop) Infer(in []sym.Type) ([]sym.Type, error) {
	takes, gives := TypesOf(op.Body.Inputs), TypesOf(op.Body.Outputs)
	if op.Carried < 0 || len(takes) <= op.Carried || len(gives) <= op.Carried {
		return nil, fmt.Errorf("the body does not carry %d values", op.Carried)
	}
	out := slices.Clone(takes[1 : 1+op.Carried])
	err := errors.Join(
		matchTypes("counter", takes[:1], []sym.Type{CounterType}),
		matchTypes("inputs", in, slices.Concat([]sym.Type{CounterType, ConditionType}, takes[1:])),
		matchTypes("outputs of the body", gives[:1+op.Carried], slices.Concat([]sym.Type{ConditionType}, out)))
	for _, step := range gives[1+op.Carried:] {
		out = append(out, sym.Type{DType: step.DType, Shape: slices.Concat(sym.Shape{op.Capacity}, step.Shape)})
	}
	return out, err
}

// Bodies implements Region.
func (op Loop) Bodies() []*Graph { return []*Graph{op.Body} }

// WithBodies implements Region.
func (op Loop) WithBodies(bodies []*Graph) Region { return Loop{bodies[0], op.Carried, op.Capacity} }

// Steering implements Region.
func (op Loop) Steering() int { return 2 + op.Carried }

// Call applies a function of the model. Each call has a Body of its own, made for its input types,
// that holds the constant arguments itself.
type Call struct{ Body *Graph }

// Infer implements Op.
func (op Call) Infer(in []sym.Type) ([]sym.Type, error) {
	return TypesOf(op.Body.Outputs), matchTypes("inputs", in, TypesOf(op.Body.Inputs))
}

// Expand implements Composite.
func (op Call) Expand(b *Builder, inputs []*Value) []*Value { return b.Splice(op.Body, inputs) }

// Bodies implements Region.
func (op Call) Bodies() []*Graph { return []*Graph{op.Body} }

// WithBodies implements Region.
func (Call) WithBodies(bodies []*Graph) Region { return Call{bodies[0]} }

// Steering implements Region.
func (Call) Steering() int { return 0 }

// Bodies returns the graphs that an operator holds, or nil if it is no Region.
func Bodies(op Op) []*Graph {
	if region, ok := op.(Region); ok {
		return region.Bodies()
	}
	return nil
}

// cloneOp copies an operator's graphs, since passes change those in place.
func cloneOp(op Op) Op {
	region, ok := op.(Region)
	if !ok {
		return op
	}
	bodies := region.Bodies()
	for i, body := range bodies {
		bodies[i] = body.Clone()
	}
	return region.WithBodies(bodies)
}

func matchTypes(what string, got, want []sym.Type) error {
	if !slices.EqualFunc(got, want, sym.Type.Equal) {
		return fmt.Errorf("%s are %v, not %v", what, got, want)
	}
	return nil
}
