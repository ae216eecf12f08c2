package host

import (
	"context"
	"fmt"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Request asks for one run of a network.
type Request struct {
	Network  string
	Inputs   []*compiler.Tensor // they are read until the result is delivered
	Priority int                // the lowest number goes first, and equal ones in order of arrival
}

// Result is the outcome of a request that was accepted.
type Result struct {
	Outputs []*compiler.Tensor
	Err     error
}

// Run is Submit that waits for the result.
func (m *Manager) Run(ctx context.Context, r Request) ([]*compiler.Tensor, error) {
	pending, err := m.Submit(ctx, r)
	if err != nil {
		return nil, err
	}
	result := <-pending
	return result.Outputs, result.Err
}

// Submit queues a request, or refuses it at once. The channel gets exactly one result, whether or not it is read.
//
// When ctx ends, a waiting request leaves the queue with that error. One that is running first finishes its part.
func (m *Manager) Submit(ctx context.Context, r Request) (<-chan Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	j := &job{ctx: ctx, result: make(chan Result, 1)}
	for _, t := range r.Inputs {
		j.tensors = append(j.tensors, unwrap(t))
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.find(r.Network)
	if err != nil {
		return nil, err
	}
	if err := n.check(j.tensors); err != nil {
		return nil, fmt.Errorf("network %q: %w", n.name, err)
	}
	if m.waiting == m.queueLimit {
		return nil, fmt.Errorf("%w: %d requests are waiting", ErrQueueFull, m.waiting)
	}
	m.arrivals++
	j.network, j.rank = n, rank{r.Priority, m.arrivals}
	m.enqueue(j)
	return j.result, nil
}

func unwrap(t *compiler.Tensor) *tensor.Tensor {
	if t == nil {
		return nil
	}
	dtype, _ := tensor.ParseDType(string(t.DType()))
	return &tensor.Tensor{Type: tensor.Type{DType: dtype, Shape: t.Shape()}, Data: t.Bytes()}
}

func resultOf(outputs []*tensor.Tensor, err error) Result {
	var wrapped []*compiler.Tensor
	for i := 0; err == nil && i < len(outputs); i++ {
		var t *compiler.Tensor
		t, err = compiler.NewRawTensor(compiler.DType(outputs[i].DType.String()), outputs[i].Shape, outputs[i].Data)
		wrapped = append(wrapped, t)
	}
	if err != nil {
		return Result{Err: err}
	}
	return Result{Outputs: wrapped}
}
