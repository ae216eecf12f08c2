package driver

import (
	"context"
	"time"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
)

// cpuBackend optimises a graph, lowers it to kernels in C, and has the C runtime call them.
type cpuBackend struct{}

func (cpuBackend) String() string { return "cpu" }

func (cpuBackend) engine(p *Planner) engine {
	if p.Machine.Device != nil {
		return &boardEngine{compiler: p.Compiler, planner: p}
	}
	if p.Machine.Arch == target.WasmArch {
		return &wasmEngine{planner: p}
	}
	return newCompilingEngine(p)
}

func (cpuBackend) evaluate(
	ctx context.Context, l *loader, lowering Lowering, inputs []*tensor.Tensor,
) ([]*tensor.Tensor, error) {
	if err := l.checkRuns(); err != nil {
		return nil, err
	}
	lowered, err := l.Lower(ctx, lowering)
	if err != nil {
		return nil, err
	}
	return l.runOnce(ctx, lowered.Program, inputs)
}

func (cpuBackend) expectedCycles(ctx context.Context, c *Compiler, g *graph.Graph) (float64, error) {
	return c.fastestCycles(ctx, g, nil)
}

func (c *Compiler) fastestCycles(ctx context.Context, g *graph.Graph, folder graph.Folder) (float64, error) {
	program, err := c.fastestProgram(ctx, g, folder)
	if err != nil {
		return 0, err
	}
	return program.Cycles + 1, nil
}

// fastestProgram lowers a graph by the heuristics for speed, unseen by the advisor, and with no kernels. It changes the
// graph.
func (c *Compiler) fastestProgram(ctx context.Context, g *graph.Graph, folder graph.Folder) (*instr.Program, error) {
	decider := decide.New(
		decide.Config{Target: c.Machine, Threads: c.Threads, Objective: decide.Speed, SkipKernels: true},
	)
	config := passes.Config{Folder: folder, Decider: decider, Hurry: true}
	if err := passes.Optimize(ctx, g, config); err != nil {
		return nil, err
	}
	return lower.Lower(g, decider)
}

// observe sends a run's measurements to a trace and a profile. Either may be nil.
func observe(recorder *trace.Recorder, profile *[]CallTime) (o native.Observer) {
	if profile != nil {
		o.Times = func(calls []crt.Call, times []time.Duration) {
			for i, call := range calls {
				*profile = append(*profile, CallTime{Call: call, Time: times[i]})
			}
		}
	}
	if recorder != nil {
		o.Spans = func(calls []crt.Call, spans []native.Span) {
			for _, span := range spans {
				call := calls[span.Call]
				details := map[string]any{"kernel": call.Kernel, "nodes": call.Nodes, "summary": call.Summary}
				recorder.Add(int(span.Thread), "kernel", call.Label(), span.Start, span.End, details)
			}
		}
	}
	return o
}
