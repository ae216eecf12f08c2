package lower

import (
	"encoding/binary"
	"sync"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Recall remembers the calls of one model's recent plans on shared kernels. From one length to the next most of a
// decoder's calls stay as they are, and the others are alike in every layer. It is safe for concurrent use.
//
// A call is known by all that its kernel is made from: the operator, each operand's type and layout, and any constants.
type Recall struct {
	mu            sync.Mutex
	recent, older map[string]*recalled
	plans         int
}

// A call is forgotten once it has gone unused for this many plans, or up to twice as many.
const plansRecalled = 16

type recalled struct {
	call   instr.Call // without what belongs to one node
	packed *cgen.Packed

	// The key holds the addresses of these, which must not be used again.
	op        graph.Op
	constants []*tensor.Tensor
}

func (r *Recall) beginPlan() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plans%plansRecalled == 0 {
		r.recent, r.older = map[string]*recalled{}, r.recent
	}
	r.plans++
}

func (r *Recall) find(key []byte) *recalled {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.recent[string(key)]
	if known == nil {
		if known = r.older[string(key)]; known != nil {
			r.recent[string(key)] = known
		}
	}
	return known
}

func (r *Recall) keep(key string, known *recalled) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent[key] = known
}

// keyOf returns bytes that are equal for nodes with equal calls, and the constants whose addresses they hold.
// The next call overwrites them.
func (l *lowerer) keyOf(n *graph.Node, layouts []tensor.Layout) (key []byte, constants []*tensor.Tensor) {
	key = append(graph.AppendKey(l.key[:0], n.Op), byte(n.Output().DType))
	for _, v := range n.Inputs {
		var constant *tensor.Tensor
		if kind.IsTuned(n) && v.Constant() != nil { // other kernels never see contents
			constant, constants = v.Constant(), append(constants, v.Constant())
		}
		key = binary.AppendUvarint(append(key, byte(v.DType)), uint64(uintptr(unsafe.Pointer(constant))))
	}
	for _, layout := range layouts {
		key = graph.AppendInts(graph.AppendInts(key, layout.Shape), layout.Strides)
	}
	l.key = key
	return key, constants
}

// recalling emits the call that computes n from operands of these layouts. Unless one like it is known, lower does so.
func (l *lowerer) recalling(
	n *graph.Node, layouts []tensor.Layout, ref func(operand int) instr.Ref, lower func() *cgen.Packed,
) {
	if l.recall == nil {
		lower()
		return
	}
	key, constants := l.keyOf(n, layouts)
	known := l.recall.find(key)
	if known == nil {
		name := string(key)
		known = &recalled{packed: lower(), op: n.Op, constants: constants}
		made := l.launches[len(l.launches)-1]
		known.call = *made.call
		known.call.Args, known.call.Sources, known.call.Sites, known.call.Tensors = nil, nil, nil, nil
		l.recall.keep(name, known)
		return
	}
	call := known.call
	call.Args, call.Sources = make([]instr.Ref, len(layouts)), n.Sources
	for i := range call.Args {
		if i == 2 && known.packed != nil {
			call.Args[i] = l.packed(n.Inputs[1].Name, known.packed)
		} else {
			call.Args[i] = ref(i)
		}
	}
	l.body = append(l.body, &call)
}
