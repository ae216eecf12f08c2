package compiler

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
)

// BundleOptions say how to write a bundle. The zero value gives what Glow writes by default.
type BundleOptions struct {
	Name    string // of the files and macros; the default is the model's
	Entry   string // of the C function; the default is Name
	Dynamic bool   // sizes and offsets are in the variable NAME_config, not in macros
	Verbose bool   // the header lists the constants too
	Threads int    // the most that a call uses, whatever [Options.Threads] is; 0 means only the caller's
}

// SaveBundle writes the model with the ABI of a Glow bundle: NAME.o, NAME.h, NAME.weights.bin and, unless it is
// dynamic, NAME.weights.txt. A shape that is given may differ from the model's own in its first axis. Other files in
// the folder are kept.
func (m *Model) SaveBundle(ctx context.Context, dir string, shapes Shapes, options BundleOptions) (*Plan, error) {
	summary, err := m.session.SaveGlow(ctx, dir, shapes.unwrap(), bundle.Glow(options))
	if err != nil {
		return nil, err
	}
	return planOf(summary), nil
}
