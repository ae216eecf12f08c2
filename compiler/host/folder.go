package host

import (
	"context"
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// folder is the blueprint of a saved folder, which has no graph to cut.
type folder struct {
	opened *driver.Session // every copy comes from it, whatever happens to the files meanwhile
	config driver.Config
	shapes driver.Shapes
	plan   *driver.Summary
}

func (f *folder) signature() signature {
	return signature{inputs: f.plan.Inputs, outputs: f.plan.Outputs}
}

func (f *folder) fit(_ context.Context, rooms []room) ([]piece, error) {
	bytes := f.plan.WeightBytes + f.plan.ArenaBytes
	for _, port := range slices.Concat(f.plan.Inputs, f.plan.Outputs) {
		bytes += typeOf(port).Bytes()
	}
	if bytes > rooms[0].bytes {
		return nil, noRoom(bytes, rooms, "a saved folder cannot be cut")
	}
	d, inputs, all := rooms[0].device, len(f.plan.Inputs), tensor.Axes(len(f.plan.Inputs)+len(f.plan.Outputs))
	load := func(ctx context.Context) (*driver.Session, error) { return f.load(ctx, d) }
	return []piece{{site{d, bytes, all[:inputs], all[inputs:]}, load}}, nil
}

func (f *folder) load(ctx context.Context, d *device) (*driver.Session, error) {
	session, err := f.opened.Twin(configFor(f.config, d))
	if err != nil {
		return nil, err
	}
	if _, err := session.Compile(ctx, f.shapes); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return session, nil
}

func (f *folder) close() error { return f.opened.Close() }
