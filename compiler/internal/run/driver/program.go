package driver

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

// Planner returns the session's planner, or nil if it is a saved folder.
func (s *Session) Planner() *Planner { return s.planner }

// Footprint returns the bytes of packed weights and of arena that a program takes once it is loaded.
func (c *Compiler) Footprint(program *instr.Program) int {
	layout := new(weights.Store).Place(program)
	table := crt.Encode(program, crt.Placement{Threads: c.Threads, Kernels: program.Kernels(), Buffer: layout.Locate})
	return layout.Fresh.Size + table.ArenaBytes
}

// LoadProgram builds a program, and returns a session that runs only that. The session has its own copy of the weights,
// so the model that they came from may be closed.
func (c *Compiler) LoadProgram(ctx context.Context, program *instr.Program) (*Session, error) {
	l := newCompilingLoader(&Planner{Compiler: c})
	st, err := l.loadProgram(ctx, program)
	if err != nil {
		_ = l.close() // there is no model to fail closing
		return nil, err
	}
	inputs := portsOf(program.Inputs)
	stages := newStages(programLoader{l, st, inputs})
	return &Session{Inputs: inputs, Outputs: portsOf(program.Outputs), stages: stages}, nil
}

func portsOf(ports []instr.Port) (declared []frontend.Port) {
	for _, port := range ports {
		declared = append(declared, frontend.PortOf(port.Name, port.Type))
	}
	return declared
}

// programLoader serves one stage, which stays loaded until it is closed.
type programLoader struct {
	owner  *compilingLoader
	stage  *stage
	inputs []frontend.Port
}

func (l programLoader) load(_ context.Context, r Request, _ Effort) (*stage, error) {
	return l.stage, checkInputs(l.inputs, r.Inputs)
}

func (programLoader) unload(*stage) {}

func (l programLoader) close() error {
	l.owner.unload(l.stage)
	return l.owner.close()
}
