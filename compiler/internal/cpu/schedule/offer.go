package schedule

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// An Offer is a kernel's loops and its schedules.
type Offer struct {
	Loops   decide.Loops
	Options []*Option
}

// Offers remembers those of alike kernels, since listing them is most of the time that lowering takes. It serves one
// configuration of one model, and one planner at a time.
type Offers struct{ known map[offerKey]Offer }

type offerKey struct {
	node        string
	weightBytes int
	packed      decide.Packing
}

// Whole stands in place of a trip's bytes, for a kernel that is no turn of a band.
const Whole = -1

// Machine returns the one that prices a turn in a band whose trips touch so many bytes.
func (p *Planner) Machine(tripBytes int) kind.Machine {
	if tripBytes == Whole {
		return p.model
	}
	return p.model.Within(tripBytes)
}

// Offer lists the schedules of a tuned node, as a turn in a band whose trips touch so many bytes.
func (p *Planner) Offer(n *graph.Node, tripBytes int) Offer {
	p.machine, p.packed = p.Machine(tripBytes), p.Packings.Of(n.Inputs[min(1, len(n.Inputs)-1)].Constant())
	key := offerKey{likeness(n), p.machine.WeightBytes, p.packed}
	offer, isKnown := p.offers.known[key]
	if !isKnown {
		offer.Loops, offer.Options = p.describe(kind.Of(n), cgen.DescribeFor(p.Target, n))
		if p.offers.known == nil {
			p.offers.known = map[offerKey]Offer{}
		}
		p.offers.known[key] = offer
	}
	return offer
}

// likeness is equal for nodes that have the same schedules. Those of an integer kernel depend on its weights' values.
func likeness(n *graph.Node) string {
	key := graph.AppendKey(nil, n.Op)
	for _, v := range slices.Concat(n.Outputs, n.Inputs) {
		key = sym.Shape(v.Place.Strides).AppendKey(v.Shape.AppendKey(append(key, byte(v.DType))))
		if constant := v.Constant(); constant != nil && kind.IsInteger(n) {
			key = fmt.Appendf(key, "%p", constant)
		} else if constant != nil {
			key = append(key, 'c', byte(constant.Half))
		}
	}
	return string(key)
}
