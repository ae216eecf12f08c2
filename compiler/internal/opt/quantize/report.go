package quantize

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// Layer says what became of a convolution, a matrix product or a table of embeddings.
type Layer struct {
	Node     string  `json:"node"`
	Kind     string  `json:"kind"`
	Form     string  `json:"form"`
	WhyFloat string  `json:"why_float,omitempty"` // empty unless that is its form
	Loss     float64 `json:"loss"`                // the error that int8 adds, as a share of its result's spread

	Traits `json:"-"`
}

// Traits describe a layer to whoever chooses its form.
type Traits struct {
	ID                                  LayerID
	Offers                              []Form // besides float
	Weights, Inputs                     int    // elements
	IsConvolution, IsDepthwise, IsTable bool
}

// list adds the layers that no earlier graph had.
func (q *Quantizer) list(layers []*layer, p *plan, keeper keeper) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range layers {
		if q.listed[l.id] {
			continue
		}
		described := Layer{
			Node:     l.id.Node,
			Kind:     keeper.kindsOf(l.node)[0],
			Form:     l.form.String(),
			WhyFloat: l.whyFloat,
		}
		if described.ID = l.id; l.whyFloat == "" {
			described.Offers, described.Weights = l.offers(), l.weights().Count().Usual()
			_, described.IsConvolution = l.node.Op.(graph.Conv)
			if described.IsDepthwise, described.IsTable = isDepthwise(l.node), l.isTable(); !l.isTable() {
				described.Inputs = l.input.Count().Usual()
			}
			if l.form == Float {
				described.WhyFloat = "no other form was worth its error"
			}
		}
		if w := p.weights[l.node]; w != nil {
			described.Loss = w.loss
		}
		q.layers, q.listed[l.id] = append(q.layers, described), true
	}
}

// Layers lists the layers of all graphs so far, in order.
func (q *Quantizer) Layers() []Layer {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.layers)
}

// HasInt8 reports whether any layer so far has been quantised.
func (q *Quantizer) HasInt8() bool {
	return slices.ContainsFunc(q.Layers(), func(l Layer) bool { return l.WhyFloat == "" })
}
