package driver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/wasm"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// wasmEngine runs a folder for WebAssembly. Given a planner, it saves one for each set of inputs in turn.
type wasmEngine struct {
	planner *Planner

	mu       sync.Mutex
	model    *bundle.WasmModel
	summary  *Summary
	instance *wasm.Instance
}

func (e *wasmEngine) prepare(ctx context.Context, inputs []*tensor.Tensor) (err error) {
	servesThem := func(plan bundle.Plan) bool { return serves(plan, inputs) }
	if e.planner != nil && (e.model == nil || !slices.ContainsFunc(e.model.Plans, servesThem)) {
		if err := e.save(ctx, inputs); err != nil {
			return err
		}
	}
	if e.instance == nil {
		e.instance, err = wasm.Open(ctx, e.model)
	}
	return err
}

func (e *wasmEngine) save(ctx context.Context, inputs []*tensor.Tensor) error {
	endTurn, err := e.planner.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer endTurn()
	toolchain, err := e.planner.Toolchain(ctx)
	if err != nil {
		return err
	}
	dir, remove, err := toolchain.Cache.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	summaries, err := e.planner.Save(ctx, dir, []Shapes{e.planner.shapesOf(inputs)})
	if err != nil {
		return err
	}
	e.summary = summaries[len(summaries)-1]
	e.model, err = bundle.OpenWasm(dir)
	return errors.Join(err, e.closeInstance())
}

func (e *wasmEngine) run(
	ctx context.Context,
	inputs, into []*tensor.Tensor,
	profile *[]CallTime,
) ([]*tensor.Tensor, error) {
	if profile != nil {
		return nil, errors.New("WebAssembly has no clock to time its kernels by")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := cmp.Or(ctx.Err(), e.prepare(ctx, inputs)); err != nil {
		return nil, err
	}
	outputs, err := e.instance.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return outputs, copyInto(into, outputs)
}

func (e *wasmEngine) compile(ctx context.Context, s *Session, inputs []*tensor.Tensor) (*Summary, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.prepare(ctx, inputs); err != nil {
		return nil, err
	}
	return cmp.Or(e.summary, &Summary{
		Inputs: settled(s.Inputs, typesOf(inputs)), Outputs: s.Outputs, Stage: 1,
		CodeBytes: e.model.CodeBytes, WeightBytes: e.model.WeightBytes, Kernels: e.model.Kernels,
	}), nil
}

func (e *wasmEngine) resetState() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.instance != nil {
		e.instance.ResetState()
	}
}

func (e *wasmEngine) closeInstance() (err error) {
	if e.instance != nil {
		err, e.instance = e.instance.Close(), nil
	}
	return err
}

func (e *wasmEngine) close() error {
	if e.planner == nil {
		return e.closeInstance()
	}
	return errors.Join(e.closeInstance(), e.planner.Close())
}
