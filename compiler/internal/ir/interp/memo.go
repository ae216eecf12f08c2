package interp

import (
	"container/list"
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const (
	// A tensor of up to smallBytes is known by its contents, since each import makes its scalars and shapes anew.
	// A node with only such inputs and outputs is cheaper to compute than to remember.
	smallBytes = 1 << 10

	// The memo holds baseBudget elements, and formsPerWeight for each element of the live weights it has read:
	// enough for a weight that is cast, shifted, scaled, transposed and merged with a batch norm.
	baseBudget     = 1 << 22
	formsPerWeight = 8
)

// memo remembers results by operator and inputs. Over budget, it forgets the least recently used: those are
// the ones that depend on an input shape, since every import reads the weights again.
type memo struct {
	mu      sync.Mutex
	entries map[string]*list.Element
	recent  list.List // of entry, newest first
	held    int       // elements
	budget  int

	// Large tensors are known by number. Weights are held weakly, so that the memo keeps none of them alive.
	results map[*tensor.Tensor]int
	weights map[weak.Pointer[tensor.Tensor]]int
	numbers int
}

type entry struct {
	key    string
	result *tensor.Tensor
}

func newMemo() *memo {
	return &memo{
		entries: map[string]*list.Element{},
		budget:  baseBudget,
		results: map[*tensor.Tensor]int{},
		weights: map[weak.Pointer[tensor.Tensor]]int{},
	}
}

func (m *memo) evaluate(ctx context.Context, n *graph.Node, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	isLarge := func(v *graph.Value) bool { return v.Bytes().Example() > smallBytes }
	if len(in) == 0 || len(n.Outputs) != 1 || n.Info().Region ||
		!isLarge(n.Output()) && !slices.ContainsFunc(n.Inputs, isLarge) {
		return evaluate(ctx, n, in)
	}
	key, result := m.find(n.Op, in)
	if result == nil {
		results, err := evaluate(ctx, n, in)
		if err != nil {
			return nil, err
		}
		// A composite may give back its input, which must not be held.
		result = m.keep(key, results[0].Reshaped(results[0].Shape))
	}
	return []*tensor.Tensor{result}, nil
}

func (m *memo) find(op graph.Op, in []*tensor.Tensor) (string, *tensor.Tensor) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := graph.AppendKey(make([]byte, 0, 64), op)
	for _, t := range in {
		if len(t.Data) <= smallBytes {
			key = append(graph.AppendInts(append(key, '=', byte(t.DType)), t.Shape), t.Data...)
		} else {
			key = binary.AppendUvarint(append(key, '#'), uint64(m.number(t)))
		}
	}
	return string(key), m.touch(string(key))
}

func (m *memo) touch(key string) *tensor.Tensor {
	element, ok := m.entries[key]
	if !ok {
		return nil
	}
	m.recent.MoveToFront(element)
	return element.Value.(entry).result
}

func (m *memo) number(t *tensor.Tensor) int {
	if number, ok := m.results[t]; ok {
		return number
	}
	pointer := weak.Make(t)
	if _, ok := m.weights[pointer]; !ok {
		m.numbers++
		m.weights[pointer] = m.numbers
		m.budget += formsPerWeight * t.Count()
		runtime.AddCleanup(t, func(count int) {
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.weights, pointer)
			m.budget -= formsPerWeight * count
		}, t.Count())
	}
	return m.weights[pointer]
}

// keep returns the result to use, which is another goroutine's if that one was first.
func (m *memo) keep(key string, result *tensor.Tensor) *tensor.Tensor {
	m.mu.Lock()
	defer m.mu.Unlock()
	if first := m.touch(key); first != nil {
		return first
	}
	m.numbers++
	m.results[result] = m.numbers
	m.entries[key] = m.recent.PushFront(entry{key, result})
	m.held += result.Count() + len(key)
	for m.held > m.budget && m.recent.Len() > 1 {
		oldest := m.recent.Remove(m.recent.Back()).(entry)
		delete(m.entries, oldest.key)
		delete(m.results, oldest.result)
		m.held -= oldest.result.Count() + len(oldest.key)
	}
	return result
}
