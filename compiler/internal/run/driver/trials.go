package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/mix"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// Mix is a choice of precision for each layer of one model, with the profile that it rests on.
type Mix struct {
	result  mix.Result
	profile *quantize.Profile
}

// Trials runs a model on samples at any precision, on this machine. It uses shared kernels, so that few trials need the
// C compiler. It is safe for concurrent use.
type Trials struct {
	target  *Compiler // whose cost model prices the trials
	source  Source
	samples [][]*tensor.Tensor
	profile *quantize.Profile

	mu        sync.Mutex
	loader    *loader
	quantizer *quantize.Quantizer
	float     *closedEngine // it stays loaded, so that trials share its packed weights
}

// NewTrials takes samples that each have the model's inputs in order.
func NewTrials(source Source, config Config, samples [][]*tensor.Tensor) (*Trials, error) {
	if config.Record || config.Precision.Changes() {
		return nil, errors.New(
			"a budget of error chooses each layer's precision, so it goes with no profile or 16-bit weights",
		)
	}
	config.Backend = CPU
	c, err := NewCompiler(config)
	return &Trials{target: c, source: source, samples: samples}, err
}

func (t *Trials) here() Config {
	c := t.target
	here := Config{
		Threads: c.Threads, CacheDir: c.CacheDir, WeightsFile: c.WeightsFile, Overrides: c.Overrides, TFLite: c.TFLite,
		Progress: c.Progress, FixedDraws: true,
	}
	if c.Machine.RunsHere() {
		here.Target, here.CC = c.Target, c.CC
	}
	return here
}

func (t *Trials) record(ctx context.Context, samples []int) (err error) {
	config := t.here()
	config.Record = true
	s, err := NewSession(t.source, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	for number, sample := range t.samples {
		if err := s.checkOperands(sample, nil); err != nil {
			return fmt.Errorf("sample %d: %w", number+1, err)
		}
	}
	for _, number := range samples {
		if _, err := s.Run(ctx, t.samples[number]); err != nil {
			return fmt.Errorf("sample %d: %w", number+1, err)
		}
	}
	t.profile, err = s.planner.precision.recorder.Profile(s.planner.precision.profiled, quantize.DefaultBins)
	return err
}

// Calibrate implements mix.Subject.
func (t *Trials) Calibrate(ctx context.Context, samples []int) ([]quantize.Layer, error) {
	if err := t.record(ctx, samples); err != nil {
		return nil, err
	}
	config := t.here()
	config.Precision = t.target.Precision
	config.Precision.Ranges = t.profile
	c, err := NewCompiler(config)
	if err != nil {
		return nil, err
	}
	p, err := c.NewPlanner(t.source)
	if err != nil {
		return nil, err
	}
	t.loader, t.quantizer = newLoader(p), p.precision.quantizer
	// With no forms given, every layer that can be is int8, and so is listed with its estimated loss.
	_, err = t.runAll(ctx, t.quantizer, samples[:1])
	return t.quantizer.Layers(), err
}

// Run implements mix.Subject.
func (t *Trials) Run(ctx context.Context, forms quantize.Forms, samples []int) ([][]*tensor.Tensor, error) {
	return t.runAll(ctx, t.quantizer.With(forms), samples)
}

func (t *Trials) runAll(ctx context.Context, q *quantize.Quantizer, samples []int) (all [][]*tensor.Tensor, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.loader.precision.quantizer = q
	var whole *closedEngine // the last program, if it is all of the model
	var reads []int
	var types []tensor.Type
	retire := func(e *closedEngine) {
		if t.float == nil && !q.HasInt8() {
			t.float = e
		} else if e != nil {
			_ = e.close() // unloading cannot fail
		}
	}
	defer func() { retire(whole) }()
	for _, number := range samples {
		var outputs []*tensor.Tensor
		if inputs := t.samples[number]; whole != nil && slices.EqualFunc(types, typesOf(inputs), tensor.Type.Equal) {
			outputs, err = whole.run(ctx, tensor.Permute(inputs, reads), nil, nil)
		} else {
			outputs, err = t.loader.walk(ctx, inputs, func(d *draft, given []*tensor.Tensor) ([]*tensor.Tensor, error) {
				e, err := t.load(ctx, d)
				if err != nil {
					return nil, err
				}
				if d.Need == nil && len(d.cuts) == 0 {
					retire(whole)
					whole, reads, types = e, d.Reads, typesOf(inputs)
				} else {
					defer retire(e)
				}
				return e.run(ctx, given, nil, nil)
			})
		}
		if err != nil {
			return nil, fmt.Errorf("sample %d: %w", number+1, err)
		}
		all = append(all, outputs)
	}
	return all, nil
}

func (t *Trials) load(ctx context.Context, d *draft) (*closedEngine, error) {
	lowered, err := t.loader.Lower(ctx, Lowering{Graph: d.Graph, Folder: d.folder, ShareKernels: true})
	if err != nil {
		return nil, err
	}
	return t.loader.loadPlan(ctx, &Plan{Shared: true}, lowered.Program)
}

// Cycles implements mix.Subject, for the first sample.
func (t *Trials) Cycles(
	ctx context.Context,
	forms quantize.Forms,
) (total float64, byNode map[string]float64, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.loader.precision.quantizer, byNode = t.quantizer.With(forms), map[string]float64{}
	isLayer := map[string]bool{}
	for _, l := range t.quantizer.Layers() {
		isLayer[l.Node] = true
	}
	_, err = t.loader.walk(ctx, t.samples[0], func(d *draft, given []*tensor.Tensor) ([]*tensor.Tensor, error) {
		program, err := t.target.fastestProgram(ctx, d.Graph.Clone(), d.folder)
		if err != nil {
			return nil, err
		}
		for _, call := range program.Calls() {
			if at := slices.IndexFunc(call.Sources, func(node string) bool { return isLayer[node] }); at >= 0 {
				byNode[call.Sources[at]] += call.Cycles
			}
		}
		if total += program.Cycles; d.Need == nil {
			return nil, nil
		}
		e, err := t.load(ctx, d)
		if err != nil {
			return nil, err
		}
		defer func() { _ = e.close() }() // unloading cannot fail
		return e.run(ctx, given, nil, nil)
	})
	return total + 1, byNode, err
}

// Decider returns one that puts the model's questions to an advisor.
func (t *Trials) Decider(a advisor.Advisor) *decide.Decider {
	c := t.target
	return decide.New(decide.Config{
		Advisor: a, Model: t.source.Name, Target: c.Machine, Threads: c.Threads, Objective: c.Objective, Compiler: c.CC,
	})
}

// Close frees the model.
func (t *Trials) Close() error {
	if t.float != nil {
		_ = t.float.close() // unloading cannot fail
	}
	if t.loader == nil {
		return nil
	}
	return t.loader.close()
}

// FitPrecision chooses the precisions that serve the objective best within a budget of error.
func FitPrecision(
	ctx context.Context, source Source, config Config, budget float64, samples [][]*tensor.Tensor,
	progress func(done, total int),
) (_ *Mix, err error) {
	if !(budget > 0 && budget <= 1) {
		return nil, fmt.Errorf("the most error is a share above 0 and at most 1, such as 0.02, not %g", budget)
	}
	t, err := NewTrials(source, config, samples)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	study, err := mix.NewStudy(ctx, t, len(samples), t.target.Objective.Aim().Cost, progress)
	if err != nil {
		return nil, err
	}
	heuristic, err := study.Greedy(ctx, budget)
	if err != nil {
		return nil, err
	}
	result, err := study.Choose(ctx, t.Decider(t.target.tracedAdvisor()), heuristic, budget)
	if err != nil {
		return nil, err
	}
	result.Curve, err = study.Curve(ctx)
	return &Mix{*result, t.profile}, err
}
