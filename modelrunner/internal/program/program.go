// Package program turns a flat TensorFlow or ONNX graph, with its input shapes fixed, into a straight line of
// kernel calls. A program can be run, or printed as Go or C source that makes the very same calls.
package program

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/features"
)

// A Program is immutable; each [Program.Start] has buffers of its own.
type Program struct {
	OutputShapes [][]int

	inputs, outputs []*buffer
	steps           []*step
}

// A buffer holds the elements of a tensor and of its reshapes.
type buffer struct {
	size     int
	constant []float64 // nil unless known at load
}

// A step is the call kernel(out, args..., ints..., function).
type step struct {
	kernel   any
	out      *buffer
	args     []*buffer
	ints     []int
	function any // a scalar function, for the kernels that take one

	// The kernel can compute any whole number of rows of this length; 0 means all or nothing.
	// It then reads no more than the same share of each argument marked in rowwise.
	row     int
	rowwise []bool
	selects bool // args[1] is read only where args[0] is true

	mask *buffer // if set, only rows up to the last true element of this are computed
}

// Start returns buffers for the inputs and outputs, and a function that computes the one from the
// other without allocating.
func (p *Program) Start() (inputs, outputs []features.Values, run func()) {
	memory := map[*buffer][]float64{}
	storage := func(b *buffer) []float64 {
		if b.constant != nil {
			return b.constant
		}
		if memory[b] == nil {
			memory[b] = make([]float64, b.size)
		}
		return memory[b]
	}
	for _, b := range p.inputs {
		inputs = append(inputs, storage(b))
	}
	for _, b := range p.outputs {
		if b.constant != nil {
			outputs = append(outputs, slices.Clone(b.constant))
		} else {
			outputs = append(outputs, storage(b))
		}
	}
	var calls []func()
	extents := map[*buffer]*int{}
	for _, s := range p.steps {
		call, out := s.bind(storage), storage(s.out)
		if s.mask == nil {
			calls = append(calls, func() { call(out) })
			continue
		}
		if extents[s.mask] == nil {
			n, mask := new(int), storage(s.mask)
			extents[s.mask] = n
			calls = append(calls, func() { *n = extent(mask) })
		}
		n, stride := extents[s.mask], s.out.size/s.mask.size
		calls = append(calls, func() { call(out[:*n*stride]) })
	}
	return inputs, outputs, func() {
		for _, call := range calls {
			call()
		}
	}
}

func (s *step) bind(storage func(*buffer) []float64) func(out []float64) {
	type (
		tensor = []float64
		unary  = func(float64) float64
		binary = func(x, y float64) float64
	)
	args, ints := make([]tensor, len(s.args)), s.ints
	for i, b := range s.args {
		args[i] = storage(b)
	}
	f1, _ := s.function.(unary)
	f2, _ := s.function.(binary)
	switch kernel := s.kernel.(type) {
	case func(out, a tensor):
		return func(out tensor) { kernel(out, args[0]) }
	case func(out, a, b tensor):
		return func(out tensor) { kernel(out, args[0], args[1]) }
	case func(out, a, b, c tensor):
		return func(out tensor) { kernel(out, args[0], args[1], args[2]) }
	case func(out, a tensor, n int):
		return func(out tensor) { kernel(out, args[0], ints[0]) }
	case func(out, a tensor, m, n int):
		return func(out tensor) { kernel(out, args[0], ints[0], ints[1]) }
	case func(out, a, b tensor, m, n int):
		return func(out tensor) { kernel(out, args[0], args[1], ints[0], ints[1]) }
	case func(out, a tensor, f unary):
		return func(out tensor) { kernel(out, args[0], f1) }
	case func(out, a, b tensor, f binary):
		return func(out tensor) { kernel(out, args[0], args[1], f2) }
	case func(out, a, b tensor, n int, f binary):
		return func(out tensor) { kernel(out, args[0], args[1], ints[0], f2) }
	case func(out tensor, m, n int, parts ...tensor):
		return func(out tensor) { kernel(out, ints[0], ints[1], args...) }
	}
	panic(fmt.Sprintf("program: kernel of type %T", s.kernel))
}
