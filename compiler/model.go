// Package compiler compiles neural networks to native code, and runs them. It needs no cgo.
package compiler

import (
	"context"
	"errors"

	"github.com/nnc/nnc/compiler/internal/frontend"
)

// Model is a loaded model with the plans compiled for it so far. All its methods are safe from many goroutines.
type Model struct{ declared frontend.Model }

var errPending = errors.New("the driver is not written yet")

// Load reads an ONNX file, a built-in model such as zoo:resnet18, or a folder made by [Model.Save].
// It compiles nothing: the first Compile or Run does.
func Load(path string, options Options) (*Model, error) { return nil, errPending }

// Inputs lists the inputs as the model declares them, in the order that Run takes them.
func (m *Model) Inputs() []Port { return portsOf(m.declared.Inputs()) }

// Outputs lists the outputs as the model declares them, in the order that Run returns them.
func (m *Model) Outputs() []Port { return portsOf(m.declared.Outputs()) }

// Compile makes the fully specialised plan for one set of shapes, so that the first run need not.
func (m *Model) Compile(ctx context.Context, shapes Shapes) (*Plan, error) { return nil, errPending }

// Run computes the outputs, and allocates nothing else. It only reads the inputs.
func (m *Model) Run(ctx context.Context, inputs ...*Tensor) ([]*Tensor, error) {
	return wrap(unwrap(nil)), errPending
}

// RunInto is Run into tensors that the caller owns, such as an earlier run's outputs. It allocates nothing.
func (m *Model) RunInto(ctx context.Context, outputs []*Tensor, inputs ...*Tensor) error {
	return errPending
}

// Profile runs the model once, and returns the time of each kernel call, in order.
func (m *Model) Profile(ctx context.Context, inputs ...*Tensor) ([]CallProfile, error) {
	return nil, errPending
}

// Save writes a folder that runs with no C compiler, holding one plan for each of the shapes.
func (m *Model) Save(ctx context.Context, dir string, shapes ...Shapes) ([]*Plan, error) {
	return nil, errPending
}

// Close waits for running calls, and frees the model's threads and memory.
func (m *Model) Close() error { return errPending }
