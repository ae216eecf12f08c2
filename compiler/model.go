// Package compiler compiles neural networks to native code, and runs them. It needs no cgo.
package compiler

import (
	"context"
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// Model is a loaded model with the plans compiled for it so far. All its methods are safe from many goroutines.
//
// A run that no plan serves gets one that keeps its open extents open, so a model needs few plans, and a new shape
// costs no compiling. A shape that is much used gets a plan of its own in the background.
type Model struct {
	session *driver.Session
	trace   *trace.Recorder
	path    string
	options Options
}

// Load reads an ONNX, TensorFlow Lite, Caffe or Caffe2 model, a built-in model such as zoo:resnet18, or a folder made
// by [Model.Save]. It compiles nothing: the first Compile or Run does.
func Load(path string, options Options) (*Model, error) {
	config, err := options.configFor(path)
	if err != nil {
		return nil, err
	}
	session, err := driver.Load(path, config)
	if err != nil {
		return nil, err
	}
	return &Model{session, config.Trace, path, options}, nil
}

// Inputs lists the inputs as the model declares them, in the order that Run takes them.
func (m *Model) Inputs() []Port { return portsOf(m.session.Inputs) }

// Outputs lists the outputs as the model declares them, in the order that Run returns them.
func (m *Model) Outputs() []Port { return portsOf(m.session.Outputs) }

// Overridable lists the inputs that have a default in the model's file. They are constants, unless [Options.Overrides]
// names them.
func (m *Model) Overridable() []Port { return portsOf(m.session.Overridable()) }

// Compile makes the plan that is baked for exactly one set of shapes, so that a run need not.
func (m *Model) Compile(ctx context.Context, shapes Shapes) (*Plan, error) {
	summary, err := m.session.Compile(ctx, shapes.unwrap())
	if err != nil {
		return nil, err
	}
	return planOf(summary), nil
}

// Run computes the outputs, and allocates nothing else. It only reads the inputs.
// The context can end compilation, and loops in the model.
func (m *Model) Run(ctx context.Context, inputs ...*Tensor) ([]*Tensor, error) {
	outputs, err := m.session.Run(ctx, unwrap(inputs))
	if err != nil {
		return nil, err
	}
	return wrap(outputs), nil
}

// RunInto is Run into tensors that the caller owns, such as an earlier run's outputs. It allocates nothing.
func (m *Model) RunInto(ctx context.Context, outputs []*Tensor, inputs ...*Tensor) error {
	return m.session.RunInto(ctx, unwrap(inputs), unwrap(outputs))
}

// Profile runs the model once, and returns the time of each kernel call, in order.
func (m *Model) Profile(ctx context.Context, inputs ...*Tensor) ([]CallProfile, error) {
	calls, err := m.session.Profile(ctx, unwrap(inputs))
	if err != nil {
		return nil, err
	}
	profile := make([]CallProfile, len(calls))
	for i, c := range calls {
		profile[i] = CallProfile{
			Kernel: c.Kernel, Summary: c.Summary, Nodes: slices.Clone(c.Nodes), Flops: c.Flops, Bytes: c.Bytes,
			Time: c.Time, Instructions: c.Instructions,
		}
	}
	return profile, nil
}

// Emulate runs a model that is compiled for a microcontroller once, under QEMU, as [Model.Run] does.
func (m *Model) Emulate(ctx context.Context, inputs ...*Tensor) (Emulation, error) {
	emulation, err := m.session.Emulate(ctx, unwrap(inputs))
	return Emulation(emulation), err
}

// ResetState forgets what earlier runs have left, in a model that keeps state between them.
func (m *Model) ResetState() { m.session.ResetState() }

// Diagnose explains a wrong result, in sentences for people: the node that first yields NaN, or the pass, kernel and
// decision at which compiled code first differs from the interpreter. It finds nothing if the two agree and have no
// NaN. It compiles the model several times.
func (m *Model) Diagnose(ctx context.Context, inputs ...*Tensor) ([]string, error) {
	return m.session.Diagnose(ctx, unwrap(inputs))
}

// Tensors runs the model, and gives visit each tensor that its nodes compute from the inputs, in order and under the
// model's name for it. It compiles the model anew with all of them as outputs, so that fusion hides none.
func (m *Model) Tensors(ctx context.Context, visit func(name string, t *Tensor) error, inputs ...*Tensor) error {
	return m.session.Tensors(ctx, unwrap(inputs), func(name string, t *tensor.Tensor) error {
		return visit(name, &Tensor{*t})
	})
}

// Save writes a folder that runs with no C compiler, and returns its plans. The folder serves each set of shapes, with
// any value of the extents that the set leaves open. Save compiles the plans itself, for any target, so it needs no
// Compile first. Other files in the folder are kept, and a failure changes nothing.
func (m *Model) Save(ctx context.Context, dir string, shapes ...Shapes) ([]*Plan, error) {
	unwrapped := make([]driver.Shapes, len(shapes))
	for i, s := range shapes {
		unwrapped[i] = s.unwrap()
	}
	summaries, err := m.session.Save(ctx, dir, unwrapped)
	var plans []*Plan
	for _, summary := range summaries {
		plans = append(plans, planOf(summary))
	}
	return plans, err
}

// Close waits for calls in progress, and frees the model's threads and memory. Outputs stay valid.
func (m *Model) Close() error {
	err := m.session.Close()
	if m.trace != nil {
		err = errors.Join(err, m.trace.WriteFile(m.options.Trace))
	}
	return err
}
