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
	// engine takes over the planner.
	engine(*Planner) engine
	// evaluate runs a graph once, and keeps nothing.
	evaluate(context.Context, *loader, Lowering, []*tensor.Tensor) ([]*tensor.Tensor, error)
}

// An estimator is a backend with a cost model.
type estimator interface {
	// expectedCycles may change the graph.
	expectedCycles(context.Context, *Compiler, *graph.Graph) (float64, error)
}

// An engine runs a session's model, from any number of goroutines.
type engine interface {
	// run takes inputs that fit the ports. It returns the outputs, which are new if into is nil, and appends the time
	// of each call to the profile unless that is nil. It keeps neither list.
	run(ctx context.Context, inputs, into []*tensor.Tensor, profile *[]CallTime) ([]*tensor.Tensor, error)
	// compile gets ready for these inputs, as far as it can without computing. Those that are not known have no data.
	compile(ctx context.Context, s *Session, inputs []*tensor.Tensor) (*Summary, error)
	resetState()
	close() error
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
