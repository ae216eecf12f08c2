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
	case *Bands:
		return "bands"
	}
	return "loop"
}

func (p *Program) verify(in Instr, written map[*Buffer]bool) error {
	operands := refs(in)
	call, isCall := in.(*Call)
	for i, ref := range operands {
		if isCall && call.Tasks.Example() == 0 { // its operands may be empty, and it never follows their addresses
			ref.Offset = sym.Int{}
		}
		last := ref
		if isCall && i < len(call.Turns.Strides) {
			last.Offset = sym.Add(ref.Offset, (call.Turns.Count-1)*call.Turns.Strides[i])
		}
		if err := cmp.Or(p.verifyRef(ref), p.verifyRef(last)); err != nil {
			return fmt.Errorf("buffer %q: %w", ref.Buffer.Name, err)
		}
	}
	if bands, ok := in.(*Bands); ok {
		for _, ref := range bands.Kept { // a later call of one trip may write what an earlier call of the next reads
			written[ref.Buffer] = true
		}
		return nil
	}
	if isCall && call.OwnScratch != nil {
		written[call.OwnScratch] = true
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
	var alive []*Buffer // by offset
	byOffset := func(x, y *Buffer) int { return cmp.Compare(x.Offset.Example(), y.Offset.Example()) }
	for _, e := range timeline(lives) {
		b := lives[e.life].Buffer
		at, _ := slices.BinarySearchFunc(alive, b, byOffset)
		if e.ends {
			at += slices.Index(alive[at:], b)
			alive = slices.Delete(alive, at, at+1)
			continue
		}
		// A buffer may lie inside its replacement, so the nearest one below is not the only one that can reach b.
		for _, other := range alive[max(at-2, 0):min(at+2, len(alive))] {
			above, below := clashes(b, other, b.Size.Example(), other.Size.Example())
			if distance := b.Offset.Example() - other.Offset.Example(); above < distance && distance < below {
				return fmt.Errorf("buffers %q and %q share memory while both are alive", other.Name, b.Name)
			}
		}
		alive = slices.Insert(alive, at, b)
	}
	return nil
}
