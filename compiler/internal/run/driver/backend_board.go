package driver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cpu/board"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// boardEngine runs a microcontroller's code under emulation. It has the plan of one set of inputs at a time.
type boardEngine struct {
	compiler *Compiler
	planner  *Planner // nil if the plan is the only one

	mu     sync.Mutex
	build  *deviceBuild
	images map[bool]*board.Image // by whether they profile
	state  []byte
}

func boardSession(c *Compiler, model *bundle.DeviceModel) *Session {
	e := &boardEngine{compiler: c}
	e.take(&deviceBuild{DeviceModel: model})
	return &Session{Inputs: model.Inputs, Outputs: model.Outputs, engine: e}
}

// loadOnBoard is LoadProgram for a microcontroller.
func (c *Compiler) loadOnBoard(ctx context.Context, program *instr.Program) (*Session, error) {
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return nil, err
	}
	model, err := bundle.BuildDevice(
		ctx,
		toolchain,
		bundle.Contents{Variants: []bundle.Variant{bundle.Whole(program, nil)}},
	)
	if err != nil {
		return nil, err
	}
	return boardSession(c, model), nil
}

func (e *boardEngine) take(b *deviceBuild) {
	e.build, e.images, e.state = b, map[bool]*board.Image{}, make([]byte, b.Device.StateBytes)
}

// serves is for a plan of fixed shapes.
func serves(plan bundle.Plan, inputs []*tensor.Tensor) bool {
	differs := func(v bundle.Value) bool { return !bytes.Equal(v.Data, inputs[v.Input].Data) }
	return slices.EqualFunc(bundle.Types(plan.Inputs), typesOf(inputs), tensor.Type.Equal) &&
		!slices.ContainsFunc(plan.Values, differs)
}

// shapesOf takes inputs of which some may have no data.
func (p *Planner) shapesOf(inputs []*tensor.Tensor) Shapes {
	shapes := Shapes{Inputs: map[string][]int{}, Values: map[string]*tensor.Tensor{}}
	for i, port := range p.Inputs {
		if shapes.Inputs[port.Name] = inputs[i].Shape; len(inputs[i].Data) == inputs[i].Bytes() {
			shapes.Values[port.Name] = inputs[i]
		}
	}
	return shapes
}

func (e *boardEngine) prepare(ctx context.Context, inputs []*tensor.Tensor) error {
	if e.build != nil && serves(e.build.Plans[0], inputs) {
		return nil
	} else if e.planner == nil {
		return checkInputs(e.build.Inputs, typesOf(inputs))
	}
	endTurn, err := e.planner.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer endTurn()
	whole, err := e.planner.ImportWhole(ctx, e.planner.shapesOf(inputs))
	if err != nil {
		return err
	}
	b, err := e.planner.buildForDevice(ctx, whole, bundle.BuildDevice)
	if err == nil {
		e.take(b)
	}
	return err
}

func (e *boardEngine) emulate(
	ctx context.Context,
	inputs []*tensor.Tensor,
	profiles bool,
) (*board.Result, []crt.Call, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.prepare(ctx, inputs); err != nil {
		return nil, nil, err
	}
	before, calls := slices.Clone(e.state), e.build.Plans[0].Calls
	result, err := e.runImage(ctx, e.state, inputs, profiles)
	if err != nil || result.Status == 0 {
		return result, calls, err
	}
	// Only the image that profiles can tell how far the run got.
	if result, err = e.runImage(ctx, before, inputs, true); err != nil {
		return nil, nil, err
	}
	const badIndex = 5
	problem := "an integer is divided by zero, or a sequence length is out of range"
	if result.Status == badIndex {
		problem = "an index is out of range"
	}
	return nil, nil, fmt.Errorf("node %q: %s", calls[result.LastCall].Label(), problem)
}

func (e *boardEngine) runImage(
	ctx context.Context,
	state []byte,
	inputs []*tensor.Tensor,
	profiles bool,
) (*board.Result, error) {
	if e.images[profiles] == nil {
		toolchain, err := e.compiler.Toolchain(ctx)
		if err != nil {
			return nil, err
		}
		image, err := board.Link(ctx, toolchain, e.build.DeviceModel, profiles)
		if err != nil {
			return nil, err
		}
		e.images[profiles] = image
	}
	defer e.compiler.Trace.Begin("run", "emulate")()
	return e.images[profiles].Run(ctx, state, inputs)
}

func (e *boardEngine) run(
	ctx context.Context,
	inputs, into []*tensor.Tensor,
	profile *[]CallTime,
) ([]*tensor.Tensor, error) {
	result, calls, err := e.emulate(ctx, inputs, profile != nil)
	if err != nil {
		return nil, err
	}
	for i := 0; profile != nil && i < len(calls); i++ {
		*profile = append(*profile, CallTime{Call: calls[i], Instructions: result.CallInstructions[i]})
	}
	return result.Outputs, copyInto(into, result.Outputs)
}

// copyInto fills the tensors that a caller owns, if it gave any.
func copyInto(into, results []*tensor.Tensor) error {
	for i, output := range into {
		if !output.Equal(results[i].Type) {
			return native.OutputError{Index: i, Type: results[i].Type}
		}
		copy(output.Data, results[i].Data)
	}
	return nil
}

func (e *boardEngine) compile(ctx context.Context, _ *Session, inputs []*tensor.Tensor) (*Summary, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.prepare(ctx, inputs); err != nil {
		return nil, err
	}
	summary := e.build.summary()
	if e.planner != nil {
		summary.Quantization = e.planner.Quantization()
	}
	return summary, nil
}

func (e *boardEngine) resetState() {
	e.mu.Lock()
	defer e.mu.Unlock()
	const countOfRuns = 8
	clear(e.state[min(countOfRuns, len(e.state)):])
}

func (e *boardEngine) close() error {
	if e.planner == nil {
		return nil
	}
	return e.planner.Close()
}

// Emulation is what a run takes on an emulated microcontroller.
type Emulation struct{ Instructions, StackBytes int }

// Emulate runs a model for a microcontroller once.
func (s *Session) Emulate(ctx context.Context, inputs []*tensor.Tensor) (Emulation, error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	e, isOnBoard := s.engine.(*boardEngine)
	if s.closed {
		return Emulation{}, errClosed
	} else if !isOnBoard {
		return Emulation{}, errors.New("only code for a microcontroller is emulated")
	}
	if err := s.checkOperands(inputs, nil); err != nil {
		return Emulation{}, err
	}
	result, _, err := e.emulate(ctx, inputs, false)
	if err != nil {
		return Emulation{}, err
	}
	return Emulation{result.Instructions, result.StackBytes}, nil
}
