package driver

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// compilingEngine makes plans as runs need them, and runs them in this process.
type compilingEngine struct {
	*loader
	catalog *Catalog
	runner  atomic.Pointer[native.Runner]
	plans   atomic.Pointer[native.Plans]

	publishing sync.Mutex
	loaded     map[*Plan]*native.Plan

	isBaking   atomic.Bool
	background sync.WaitGroup
	lifetime   context.Context
	end        context.CancelFunc
}

func newCompilingEngine(p *Planner) *compilingEngine {
	e := &compilingEngine{loader: newLoader(p), catalog: NewCatalog(p), loaded: map[*Plan]*native.Plan{}}
	e.lifetime, e.end = context.WithCancel(cc.Quietly(context.Background()))
	e.plans.Store(native.NewPlans())
	return e
}

func (e *compilingEngine) run(
	ctx context.Context, inputs, into []*tensor.Tensor, profile *[]CallTime,
) ([]*tensor.Tensor, error) {
	runner, err := e.start(ctx)
	if err != nil {
		return nil, err
	}
	observer := observe(e.Trace, profile)
	if e.Record {
		observer.Arena = e.recordProbes
	}
	for {
		outputs, err := runner.Run(ctx, e.plans.Load(), inputs, into, observer)
		if !errors.Is(err, ErrStale) {
			return outputs, err
		}
	}
}

func (e *compilingEngine) resetState() {
	if runner := e.runner.Load(); runner != nil {
		runner.ResetState()
	}
}

// start builds the runtime when it is first needed.
func (e *compilingEngine) start(ctx context.Context) (*native.Runner, error) {
	if runner := e.runner.Load(); runner != nil {
		return runner, nil
	}
	runner, err := e.newRunner(ctx, len(e.Outputs), e)
	if err == nil && !e.runner.CompareAndSwap(nil, runner) {
		runner.Close()
	}
	return e.runner.Load(), err
}

// Supply has callers take turns, so that those with one new shape compile it once.
func (e *compilingEngine) Supply(
	ctx context.Context, had *native.Plans, run native.Progress,
) (_ *native.Plans, isForRun bool, err error) {
	endTurn, err := e.takeTurn(ctx)
	if err != nil {
		return nil, false, err
	}
	defer endTurn()
	if plans := e.plans.Load(); plans != had {
		return plans, false, nil
	}
	plan, err := e.catalog.Next(ctx, nil, run)
	if err != nil {
		return nil, false, err
	}
	plans, err := e.publish(ctx, plan)
	return plans, true, err
}

// publish loads the stages of one run, and lists them.
func (e *compilingEngine) publish(ctx context.Context, plans ...*Plan) (_ *native.Plans, err error) {
	loaded := make([]*native.Plan, len(plans))
	var failures []error
	for i, plan := range plans {
		loaded[i], err = e.load(ctx, plan)
		failures = append(failures, err)
	}
	e.publishing.Lock()
	defer e.publishing.Unlock()
	if before := plans[0].Before; before != nil && e.loaded[before] == nil {
		failures = append(failures, ErrStale)
	}
	if err := errors.Join(failures...); err != nil {
		for _, plan := range plans {
			e.unload(plan)
		}
		return nil, err
	}
	for i, plan := range plans {
		loaded[i].Before, e.loaded[plan] = e.loaded[plan.Before], loaded[i]
	}
	for _, plan := range e.catalog.Add(plans...) {
		runtime.AddCleanup(e.loaded[plan], e.unload, plan) // runs in progress may still have it
		delete(e.loaded, plan)
	}
	var list []*native.Plan
	for _, plan := range e.catalog.List() {
		list = append(list, e.loaded[plan])
	}
	published := native.NewPlans(list...)
	e.plans.Store(published)
	if e.IsOnly(plans[0]) {
		defer returnGarbage(plans[0].weightBytes())
		return published, e.putAway()
	}
	return published, nil
}

func (e *compilingEngine) Hot(run native.Progress) {
	if !e.isBaking.CompareAndSwap(false, true) {
		return
	}
	if !e.catalog.IsDue(run) {
		e.isBaking.Store(false)
		return
	}
	e.background.Go(func() {
		defer e.isBaking.Store(false)
		plans, err := e.catalog.Bake(e.lifetime, run)
		if err == nil {
			_, err = e.publish(e.lifetime, plans...)
		}
		if err != nil && e.lifetime.Err() == nil {
			slog.Warn("cannot bake a shape that is much used, so it stays on the general plan",
				"inputs", run.Inputs, "error", err)
		}
	})
}

func (e *compilingEngine) compile(ctx context.Context, s *Session, inputs []*tensor.Tensor) (*Summary, error) {
	endTurn, err := e.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	var before *Plan
	var contents *tensor.Tensor
	for r := (Request{Inputs: typesOf(inputs)}); ; r = r.following(before.need, nil, contents, nil) {
		plan := e.catalog.exact(before, r.Inputs, contents)
		if plan == nil {
			if plan, err = e.plan(ctx, r, before, false); err != nil {
				return nil, err
			}
			if _, err = e.publish(ctx, plan); err != nil {
				return nil, err
			}
		}
		if contents = exampleFor(plan.need, inputs); contents != nil {
			before = plan
			continue
		}
		if _, err := e.start(ctx); err != nil {
			return nil, err
		}
		summary := *plan.summary
		summary.CodeBytes, summary.WeightBytes = plan.CodeBytes, plan.weightBytes()
		summary.setArena(plan.ArenaBytes)
		summary.count(plan.Calls, plan.need == nil)
		summary.Quantization = e.Quantization()
		return &summary, nil
	}
}

func (p *Plan) weightBytes() (bytes int) {
	for _, segment := range p.Segments {
		bytes += segment.Size
	}
	return bytes
}

func (e *compilingEngine) close() error {
	e.end()
	e.background.Wait()
	if runner := e.runner.Load(); runner != nil {
		runner.Close()
	}
	return e.loader.close()
}
