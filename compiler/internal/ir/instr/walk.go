package instr

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Walk visits every instruction in order, each before those nested in it.
func Walk(body []Instr, visit func(Instr)) {
	for _, in := range body {
		visit(in)
		switch in := in.(type) {
		case *If:
			Walk(in.Then, visit)
			Walk(in.Else, visit)
		case *Loop:
			Walk(in.Body, visit)
		case *Bands:
			Walk(in.Body, visit)
		}
	}
}

// refs returns the addresses that an instruction itself names.
func refs(in Instr) []Ref {
	switch in := in.(type) {
	case *If:
		return []Ref{in.Condition}
	case *Loop:
		return []Ref{in.Counter, in.Limit, in.Condition}
	case *Bands:
		return in.Kept
	}
	return in.(*Call).Addresses()
}

// Addresses returns the arguments, and then the call's own scratch if it has any.
func (c *Call) Addresses() []Ref {
	if c.OwnScratch == nil {
		return c.Args
	}
	return append(slices.Clip(c.Args), Ref{Buffer: c.OwnScratch})
}

// MostThreads returns how many threads the call uses at the usual shapes.
func (c *Call) MostThreads() int { return max(min(c.Threads.Usual(), c.Tasks.Usual()), 1) }

// Calls returns the calls in the order of Walk. Profiles number them so.
func (p *Program) Calls() (calls []*Call) {
	Walk(p.Body, func(in Instr) {
		if call, ok := in.(*Call); ok {
			calls = append(calls, call)
		}
	})
	return calls
}

// Kernels returns each kernel once, in order of first use.
func (p *Program) Kernels() (kernels []*Kernel) {
	seen := map[string]bool{}
	for _, call := range p.Calls() {
		if !seen[call.Kernel.Name] {
			seen[call.Kernel.Name] = true
			kernels = append(kernels, call.Kernel)
		}
	}
	return kernels
}

// Buffers returns each buffer of a space once, in order of first use.
func (p *Program) Buffers(space Space) (buffers []*Buffer) {
	seen := map[*Buffer]bool{}
	Walk(p.Body, func(in Instr) {
		for _, ref := range refs(in) {
			if ref.Buffer.Space == space && !seen[ref.Buffer] {
				seen[ref.Buffer] = true
				buffers = append(buffers, ref.Buffer)
			}
		}
	})
	return buffers
}

// Align rounds a size up to a multiple of Alignment.
func Align(size int) int { return (size + Alignment - 1) &^ (Alignment - 1) }

// TypesOf returns the types of ports.
func TypesOf(ports []Port) []sym.Type {
	types := make([]sym.Type, len(ports))
	for i, port := range ports {
		types[i] = port.Type
	}
	return types
}
