package ops

import (
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// staging cuts a model into stages. Each import starts from the top and builds the same nodes in the same order,
// so it finds the cuts of the earlier stages again, and knows which values those have stored.
type staging struct {
	name     string
	pending  []frontend.Answer         // for the stages that have not ended yet
	hasCuts  bool                      // a stage has ended
	answers  map[value]*tensor.Tensor  // the contents that earlier stages have made known
	integers map[value]value           // the int64 form of each list of sizes, so that none is asked for twice
	masks    map[value]map[bool]truths // by origin, and by whether that is negated
	stored   []value                   // the run's list of tensors
	places   map[value]int             // in stored
	holders  []func() []value          // each lists values that the loader will read later
}

func newStaging(name string, answers []frontend.Answer) staging {
	return staging{
		name: name, pending: answers,
		answers: map[value]*tensor.Tensor{}, integers: map[value]value{}, places: map[value]int{},
		masks: map[value]map[bool]truths{},
	}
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

// ErrNotStatic is what stops a region inside which a stage would end.
// It makes the node around the region import its body in line instead.
var ErrNotStatic = errors.New("a shape inside depends on a tensor's contents")

// endStage makes v the need of a stage. If that is not the stage that is wanted, it returns what tells of v's contents.
// Keep lists costly values that the operator has computed on the way to v and reads afterwards; any others are
// computed again.
func (b *Builder) endStage(v value, need *frontend.Need, keep []value) frontend.Answer {
	if b.inRegion {
		failf("%w", ErrNotStatic)
	}
	need.At, need.Type, need.Label = b.places[v], v.Fix(), b.Sources[0]
	var outputs []value
	if !b.isStored(v) {
		need.At, outputs = len(b.stored), b.outputsFor(v, keep)
	}
	if len(b.pending) == 0 {
		stage := &frontend.Stage{}
		if outputs != nil {
			stage = b.extract(outputs, nil)
		}
		stage.Need = need
		panic(stage) // Import catches it. It is not an error, so no operator does.
	}
	for _, output := range outputs {
		b.store(output)
	}
	answer := b.pending[0]
	b.pending, b.hasCuts = b.pending[1:], true
	return answer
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
		_, isSource := n.Op.(graph.Source)
		for _, v := range n.Outputs {
			if readLater[v] && v != wanted && v.Constant() == nil && !isSource && !b.isStored(v) {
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
	if !b.hasCuts {
		return frontend.Whole(b.Finish(outputs, names))
	}
	return b.extract(outputs, names)
}
