package advisorflags

import (
	"cmp"
	"os"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/modelrunner/libtensorflow"
)

// Runner holds the flags that say how a SavedModel is evaluated. The zero value is the Go evaluator.
type Runner struct{ Name, Library string }

// Register declares -runner and -libtensorflow.
func (r *Runner) Register(flags *pflag.FlagSet) {
	flags.StringVar(&r.Name, "runner", "go", "`what` evaluates a SavedModel: go or tensorflow")
	flags.StringVar(&r.Library, "libtensorflow", "",
		"`path` of TensorFlow's C library (default $NNC_LIBTENSORFLOW, or libtensorflow.so)")
	cli.Reads(flags, "libtensorflow", nil)
}

func (r *Runner) check() error {
	if r.Library != "" && cmp.Or(r.Name, "go") == "go" {
		return cli.Usagef("-libtensorflow needs -runner=tensorflow")
	}
	return checkChoice("runner", r.Name, "go", "tensorflow")
}

func closeNothing() error { return nil }

// Load opens a SavedModel. The function that it returns frees it.
func (r *Runner) Load(dir string) (*modelrunner.Policy, func() error, error) {
	if err := r.check(); err != nil {
		return nil, nil, err
	}
	if r.Name == "tensorflow" {
		return libtensorflow.Load(cmp.Or(r.Library, os.Getenv("NNC_LIBTENSORFLOW"), "libtensorflow.so"), dir)
	}
	policy, err := modelrunner.Load(dir)
	return policy, closeNothing, err
}
