package cgen

import (
	"fmt"
	"runtime"
	"sync"
	"weak"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// What was learnt by reading whole weights. Every new plan of a model asks again, and should not wait for that.
var weightFacts sync.Map

type factKey struct {
	weights  weak.Pointer[tensor.Tensor]
	question string
}

// remembered calls find once for each weight and question, and forgets the answer with the weight.
func remembered[T any](weights *tensor.Tensor, find func() T, question ...any) T {
	key := factKey{weak.Make(weights), fmt.Sprintln(question...)}
	answer, known := weightFacts.Load(key)
	if !known {
		if answer, known = weightFacts.LoadOrStore(key, find()); !known {
			runtime.AddCleanup(weights, func(key factKey) { weightFacts.Delete(key) }, key)
		}
	}
	return answer.(T)
}
