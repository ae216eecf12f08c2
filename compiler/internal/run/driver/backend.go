package driver

import (
	"context"
	"fmt"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A Backend turns imported graphs into something that runs.
type Backend interface {
	// String gives the name that users choose it by.
	String() string
	// plan compiles the stage that a request selects.
	plan(context.Context, *Planner, Request, Effort) (*Plan, error)
	// load sets the program of a stage, whose plan has something to compute.
	load(context.Context, *compilingLoader, *stage) error
	// evaluate runs a graph once, and keeps nothing.
	evaluate(context.Context, *compilingLoader, Lowering, []*tensor.Tensor) ([]*tensor.Tensor, error)
}

// An estimator is a backend with a cost model.
type estimator interface {
	// expectedCycles may change the graph.
	expectedCycles(context.Context, *Compiler, *graph.Graph) (float64, error)
}

// A program is a stage's computation, ready to run from any number of goroutines.
type program interface {
	// run fills the outputs, and appends the time of each call to the profile unless that is nil. It keeps neither
	// list.
	run(ctx context.Context, inputs, outputs []*tensor.Tensor, profile *[]CallTime) error
}

// The backends.
var (
	CPU         Backend = cpuBackend{}
	Interpreter Backend = interpreterBackend{}
)

var backends = []Backend{CPU, Interpreter}

func backendNamed(name string) (Backend, error) {
	var names []string
	for _, backend := range backends {
		if backend.String() == name {
			return backend, nil
		}
		names = append(names, backend.String())
	}
	return nil, fmt.Errorf("the backend is %s, not %q", strings.Join(names, " or "), name)
}

// MakesC reports whether the backend is [CPU]. Saved folders, bundles, explanations and devices need its C.
func (c *Config) MakesC() bool { return c.Backend == nil || c.Backend == CPU }
