package advisorflags

import (
	"cmp"
	"errors"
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

// Load opens a policy, which is the compiler's if it is named by a [Word]. The function that it returns frees it.
func (r *Runner) Load(name string, c Compiler) (*modelrunner.Policy, func() error, error) {
	if err := r.check(); err != nil {
		return nil, nil, err
	}
	path, remove, err := Locate(name, c)
	if err != nil {
		return nil, nil, err
	}
	var policy *modelrunner.Policy
	free := closeNothing
	if r.Name == "tensorflow" {
		library := cmp.Or(r.Library, os.Getenv("NNC_LIBTENSORFLOW"), "libtensorflow.so")
		policy, free, err = libtensorflow.Load(library, path)
	} else {
		policy, err = modelrunner.Load(path)
	}
	if err != nil {
		return nil, nil, errors.Join(err, remove())
	}
	policy.Name = name
	return policy, func() error { return errors.Join(free(), remove()) }, nil
}
