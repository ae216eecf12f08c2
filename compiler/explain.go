package compiler

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/nnc/nnc/compiler/internal/tools/explain"
)

// Explanation is a model's way through the compiler: its stages, decisions and kernels.
type Explanation struct{ report *explain.Report }

// Explain compiles a model as [Load] and [Model.Run] would for these inputs, and watches. It profiles the model too,
// unless the target is another processor. The explanation names the advisor by its String method, if it has one.
func Explain(ctx context.Context, path string, options Options, inputs ...*Tensor) (*Explanation, error) {
	config, err := options.configFor(path)
	if err != nil {
		return nil, err
	}
	report, err := explain.Make(ctx, path, config, unwrap(inputs))
	if config.Trace != nil {
		err = errors.Join(err, config.Trace.WriteFile(options.Trace))
	}
	if err != nil {
		return nil, err
	}
	return &Explanation{report}, nil
}

// String lists the stages, each with its Go function and file, its time and what it changed.
func (e *Explanation) String() string { return e.report.String() }

// MarshalJSON gives the stages, the decisions with their features, and the kernel calls with their times.
func (e *Explanation) MarshalJSON() ([]byte, error) { return json.Marshal(e.report) }

// WriteHTML writes all of it, with the graphs, the IR, the C and the arena, as one page that needs no other file.
func (e *Explanation) WriteHTML(w io.Writer) error { return e.report.WriteHTML(w) }
