package compiler

import (
	"context"
	"errors"
	"io"

	"github.com/nnc/nnc/compiler/internal/tools/pyserver"
)

// ServePython plans a model for the Python package of the same release, until in ends. What passes between them is
// private.
func ServePython(ctx context.Context, path string, options Options, in io.Reader, out io.Writer) error {
	config, err := options.configFor(path)
	if err != nil {
		return err
	}
	err = pyserver.Serve(ctx, path, config, in, out)
	if config.Trace != nil {
		err = errors.Join(err, config.Trace.WriteFile(options.Trace))
	}
	return err
}
