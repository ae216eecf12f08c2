package driver

import (
	"context"
	"errors"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

// Planner returns the session's planner, or nil if it is a saved folder.
func (s *Session) Planner() *Planner { return s.planner }

// Footprint returns the bytes of packed weights and of arena that a program of fixed shapes takes once it is loaded.
func (c *Compiler) Footprint(program *instr.Program) int {
	layout := new(weights.Store).Place(program)
	placement := crt.Placement{Threads: c.Threads, Kernels: program.Kernels(), Buffer: layout.Locate}
	return layout.Fresh.Size + crt.Whole(program).Encode(placement, len(layout.Segments)).ArenaBytes
}

// LoadProgram builds a program, and returns a session that runs only that. The session has its own copy of the weights,
// so the model that they came from may be closed.
func (c *Compiler) LoadProgram(ctx context.Context, program *instr.Program) (*Session, error) {
	if c.Machine.Device != nil {
		return c.loadOnBoard(ctx, program)
	}
	l := newLoader(&Planner{Compiler: c})
	e, err := l.loadProgram(ctx, program)
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	e.release = l.close
	return &Session{Inputs: portsOf(program.Inputs), Outputs: portsOf(program.Outputs), engine: e}, nil
}

func portsOf(ports []instr.Port) (declared []frontend.Port) {
	for _, port := range ports {
		declared = append(declared, frontend.PortOf(port.Name, port.Fix()))
	}
	return declared
}
