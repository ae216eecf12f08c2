package ops

import (
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// staging cuts a model into stages. Each import starts from the top and builds the same nodes in the same order,
// so it finds the cuts of the earlier stages again, and knows which values those have stored.
type staging struct {
	name    string
	pending []*tensor.Tensor         // known values that have not been asked for yet
	answers map[value]*tensor.Tensor // those that have
	stored  []value                  // the run's list of tensors
	places  map[value]int            // in stored
	holders []func() []value         // each lists values that the loader will read later
}

func newStaging(name string, known []*tensor.Tensor) staging {
	return staging{name: name, pending: known, answers: map[value]*tensor.Tensor{}, places: map[value]int{}}
}

func (s *staging) store(v value) {
	s.places[v] = len(s.stored)
	s.stored = append(s.stored, v)
}

func (s *staging) isStored(v value) bool {
	_, stored := s.places[v]
	return stored
}

// Hold tells of values that the loader will read later, until it calls release. If a stage ends meanwhile, it stores
// those that it has computed, where the next one would compute them again. Holds end in the reverse of their order.
func (s *staging) Hold(live func() []value) (release func()) {
	s.holders = append(s.holders, live)
	return func() { s.holders = s.holders[:len(s.holders)-1] }
}

// Settled returns v as a constant if an earlier stage has made it known, and otherwise as it is.
func (b *Builder) Settled(v value) value {
	if contents := b.answers[v]; contents != nil {
		return b.Constant(contents)
	}
	return v
}

// ErrNotStatic is what Known fails with inside a region.
// It makes the node around a region import its body in line instead.
var ErrNotStatic = errors.New("a shape inside depends on a tensor's contents")

// Known returns v's contents, on which a shape depends. Unless v is a constant that ends the stage, and each different
// value gets a plan of its own: so ask for a count, not for the data. Keep lists costly values that the operator
// has computed on the way to v and reads afterwards; any others are computed again.
func (b *Builder) Known(v value, keep ...value) *tensor.Tensor {
	if contents := v.Constant(); contents != nil {
		return contents
	}
	if _, reshaped := graph.ProducedBy[graph.Reshape](v); reshaped {
		return b.Known(v.Node.Inputs[0], keep...).Reshaped(v.Shape)
	}
	if contents := b.answers[v]; contents != nil {
		return contents
	}
	if contents, err := b.folder.Force(b.ctx, v); err == nil {
		return contents
	} else if !errors.Is(err, interp.ErrNotConstant) {
		failf("%w", err)
	}
	if b.inRegion {
		failf("%w", ErrNotStatic)
	}
	var outputs []value
	if !b.isStored(v) {
		outputs = b.outputsFor(v, keep)
	}
	if len(b.pending) == 0 {
		// Import catches the stage. It is not an error, so no operator does.
		if outputs == nil {
			panic(&frontend.Stage{Needs: []int{b.places[v]}})
		}
		stage := b.extract(outputs, nil)
		stage.Needs = []int{len(b.stored)}
		panic(stage)
	}
	for _, output := range outputs {
		b.store(output)
	}
	contents := b.pending[0]
	if !contents.Equal(v.Type) {
		failf("the known value is %v, not %v", contents.Type, v.Type)
	}
	b.answers[v], b.pending = contents, b.pending[1:]
	return contents
}

// KnownList returns the contents of a short list on which a shape depends. That may end the stage.
func (b *Builder) KnownList(x value) *tensor.Tensor {
	if x.Count() > MaxList {
		failf("%v is past the limit of %d elements for a list of sizes or axes", x.Type, MaxList)
	}
	return b.Known(x)
}

// outputsFor returns the outputs of the stage that computes wanted: itself,
// and what it passes on the way that is read later.
func (b *Builder) outputsFor(wanted value, keep []value) []value {
	needed := b.Needs([]value{wanted}, b.isStored)
	inStage := make(map[*graph.Node]bool, len(needed))
	for _, n := range needed {
		inStage[n] = true
	}
	live := slices.Clone(keep)
	for _, holder := range b.holders {
		live = append(live, holder()...)
	}
	readLater := map[value]bool{}
	for _, v := range live {
		readLater[v] = true
	}
	for _, n := range b.Needs(live, func(v value) bool { return inStage[v.Node] || b.isStored(v) }) {
		for _, v := range n.Inputs {
			readLater[v] = true
		}
	}
	outputs := []value{wanted}
	for _, n := range needed {
		for _, v := range n.Outputs {
			if readLater[v] && v != wanted && v.Constant() == nil && !b.isStored(v) {
				outputs = append(outputs, v)
			}
		}
	}
	return outputs
}

func (b *Builder) extract(outputs []value, names []string) *frontend.Stage {
	g, reads := b.Extract(b.name, outputs, names, b.isStored)
	stage := &frontend.Stage{Graph: g}
	for _, v := range reads {
		stage.Reads = append(stage.Reads, b.places[v])
	}
	return stage
}

func (b *Builder) lastStage(outputs []value, names []string) *frontend.Stage {
	if len(b.answers) == 0 {
		return frontend.Whole(b.Finish(outputs, names))
	}
	stage := b.extract(outputs, names)
	stage.Results = AxesFrom(len(b.stored), len(b.stored)+len(outputs))
	return stage
}
