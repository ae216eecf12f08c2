package ops

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// Step builds one node of the model, whose label becomes the source of the graph's nodes, and is blamed for
// their guards. An error gets the node's description put before it, unless it names a node further in.
func (b *Builder) Step(label string, describe func(label string) string, build func()) {
	b.Spend(1)
	b.Sources = []string{label}
	if b.scope != nil {
		defer func(outer string) { b.scope.Blame = outer }(b.scope.Blame)
		b.scope.Blame = label
	}
	if err := Catch(build); err != nil {
		if !errors.As(err, new(nodeError)) {
			err = nodeError{fmt.Errorf("%s: %w", describe(label), err)}
		}
		failf("%w", err)
	}
}

// Label lets a value, which may be nil, be found by a name.
func Label(v value, name string) {
	switch {
	case v == nil:
	case v.Name == "":
		v.Name = name
	default:
		v.Aliases = append(v.Aliases, name)
	}
}

// nodeError already names the innermost node.
type nodeError struct{ error }

// Error leaves off the end of a message that quotes a huge list from the model.
func (e nodeError) Error() string { return fmt.Sprintf("%.2000s", e.error.Error()) }

func (e nodeError) Unwrap() error { return e.error }

// Catch is graph.Catch for an operator. The operators check what real exports get wrong, and leave other ranks
// and lengths that a format forbids to Go's bounds checks.
func Catch(build func()) (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("its inputs and attributes do not fit the operator (%w)", caught)
		default:
			panic(caught)
		}
	}()
	return graph.Catch(build)
}
