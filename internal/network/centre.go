package network

import "gonum.org/v1/gonum/floats"

// A Centre is the mean of each input. Most ranks lie near -1, and gradient descent is slow unless the
// first layer is trained as if they lay about 0. That changes only the meaning of its bias, and only while training.
type Centre []float64

// CentreOf averages over examples, and over the options within each.
func (n *Network) CentreOf(examples []Example) Centre {
	centre := make(Centre, n.widths()[0])
	for _, example := range examples {
		for i, x := range example.Shared {
			centre[i] += float64(x)
		}
		for _, option := range example.Options {
			for i, x := range option {
				centre[len(example.Shared)+i] += float64(x) / float64(len(example.Options))
			}
		}
	}
	floats.Scale(1/float64(max(len(examples), 1)), centre)
	return centre
}

// Enter rewrites the parameters, and a gradient in them, for inputs from which the centre is taken away.
func (c Centre) Enter(n *Network, gradient []float64) {
	first, slopes := n.Layers()[0], n.layersOf(gradient)[0]
	for i, mean := range c {
		floats.AddScaled(first.Bias, mean, first.row(i))
		floats.AddScaled(slopes.row(i), -mean, slopes.Bias)
	}
}

// Leave rewrites parameters that were meant for centred inputs.
func (c Centre) Leave(n *Network) {
	first := n.Layers()[0]
	for i, mean := range c {
		floats.AddScaled(first.Bias, -mean, first.row(i))
	}
}
