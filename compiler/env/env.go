// Package env is the neural-network compiler as a training environment.
//
// An episode is compared with the heuristic's program region by region. Only regions that changed are
// judged, by their calls' times within alternating runs of both whole programs, and each verdict is
// cached as a ratio. So an episode that changes nothing new builds and runs nothing.
//
// Where the cost can be read from the plan, as working memory can, no episode builds or times anything. For a
// microcontroller, an episode's program is built and emulated, so all its figures are exact.
package env

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/internal/room"
	"github.com/nnc/nnc/training"
)

// Options say how the models are compiled.
type Options struct {
	Objective string // one of [compiler.Objectives]; the default is "speed"
	// Threads lists the thread counts that the models take in turn; a policy learns only about those.
	// The default is all cores.
	Threads []int
	// Targets lists values of [compiler.Options.Target] that run here, or else microcontrollers. The models are dealt
	// out among them, so that one policy learns about each. The default is this machine.
	Targets  []string
	CC       string
	CacheDir string
	Weights  string // as in [compiler.Options], for a corpus of one model
	// Shapes settles open inputs. In a corpus of several models, each takes the entries that name something of its own.
	Shapes compiler.Shapes
	// Estimate takes an episode's latency from the cost model, so that only [Environment.Measure] times anything.
	Estimate bool

	// MaxError, if set, makes each episode choose a model's precisions within that error, and decide nothing else.
	// Samples then gives a module's inputs, as [compiler.FitPrecision] takes them.
	MaxError float64
	Samples  func(module string) ([][]*compiler.Tensor, error) `json:"-"`
}

// Environment implements [training.Environment] and [training.Measurer].
type Environment struct {
	options     Options
	aim         *decide.Aim
	description training.Description
	machines    []*machine
	now         func() time.Time

	// Timing holds this for writing and all other work for reading, so nothing is timed while anything compiles.
	cores  sync.RWMutex
	models modelCache
}

// New returns the environment of a corpus, whose modules are named by whatever [compiler.Load] compiles.
// It times models in a child process, which it builds with the C compiler, unless the objective needs no timing.
func New(ctx context.Context, corpus []training.Module, options Options) (*Environment, error) {
	if len(options.Threads) == 0 {
		options.Threads = []int{0}
	}
	if len(options.Targets) == 0 {
		options.Targets = []string{""}
	}
	if options.Weights != "" && len(corpus) != 1 {
		return nil, fmt.Errorf("one file of weights cannot serve %d models: put each model's beside it", len(corpus))
	}
	if options.MaxError > 0 && options.Samples == nil {
		return nil, errors.New("a budget of error needs samples")
	}
	aim, err := decide.FindAim(decide.Objective(options.Objective))
	if err != nil {
		return nil, err
	}
	e := &Environment{options: options, aim: aim, now: time.Now}
	if e.models.room = keptWhenTiming; e.plans() || options.MaxError > 0 {
		e.models.room = min(keptWhenPlanning, room.Total()/memoryOverKept)
	}
	for _, target := range options.Targets {
		m, err := openMachine(ctx, e.config(target, slices.Min(options.Threads)))
		if err != nil {
			return nil, err
		}
		if e.machines = append(e.machines, m); m.isDevice != e.onDevices() {
			return nil, errors.New("one corpus cannot be judged both on microcontrollers and on this machine")
		}
	}
	e.description = training.Description{
		Compiler: "nnc", Objective: string(aim.Name), InstructionSet: instructionSets(e.machines),
		Schemas: decide.Schemas(), Modules: slices.Clone(corpus), Processor: processor(),
		Credits: !aim.Cost.IsPlanned(), Fast: e.plans() && !e.forSize(), Unbounded: decide.Unbounded(),
	}
	if e.onDevices() {
		e.description.Processor, e.description.Credits, e.description.Fast = "", false, options.Estimate
	}
	e.description.Exact = aim.Cost.IsPlanned() && !e.onDevices() && options.MaxError == 0
	if options.MaxError > 0 {
		e.description.Processor, e.description.Credits, e.description.Fast = "", false, false
		e.description.Compiler += fmt.Sprintf(" within an error of %g", options.MaxError)
	} else if !aim.Cost.IsPlanned() || e.onDevices() {
		e.description.Compiler += " with " + e.machines[0].toolchain.Version
		if options.Estimate {
			e.description.Compiler += "; latency estimated"
		}
	}
	return e, nil
}

func (e *Environment) config(target string, threads int) driver.Config {
	return driver.Config{
		Objective: e.aim.Name, Target: target, Threads: threads, CC: e.options.CC, CacheDir: e.options.CacheDir,
		FixedDraws: true,
	}
}

// plans tells whether episodes take their latency from the cost model.
func (e *Environment) plans() bool { return e.options.Estimate || e.aim.Cost.IsPlanned() }

func (e *Environment) forSize() bool { return e.aim.Cost == decide.ShippedBytes }

// Describe implements [training.Environment].
func (e *Environment) Describe() training.Description { return e.description }

// Close frees the models. No episode may be running.
func (e *Environment) Close() error { return e.models.shrink(0) }

const (
	// What an objective charges for latency past its allowance: 1% of it costs as much as 8% of code or memory.
	excessPrice = 8
	// What a site's credit charges for latency. At the price of excess, a policy buys speed that it does not need with
	// code. At half of that, it overdraws the allowance.
	latencyPrice = 6
)

// Run implements [training.Environment].
func (e *Environment) Run(ctx context.Context, module string, a advisor.Advisor) (_ training.Result, err error) {
	m, err := e.acquire(ctx, module)
	if err != nil {
		return training.Result{}, err
	}
	defer func() { err = errors.Join(err, e.models.release(m)) }()
	if m.budgeted != nil {
		return e.runBudgeted(ctx, m.budgeted, a)
	}
	if m.isDevice {
		return e.runOnDevice(ctx, m, a)
	}
	if e.aim.Cost.IsPlanned() {
		return e.runPlanned(ctx, m, a)
	}
	chosen, err := e.lowerEpisode(ctx, m, m.Objective, a)
	if err != nil {
		return training.Result{}, err
	}
	change, err := e.judgeEpisode(ctx, m, m.heuristic, chosen)
	if err != nil {
		return training.Result{}, err
	}
	result := training.Result{Credits: change.credits(e.forSize())}
	if change.isEmpty() {
		return result, nil
	}
	if e.aim.Cost == decide.Latency {
		result.Reward = -math.Log(change.latencyRatio())
		return result, nil
	}
	fastest, err := e.lowerEpisode(ctx, m, decide.Speed, nil)
	if err != nil {
		return training.Result{}, err
	}
	paid, err := e.judgeEpisode(ctx, m, fastest, m.heuristic)
	if err != nil {
		return training.Result{}, err
	}
	overdraft := e.penalty(paid.latencyRatio() * change.latencyRatio())
	result.Reward = -math.Log(change.sizeRatio()) + e.penalty(paid.latencyRatio()) - overdraft
	return result, nil
}

// penalty is what a latency adds to the logarithm of a cost. The ratio is to the latency of the default speed build.
func (e *Environment) penalty(ratio float64) float64 {
	return excessPrice * max(ratio-1-e.aim.EstimatedAllowance(), 0)
}
