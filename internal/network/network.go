// Package network is the model that nnc trains: features become ranks among their quantiles, and a
// small ReLU network turns the ranks into one logit for each option.
package network

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// A Network takes one kind of decision, by the first of its largest logits.
//
// With fixed choices it runs once, on the Shared inputs, and has an output for each choice. Otherwise
// it runs once for each option and has one output; its input is then Shared, PerOption and, if
// MarksDefault is set, 1 for the heuristic's option and 0 for the others.
type Network struct {
	Kind         string
	Shared       []Input // with fixed choices, KIND_default may be among them
	PerOption    []Input
	MarksDefault bool
	Choices      int // 0 if the options vary between sites

	Hidden     []int     // the widths of the layers that end in ReLU
	Parameters []float64 // see Layers; a stored policy holds them as float32
}

// A Layer computes output[o] = Bias[o] + the sum of input[i] * Weights[i*Outputs+o].
type Layer struct {
	Inputs, Outputs int
	Weights, Bias   []float64
}

// Layers returns views of the parameters, which hold each layer's weights and then its bias.
func (n *Network) Layers() []Layer { return n.layersOf(n.Parameters) }

func (n *Network) layersOf(flat []float64) []Layer {
	widths := n.widths()
	layers := make([]Layer, len(widths)-1)
	for i := range layers {
		in, out := widths[i], widths[i+1]
		layers[i] = Layer{in, out, flat[:in*out], flat[in*out:][:out]}
		flat = flat[in*out+out:]
	}
	return layers
}

func (n *Network) widths() []int {
	return slices.Concat([]int{len(n.Shared) + n.optionWidth()}, n.Hidden, []int{max(n.Choices, 1)})
}

func (n *Network) optionWidth() int {
	if n.MarksDefault {
		return len(n.PerOption) + 1
	}
	return len(n.PerOption)
}

func (n *Network) size() (parameters int) {
	widths := n.widths()
	for i, out := range widths[1:] {
		parameters += (widths[i] + 1) * out
	}
	return parameters
}

// Initialize draws new parameters. The last layer starts small, so that all options are about equally likely.
func (n *Network) Initialize(random *rand.Rand) {
	n.Parameters = make([]float64, n.size())
	for i, layer := range n.Layers() {
		scale := math.Sqrt(2 / float64(max(layer.Inputs, 1)))
		if i == len(n.Hidden) {
			scale /= 10
		}
		for j := range layer.Weights {
			layer.Weights[j] = scale * random.NormFloat64()
		}
	}
}

// Clone returns a network whose parameters can change without changing n's.
func (n *Network) Clone() *Network {
	clone := *n
	clone.Parameters = slices.Clone(n.Parameters)
	return &clone
}

// Validate checks a network that was read from a file.
func (n *Network) Validate() error {
	switch {
	case n.Choices < 0 || slices.ContainsFunc(n.Hidden, func(width int) bool { return width <= 0 }):
		return errors.New("a layer has no outputs")
	case n.Choices > 0 && n.optionWidth() > 0:
		return errors.New("fixed choices have no features of their own")
	case len(n.Parameters) != n.size():
		return fmt.Errorf("%d parameters for layers that need %d", len(n.Parameters), n.size())
	case slices.ContainsFunc(n.Parameters, func(p float64) bool { return math.IsNaN(p) || math.IsInf(p, 0) }):
		return errors.New("a parameter is not finite")
	}
	return nil
}
