package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/tflite"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Planner makes the plans of one model. Several goroutines may plan at once.
type Planner struct {
	*Compiler
	Inputs, Outputs []frontend.Port
	Overridable     []frontend.Port
	Metadata        *frontend.Metadata

	source    Source
	isSibling bool // the source's files are another planner's
	weights   weights.Store
	packings  decide.Packings
	plans     atomic.Int64  // made so far
	turn      chan struct{} // it is held by whoever may put the model away, or needs it to stay
	precision precision

	mu       sync.Mutex
	model    frontend.Model // nil while it is put away
	identity string         // of its contents
	folder   *interp.Folder
	shared   map[string]sharedKernel
}

// NewPlanner reads a model. What happens to its files afterwards has no effect.
func (c *Compiler) NewPlanner(source Source) (*Planner, error) {
	if source.origin != nil && source.files == nil {
		source.files = c.newSnapshot()
	}
	return (&Planner{Compiler: c, source: source}).setUp()
}

// sibling returns a planner of the same model that shares no plans or weights. It must be closed first.
func (p *Planner) sibling() (*Planner, error) {
	sibling := &Planner{Compiler: p.Compiler, source: p.source, isSibling: true}
	if q := p.precision.quantizer; q != nil {
		sibling.precision.quantizer = q.Fresh()
	}
	return sibling.setUp()
}

func (p *Planner) setUp() (*Planner, error) {
	p.shared, p.weights.Files = map[string]sharedKernel{}, p.source.files
	p.turn = make(chan struct{}, 1)
	model, _, err := p.open()
	if err == nil {
		p.Inputs, p.Outputs, p.Overridable = model.Inputs(), model.Outputs(), overridable(model)
		p.Metadata = frontend.MetadataOf(model)
		err = p.setUpPrecision(model)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Planner) open() (_ frontend.Model, _ *interp.Folder, err error) {
	defer reportBug(&err)
	p.mu.Lock()
	defer p.mu.Unlock()
	if files := p.source.files; files != nil {
		if err := files.Check(); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", p.source.Label, err)
		}
	}
	if p.model == nil {
		defer p.Trace.Begin("compile", "load")()
		model, identity, err := p.read()
		if err != nil {
			return nil, nil, err
		}
		if adaptable, ok := model.(*tflite.Model); ok {
			err = adaptable.Adapt(p.TFLite)
		}
		if err := cmp.Or(err, override(model, p.Overrides)); err != nil {
			return nil, nil, errors.Join(fmt.Errorf("%s: %w", p.source.Label, err), model.Close())
		}
		p.model, p.identity, p.folder = model, identity, interp.NewFolder()
	}
	return p.model, p.folder, nil
}

func (p *Planner) read() (_ frontend.Model, identity string, _ error) {
	files := p.source.files
	if files == nil {
		model, err := p.source.Open()
		return model, "", err
	}
	defer files.Seal()
	model, err := p.source.origin.read(files)
	return model, files.Identity(), err
}

func (p *Planner) takeTurn(ctx context.Context) (end func(), err error) {
	select {
	case p.turn <- struct{}{}:
		return func() { <-p.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// importStage also returns a draft if the model itself refuses the request. Its guards then say why.
func (p *Planner) importStage(ctx context.Context, r Request) (d *draft, err error) {
	defer reportBug(&err)
	if err := checkInputs(p.Inputs, r.Inputs); err != nil && !r.settled {
		return nil, err
	}
	model, folder, err := p.open()
	if err != nil {
		return nil, err
	}
	defer p.Trace.Begin("compile", "import")()
	retracing, request := r.retrace(folder)
	d = &draft{retracing: retracing, folder: folder}
	if d.Stage, err = model.Import(ctx, request); err != nil {
		return d, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	if d.Graph == nil {
		return d, nil
	}
	if p.FixedDraws {
		d.Graph.FixEntropy()
	}
	if err := p.lowerPrecision(ctx, model, d); err != nil {
		return nil, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	if len(r.Outputs) > 0 {
		return d, chooseOutputs(d.Stage, r.Outputs)
	}
	return d, nil
}

// walk takes a run through the model. It imports each stage for just that run, and has compute find its outputs.
func (p *Planner) walk(
	ctx context.Context, inputs []*tensor.Tensor, compute func(*draft, []*tensor.Tensor) ([]*tensor.Tensor, error),
) (outputs []*tensor.Tensor, err error) {
	defer reportBug(&err)
	tensors := slices.Clip(inputs)
	for r := (Request{Inputs: typesOf(inputs)}); ; {
		d, err := p.importStage(ctx, r)
		if err != nil {
			return nil, err
		}
		if d.Graph != nil {
			var reads []*tensor.Tensor
			for _, at := range d.Reads {
				reads = append(reads, tensors[at])
			}
			if outputs, err = compute(d, reads); err != nil || d.Need == nil {
				return outputs, err
			}
			tensors = append(tensors, outputs...)
		}
		r = r.following(d.Need, nil, tensors[d.Need.At], nil)
	}
}

// contextOf names a stage to the advisor.
func (p *Planner) contextOf(r Request) string {
	if len(r.cuts) > 0 {
		return fmt.Sprintf("%s (stage %d)", p.source.Name, len(r.cuts)+1)
	}
	return p.source.Name
}

// Evict lets the system take back the pages of a source weight that has been packed.
func (p *Planner) Evict(source []byte) {
	if p.model != nil {
		p.model.Evict(source)
	}
}

// Release gives back a plan's weights, and returns the segments that no plan uses any more.
func (p *Planner) Release(plan *Plan) []*weights.Segment { return p.weights.Release(plan.Segments) }

// Close ends the planner. No call may be in progress, and none of its plans may run afterwards.
func (p *Planner) Close() error {
	if p.isSibling {
		return p.putAway()
	}
	return errors.Join(p.putAway(), p.source.files.Close())
}

// putAway frees the model. All its plans' weights must be packed, and no call may be in progress.
// A later call reads the model again.
func (p *Planner) putAway() error {
	if p.model == nil {
		return nil
	}
	err := p.model.Close()
	p.model, p.folder = nil, nil
	return err
}

// returnGarbage gives the system the memory of the source weights, which Go would otherwise keep for minutes.
func returnGarbage(weightBytes int) {
	const worthACollection = 8 << 20
	if weightBytes >= worthACollection {
		debug.FreeOSMemory()
	}
}
