package driver

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// foresight lowers shapes ahead of their runs, when they grow in even steps as they do token by token.
// A wrong guess costs only its work: it is used for nothing but the very shape that it was made for.
type foresight struct {
	mu      sync.Mutex
	last    []tensor.Type
	step    []int // that led to last
	pending []*guess
	batch   int // how many guesses were last made at once
}

// maxBatch bounds the pause before a run, and the work that is lost when the steps end.
const maxBatch = 8

type guess struct {
	inputs []tensor.Type
	cancel context.CancelFunc
	done   chan struct{}
	draft  *draft // nil if it failed
}

// take returns the draft for these inputs if they were foreseen next, and otherwise ends all guesses.
func (f *foresight) take(inputs []tensor.Type) *draft {
	f.mu.Lock()
	taken := f.pending
	isRight := len(taken) > 0 && slices.EqualFunc(taken[0].inputs, inputs, tensor.Type.Equal)
	if isRight {
		taken, f.pending = taken[:1], slices.Clone(taken[1:])
	} else {
		f.pending, f.batch = nil, 0
	}
	f.mu.Unlock()
	if isRight {
		<-taken[0].done
		return taken[0].draft
	}
	for _, g := range taken {
		g.cancel()
	}
	for _, g := range taken {
		<-g.done
	}
	return nil
}

// observe notes a new shape, and starts on the next if the same step has led to the last two.
//
// If runs leave a core free, the next shape is lowered there while the present one runs. Otherwise that would hold up
// one of the run's threads, and with it all. So every core then lowers shapes, before the run.
func (f *foresight) observe(
	ctx context.Context, inputs []tensor.Type, runThreads int, lower func(context.Context, []tensor.Type) *draft,
) {
	cores := runtime.GOMAXPROCS(0)
	if runThreads < cores || cores == 1 {
		f.start(inputs, 1, lower)
		return
	}
	for _, g := range f.start(inputs, maxBatch, lower) {
		select {
		case <-g.done:
		case <-ctx.Done():
		}
	}
}

// start returns the guesses that it has begun. They are more each time, up to most.
func (f *foresight) start(inputs []tensor.Type, most int, lower func(context.Context, []tensor.Type) *draft) []*guess {
	f.mu.Lock()
	defer f.mu.Unlock()
	next, step := extrapolate(f.last, inputs)
	isSteady := step != nil && slices.Equal(step, f.step)
	f.last, f.step = inputs, step
	if !isSteady || len(f.pending) > 0 {
		return nil
	}
	f.batch = min(2*max(f.batch, 1), most)
	for range f.batch {
		ctx, cancel := context.WithCancel(context.Background())
		g := &guess{inputs: next, cancel: cancel, done: make(chan struct{})}
		f.pending = append(f.pending, g)
		go func() {
			defer close(g.done)
			defer cancel()
			g.draft = lower(ctx, g.inputs)
		}()
		next, _ = extrapolate(inputs, next)
		inputs = g.inputs
	}
	return f.pending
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
