package quantize

import (
	"slices"
)

// Layer says what became of a convolution, a matrix product or a table of embeddings.
type Layer struct {
	Node     string  `json:"node"`
	Kind     string  `json:"kind"`
	WhyFloat string  `json:"why_float,omitempty"` // empty if it is int8
	Loss     float64 `json:"loss"`                // the error that int8 adds, as a share of its result's spread
}

// layerKey tells apart the layers of one of the model's nodes.
type layerKey struct {
	node    string
	ordinal int
}

// list adds the layers that no earlier graph had.
func (q *Quantizer) list(layers []*layer, p *plan, keeper keeper) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ordinals := map[string]int{}
	for _, l := range layers {
		key := layerKey{l.node.Label(), ordinals[l.node.Label()]}
		if ordinals[key.node]++; q.listed[key] {
			continue
		}
		described := Layer{Node: key.node, Kind: keeper.kindsOf(l.node)[0], WhyFloat: l.whyFloat}
		if w := p.weights[l.node]; w != nil {
			described.Loss = w.loss
		}
		q.layers, q.listed[key] = append(q.layers, described), true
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
