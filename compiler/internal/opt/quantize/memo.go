package quantize

import (
	"runtime"
	"sync"
	"weak"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// memo remembers what was made of each weight for as long as that lives, so that the plans for all shapes get the same
// tensors, and share their packed forms. A result must not point to its weight.
type memo[T any] struct{ results sync.Map }

type memoKey struct {
	weight weak.Pointer[tensor.Tensor]
	use    string
}

type memoEntry[T any] struct {
	once   sync.Once
	result T
}

func (m *memo[T]) get(weight *tensor.Tensor, use string, make func() T) T {
	key := memoKey{weak.Make(weight), use}
	found, isOld := m.results.LoadOrStore(key, new(memoEntry[T]))
	if !isOld {
		runtime.AddCleanup(weight, m.results.Delete, any(key))
	}
	entry := found.(*memoEntry[T])
	entry.once.Do(func() { entry.result = make() })
	return entry.result
}
