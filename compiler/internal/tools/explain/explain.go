// Package explain watches a model being compiled and run in the usual way, and reports what each stage did.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// The profile ends at whichever comes first.
const (
	mostRuns    = 15
	mostRunTime = time.Second
)

// Make compiles a model for these inputs, and runs it on them if this processor can.
func Make(ctx context.Context, path string, config driver.Config, inputs []*tensor.Tensor) (*Report, error) {
	r, err := watch(ctx, path, config, inputs)
	if errors.Is(err, errStartedOver) {
		config.Advisor = nil
		return watch(ctx, path, config, inputs)
	}
	return r, err
}

var errStartedOver = errors.New("the compiler started over")

func watch(ctx context.Context, path string, config driver.Config, inputs []*tensor.Tensor) (_ *Report, err error) {
	switch {
	case !config.MakesC():
		return nil, fmt.Errorf("the %v runs the graph as imported, so there is nothing to explain", config.Backend)
	case bundle.IsFolder(path):
		return nil, fmt.Errorf("%s is compiled already; explain the original model", path)
	}
	c, err := driver.NewCompiler(config)
	if err != nil {
		return nil, err
	}
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return nil, err
	}
	r := &Report{
		Format: formatVersion, Model: path, Target: c.Machine.ISA, Threads: c.Threads, Compiler: toolchain.Version,
		Advisor: nameOf(config.Advisor), Schemas: decide.Schemas(),
		Inputs: []port{}, Decisions: []*decision{}, Calls: []*call{},
	}
	w := newWitness(r, cmp.Or(config.Advisor, advisor.Default()), config.Progress)
	config.Witness, config.Advisor, config.Progress, config.Trace = w, w, w.built, cmp.Or(config.Trace, trace.New())
	session, err := driver.Load(path, config)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err = errors.Join(err, session.Close()); err == nil && w.startedOver {
			err = errStartedOver
		}
	}()
	if len(inputs) != len(session.Inputs) || slices.Contains(inputs, nil) {
		return nil, fmt.Errorf("%s needs a tensor for each of its %d inputs", path, len(session.Inputs))
	}
	shapes := driver.Shapes{Values: map[string]*tensor.Tensor{}}
	for i, input := range session.Inputs {
		shapes.Values[input.Name] = inputs[i]
		r.Inputs = append(r.Inputs, portOf(frontend.PortOf(input.Name, inputs[i].Type)))
	}

	if !c.Machine.RunsHere() {
		summary, err := build(ctx, session, shapes)
		if err != nil {
			return nil, err
		}
		w.finish(summary, config.Trace.Steps())
		return r, nil
	}
	summary, err := session.Compile(ctx, shapes)
	if err != nil {
		return nil, err
	}
	outputs, err := session.Run(ctx, inputs) // which compiles any later parts, and so settles the outputs' shapes
	if err != nil {
		return nil, err
	}
	summary.Outputs = slices.Clone(summary.Outputs)
	for i, output := range outputs {
		summary.Outputs[i] = frontend.PortOf(summary.Outputs[i].Name, output.Type)
	}
	w.finish(summary, config.Trace.Steps())
	return r, r.profile(ctx, session, inputs)
}

func nameOf(a advisor.Advisor) string {
	switch a := a.(type) {
	case nil:
		return "default"
	case fmt.Stringer:
		return a.String()
	}
	return "unnamed"
}

func portOf(p frontend.Port) port {
	shape := make([]int, len(p.Dims))
	for axis, dim := range p.Dims {
		shape[axis] = dim.Extent
	}
	return port{p.Name, p.DType.String(), shape}
}

// build compiles for another processor, as -o does.
func build(ctx context.Context, session *driver.Session, shapes driver.Shapes) (_ *driver.Summary, err error) {
	dir, err := os.MkdirTemp("", "nnc-explain-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	summaries, err := session.Save(ctx, dir, []driver.Shapes{shapes})
	if err != nil {
		return nil, err
	}
	return summaries[0], nil
}

// profile gives each call its median time, and adds the run as the last stage.
func (r *Report) profile(ctx context.Context, session *driver.Session, inputs []*tensor.Tensor) error {
	times := make([][]time.Duration, len(r.Calls))
	for end := time.Now().Add(mostRunTime); r.Runs == 0 || r.Runs < mostRuns && time.Now().Before(end); r.Runs++ {
		calls, err := session.Profile(ctx, inputs)
		if err != nil {
			return err
		}
		if len(calls) != len(times) {
			return fmt.Errorf("internal error: %d calls were compiled, but %d ran", len(times), len(calls))
		}
		for i, c := range calls {
			times[i] = append(times[i], c.Time)
		}
	}
	run := &stage{
		Name: "run", Code: trace.CodeOf(trace.Func((*native.Runner).Run)),
		Change: "the median of " + count(r.Runs, "run"),
	}
	for i, c := range r.Calls {
		slices.Sort(times[i])
		c.Time = milliseconds(times[i][r.Runs/2])
		run.Time += c.Time
	}
	r.Stages = append(r.Stages, run)
	return nil
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
