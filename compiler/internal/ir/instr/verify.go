package instr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Verify checks the invariants of a program whose arena is planned, at the example of its shapes.
func (p *Program) Verify() error {
	var err error
	written := map[*Buffer]bool{}
	Walk(p.Body, func(in Instr) {
		if err != nil {
			return
		}
		if err = p.verify(in, written); err != nil {
			err = fmt.Errorf("%s: %w", describe(in), err)
		}
	})
	if err != nil {
		return err
	}
	given := make([]bool, len(p.Outputs))
	for buffer := range written {
		if buffer.Space == Output {
			given[buffer.Port] = true
		}
	}
	for i, port := range p.Outputs {
		if !given[i] && port.Bytes().Example() > 0 {
			return fmt.Errorf("output %q is never written", port.Name)
		}
	}
	return p.verifyArena()
}

func describe(in Instr) string {
	switch in := in.(type) {
	case *Call:
		return fmt.Sprintf("call for %q", in.Sources)
	case *If:
		return "if"
	}
	return "loop"
}

func (p *Program) verify(in Instr, written map[*Buffer]bool) error {
	operands := refs(in)
	call, isCall := in.(*Call)
	for _, ref := range operands {
		if isCall && call.Tasks.Example() == 0 { // its operands may be empty, and it never follows their addresses
			ref.Offset = sym.Int{}
		}
		if err := p.verifyRef(ref); err != nil {
			return fmt.Errorf("buffer %q: %w", ref.Buffer.Name, err)
		}
	}
	if isCall && (call.Kernel == nil || len(call.Args) == 0 || min(call.Tasks.Example(), call.Scratch.Example()) < 0) {
		return errors.New("it lacks a kernel, an output or its counts")
	}
	if _, isIf := in.(*If); !isIf {
		result := operands[0].Buffer
		if result.Space == Input || result.Space == Weights {
			return fmt.Errorf("it writes the read-only buffer %q", result.Name)
		}
		written[result] = true
	}
	for _, ref := range operands {
		if b := ref.Buffer; b.Space == Arena && b.Size.Example() > 0 && !written[b] {
			return fmt.Errorf("buffer %q is read before it is written", b.Name)
		}
	}
	return nil
}

func (p *Program) verifyRef(ref Ref) error {
	b := ref.Buffer
	if ref.Offset.Example() < 0 || ref.Offset.Example() > b.Size.Example() {
		return fmt.Errorf("offset %d is outside its %d bytes", ref.Offset.Example(), b.Size.Example())
	}
	var ports []Port
	switch b.Space {
	case Arena:
		if b.Offset.Example()%Alignment != 0 || b.Offset.Example()+b.Size.Example() > p.ArenaSize.Example() {
			return fmt.Errorf("offset %d is not an aligned place in the arena", b.Offset.Example())
		}
		return nil
	case Weights:
		if b.Weight == nil || b.Weight.Pack == nil {
			return errors.New("it has no contents")
		}
		return nil
	case Input:
		ports = p.Inputs
	case Output:
		ports = p.Outputs
	}
	if b.Port < 0 || b.Port >= len(ports) || b.Size.Example() > ports[b.Port].Bytes().Example() {
		return fmt.Errorf("its %d bytes do not fit port %d", b.Size.Example(), b.Port)
	}
	return nil
}

func (p *Program) verifyArena() error {
	lives := slices.DeleteFunc(p.Lifetimes(), func(life Lifetime) bool { return life.Buffer.Size.Example() == 0 })
	start := func(b *Buffer) int { return b.Offset.Example() }
	end := func(b *Buffer) int { return start(b) + b.Size.Example() }
	var alive []*Buffer // by offset
	for _, e := range timeline(lives) {
		b := lives[e.life].Buffer
		at, _ := slices.BinarySearchFunc(alive, b, func(x, y *Buffer) int { return cmp.Compare(start(x), start(y)) })
		if e.ends {
			alive = slices.Delete(alive, at, at+1)
			continue
		}
		for _, other := range alive[max(at-1, 0):min(at+1, len(alive))] {
			if start(other) < end(b) && start(b) < end(other) {
				return fmt.Errorf("buffers %q and %q share memory while both are alive", other.Name, b.Name)
			}
		}
		alive = slices.Insert(alive, at, b)
	}
	return nil
}
