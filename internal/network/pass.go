package network

import "gonum.org/v1/gonum/floats"

// A Pass evaluates a network and accumulates gradients. It sees later changes to the parameters' values.
type Pass struct {
	Gradient []float64 // laid out as the parameters are

	layers, slopes []Layer
	example        Example
	activations    [][][]float64 // by option, then by layer
	deltas         [][]float64   // by layer
	common         []float64     // the part of the first layer that all options share, or its delta
	logits         []float64
}

// NewPass returns a pass whose gradient is zero.
func (n *Network) NewPass() *Pass {
	p := &Pass{Gradient: make([]float64, len(n.Parameters)), layers: n.Layers()}
	p.slopes = n.layersOf(p.Gradient)
	p.deltas = p.newRows()
	p.common = make([]float64, p.layers[0].Outputs)
	return p
}

func (p *Pass) newRows() (rows [][]float64) {
	for _, layer := range p.layers {
		rows = append(rows, make([]float64, layer.Outputs))
	}
	return rows
}

func (l Layer) row(input int) []float64 { return l.Weights[input*l.Outputs:][:l.Outputs] }

// Logits returns one logit for each option, valid until the next call.
func (p *Pass) Logits(example Example) []float64 {
	p.example, p.logits = example, p.logits[:0]
	first := p.layers[0]
	copy(p.common, first.Bias)
	for i, x := range example.Shared {
		floats.AddScaled(p.common, float64(x), first.row(i))
	}
	for o := range max(len(example.Options), 1) {
		if o == len(p.activations) {
			p.activations = append(p.activations, p.newRows())
		}
		rows := p.activations[o]
		copy(rows[0], p.common)
		for i, x := range p.option(o) {
			floats.AddScaled(rows[0], float64(x), first.row(len(example.Shared)+i))
		}
		for l := 1; l < len(rows); l++ {
			copy(rows[l], p.layers[l].Bias)
			for i, x := range rows[l-1] {
				if x > 0 {
					floats.AddScaled(rows[l], x, p.layers[l].row(i))
				}
			}
		}
		p.logits = append(p.logits, rows[len(rows)-1]...)
	}
	return p.logits
}

func (p *Pass) option(o int) []float32 {
	if len(p.example.Options) == 0 {
		return nil
	}
	return p.example.Options[o]
}

// Backward adds to Gradient that of a loss whose slopes in the last logits are given.
func (p *Pass) Backward(slopes []float64) {
	last := len(p.layers) - 1
	outputs := p.layers[last].Outputs
	clear(p.common)
	for o := range len(slopes) / outputs {
		copy(p.deltas[last], slopes[o*outputs:])
		for l := last; l > 0; l-- {
			floats.Add(p.slopes[l].Bias, p.deltas[l])
			for i, x := range p.activations[o][l-1] {
				p.deltas[l-1][i] = 0
				if x > 0 {
					floats.AddScaled(p.slopes[l].row(i), x, p.deltas[l])
					p.deltas[l-1][i] = floats.Dot(p.layers[l].row(i), p.deltas[l])
				}
			}
		}
		for i, x := range p.option(o) {
			floats.AddScaled(p.slopes[0].row(len(p.example.Shared)+i), float64(x), p.deltas[0])
		}
		floats.Add(p.common, p.deltas[0])
	}
	floats.Add(p.slopes[0].Bias, p.common)
	for i, x := range p.example.Shared {
		floats.AddScaled(p.slopes[0].row(i), float64(x), p.common)
	}
}
