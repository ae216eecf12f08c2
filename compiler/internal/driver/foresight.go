package driver

import (
	"context"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/tensor"
)

// foresight lowers the next shape while the present one runs, when shapes grow in even steps as they do token by token.
// A wrong guess costs only its work: it is used for nothing but the very shape that it was made for.
type foresight struct {
	mu      sync.Mutex
	last    []tensor.Type
	step    []int // that led to last
	pending *guess
}

type guess struct {
	inputs []tensor.Type
	cancel context.CancelFunc
	done   chan struct{}
	draft  *draft // nil if it failed
}

// take returns the draft for these inputs, if they were foreseen, and ends any other.
func (f *foresight) take(inputs []tensor.Type) *draft {
	f.mu.Lock()
	g := f.pending
	f.pending = nil
	f.mu.Unlock()
	if g == nil {
		return nil
	}
	defer g.cancel()
	isRight := slices.EqualFunc(g.inputs, inputs, tensor.Type.Equal)
	if !isRight {
		g.cancel()
	}
	if <-g.done; !isRight {
		return nil
	}
	return g.draft
}

// observe notes a new shape, and starts on the next if the same step has led to the last two.
func (f *foresight) observe(inputs []tensor.Type, lower func(context.Context, []tensor.Type) *draft) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next, step := extrapolate(f.last, inputs)
	isSteady := step != nil && slices.Equal(step, f.step)
	f.last, f.step = inputs, step
	if !isSteady || f.pending != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	g := &guess{inputs: next, cancel: cancel, done: make(chan struct{})}
	f.pending = g
	go func() {
		defer close(g.done)
		g.draft = lower(ctx, next)
	}()
}

// extrapolate returns the change in each extent, and the types after one more such change. Ranks must not have changed.
func extrapolate(before, now []tensor.Type) (next []tensor.Type, step []int) {
	if !slices.EqualFunc(before, now, func(a, b tensor.Type) bool { return a.Rank() == b.Rank() }) {
		return nil, nil
	}
	for i, typ := range now {
		shape := slices.Clone(typ.Shape)
		for axis := range shape {
			change := shape[axis] - before[i].Shape[axis]
			step = append(step, change)
			shape[axis] += change
		}
		next = append(next, tensor.Type{DType: typ.DType, Shape: shape})
	}
	return next, step
}
