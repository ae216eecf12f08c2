package decide

import (
	"sync"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Packing is the part of a schedule that decides how a weight is packed.
type Packing struct{ Vectors, Winograd, StepCodes int }

// Packings remembers how a model's first plan packed each weight. Later plans pack them alike where they
// can, and so need no second copy. It is safe for concurrent use, and a nil one remembers nothing.
type Packings struct{ byWeight sync.Map }

// Note records a weight's packing, unless one is known.
func (p *Packings) Note(weight *tensor.Tensor, packing Packing) {
	if p != nil {
		p.byWeight.LoadOrStore(weight, packing)
	}
}

// Of returns a weight's packing, or the zero one.
func (p *Packings) Of(weight *tensor.Tensor) (packing Packing) {
	if p != nil {
		known, _ := p.byWeight.Load(weight)
		packing, _ = known.(Packing)
	}
	return packing
}
