// Package driver takes a model through the compiler, and runs it.
//
// A Compiler holds the options, and offers the steps one by one. A Planner makes the plans of one model, a Catalog
// decides which of them to have, and a Session keeps those loaded in this process. The C runtime picks one for each
// run.
package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/debuginfo"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/front/tflite"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
	"github.com/nnc/nnc/internal/room"
	"github.com/nnc/nnc/internal/workdir"
)

// Config says how to compile. The zero value makes the fastest code for this machine.
type Config struct {
	Advisor     advisor.Advisor
	Objective   decide.Objective
	MaxRAM      int     // bytes of working memory, or 0
	MaxFlash    int     // bytes of a microcontroller's code and weights, or 0
	Backend     Backend // nil is CPU
	Threads     int
	CC          string
	Target      string
	Debug       bool
	CacheDir    string
	DumpDir     string
	WeightsFile string // of a model that comes in two files
	Progress    cc.Progress
	Trace       *trace.Recorder
	Precision   quantize.Config
	Mix         *Mix     // Precision has its profile and its forms
	Overrides   []string // initializers to take as inputs
	TFLite      tflite.Options
	FixedDraws  bool // random operators give the same numbers in every run, on both backends
	Record      bool // every run of a Session adds to a profile for quantisation
	Witness     Witness
}

// Witness sees each graph on its way to a program. What it is shown changes once it returns.
type Witness interface {
	Imported(*graph.Graph) // again before the passes, if it was quantised
	Passed(passes.Report)
	Lowered(*Lowered)
}

const maxThreads = 1024

// Compiler is a checked Config. It is safe for concurrent use.
type Compiler struct {
	Config
	Machine *target.Target

	toolchain atomic.Pointer[cc.Toolchain]
}

// NewCompiler checks the options. It does not look for a C compiler until one is needed.
func NewCompiler(config Config) (*Compiler, error) {
	config.Backend = cmp.Or(config.Backend, CPU)
	aim, err := decide.FindAim(config.Objective)
	if err != nil {
		return nil, err
	}
	config.Objective = aim.Name
	if config.Threads < 0 || config.Threads > maxThreads {
		return nil, fmt.Errorf("threads must be from 0 to %d, not %d", maxThreads, config.Threads)
	}
	if config.MaxRAM < 0 {
		return nil, fmt.Errorf("the limit of working memory cannot be %d bytes", config.MaxRAM)
	}
	if config.MaxRAM > 0 && !config.MakesC() {
		return nil, fmt.Errorf("the %v cannot keep to a limit of working memory", config.Backend)
	}
	// GOMAXPROCS follows a cgroup's limit.
	config.Threads = cmp.Or(config.Threads, min(runtime.GOMAXPROCS(0), runtime.NumCPU()))
	machine, err := target.Parse(config.Target)
	if err != nil {
		return nil, err
	}
	if config.MaxFlash < 0 || config.MaxFlash > 0 && machine.Device == nil {
		return nil, errors.New(
			"a limit of flash must be positive, and needs a microcontroller's target, such as cortex-m4",
		)
	}
	if config.Record && machine.IsForeign() { // a profile is of the model, so it is taken here
		machine = target.Host()
	}
	// These are used as late as the last plan, when the working directory may be another.
	config.CacheDir, config.DumpDir = workdir.Anchor(config.CacheDir), workdir.Anchor(config.DumpDir)
	if strings.Contains(config.CC, "/") {
		config.CC = workdir.Anchor(config.CC)
	}
	return &Compiler{Config: config, Machine: machine}, nil
}

// Toolchain returns the C compiler.
func (c *Compiler) Toolchain(ctx context.Context) (*cc.Toolchain, error) {
	if known := c.toolchain.Load(); known != nil {
		return known, nil
	}
	store, err := cache.Open(c.CacheDir)
	if err != nil {
		return nil, err
	}
	found, err := cc.Find(ctx, cc.Config{
		Compiler: c.CC, Target: c.Machine, Debug: c.Debug, Headers: crt.HeadersFor(c.Machine), Cache: store,
		Trace: c.Trace,
	})
	if err == nil {
		c.toolchain.Store(found)
	}
	return found, err
}

// Lowering is a graph on its way to a program.
type Lowering struct {
	Graph        *graph.Graph // it is changed
	Folder       graph.Folder // the one that it was imported with, if any
	Context      string       // names the model to the advisor; the default is the graph's name
	ShareKernels bool
	Packings     *decide.Packings
	Reserved     int  // the bytes of working memory that are taken by what stages hand on
	isLeanest    bool // the heuristics make the plan with the least working memory, whatever the limit
}

// Lowered is a verified program with its arena planned, and the decisions that shaped it.
type Lowered struct {
	*instr.Program
	Decisions []decide.Decision
}

// Lower runs the passes and lowers the graph. It builds no C and packs no weights.
func (c *Compiler) Lower(ctx context.Context, l Lowering) (_ *Lowered, err error) {
	defer reportBug(&err)
	config, err := c.decideConfig(ctx, cmp.Or(l.Context, l.Graph.Name))
	if err != nil {
		return nil, err
	}
	config.ShareKernels, config.Packings = l.ShareKernels, l.Packings
	config.Traits = decide.TraitsOf(l.Graph)
	if !l.ShareKernels {
		if err := c.findAllowance(ctx, l, &config); err != nil {
			return nil, err
		}
	}
	lowerAll := c.lower
	if l.isLeanest {
		config.Advisor, config.Goal = nil, leanest
	} else if c.MaxRAM > 0 {
		lowerAll = c.lowerWithin
	}
	lowered, err := lowerAll(ctx, l, config)
	if err == nil && c.Witness != nil {
		c.Witness.Lowered(lowered)
	}
	if err == nil && c.Mix != nil {
		lowered.Decisions = slices.Concat(c.Mix.result.Decisions, lowered.Decisions)
	}
	return lowered, err
}

func (c *Compiler) lower(ctx context.Context, l Lowering, config decide.Config) (*Lowered, error) {
	decider := decide.New(config)
	dump, err := newDump(c.DumpDir)
	if err == nil {
		err = dump.graph("import", l.Graph)
	}
	if err != nil {
		return nil, err
	}
	if c.Witness != nil {
		c.Witness.Imported(l.Graph)
	}
	observe := func(r passes.Report) error {
		c.Trace.Ended(r.Function, "pass", r.Pass, r.Start, r.Duration)
		if c.Witness != nil {
			c.Witness.Passed(r)
		}
		return dump.graph(r.Pass, r.Graph)
	}
	pipeline := passes.Config{Folder: l.Folder, Decider: decider, Hurry: l.ShareKernels, Observe: observe}
	if err := passes.Optimize(ctx, l.Graph, pipeline); err != nil {
		return nil, err
	}
	end := c.Trace.BeginIn(trace.Func(lower.Lower), "compile", "lower")
	program, err := lower.Lower(l.Graph, decider)
	end()
	if err != nil {
		return nil, err
	}
	end = c.Trace.BeginIn(trace.Func((*instr.Program).PlanArena), "compile", "plan the arena")
	program.PlanArena()
	end()
	if err := program.Verify(); err != nil {
		return nil, fmt.Errorf("internal error: lowering left a broken program: %w", err)
	}
	if c.Debug {
		if err := debuginfo.Add(program, c.toolchain.Load().Cache); err != nil {
			return nil, err
		}
	}
	program.IsLean = c.savesMemory()
	return &Lowered{program, decider.Decisions()}, dump.text("program", program)
}

func (c *Compiler) decideConfig(ctx context.Context, model string) (decide.Config, error) {
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return decide.Config{}, err
	}
	return decide.Config{
		Advisor: c.tracedAdvisor(), Model: model, Target: c.Machine, Threads: c.Threads,
		Objective: c.Objective, Compiler: toolchain.Version,
	}, nil
}

func (c *Compiler) tracedAdvisor() advisor.Advisor {
	if c.Trace == nil {
		return c.Advisor
	}
	return tracingAdvisor{cmp.Or(c.Advisor, advisor.Default()), c.Trace}
}

type tracingAdvisor struct {
	advisor.Advisor
	trace *trace.Recorder
}

func (a tracingAdvisor) Advise(q *advisor.Query) (*advisor.Advice, error) {
	start := trace.Now()
	advice, err := a.Advisor.Advise(q)
	if err == nil {
		a.trace.Add(trace.Compiler, "decision", q.Schema.Kind, start, trace.Now(),
			map[string]any{"site": q.Site, "choice": q.Choices()[advice.Choice()], "default": q.Choices()[q.Default]})
	}
	return advice, err
}

// reportBug keeps a bug in the compiler from ending a process that serves other models too.
func reportBug(err *error) {
	switch bug := recover().(type) {
	case nil:
	case room.Shortage:
		*err = bug
	default:
		*err = fmt.Errorf("internal error, which is a bug in nnc: %v\n%s", bug, debug.Stack())
	}
}
