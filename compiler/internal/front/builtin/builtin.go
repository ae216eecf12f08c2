// Package builtin builds the zoo's networks, with seeded weights: well-known
// architectures by name, and families of generated ones to train policies on.
package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/internal/suggest"
)

// A Family is a kind of network, with Members numbered members.
type Family struct {
	Name  string
	Part  string // "training", "validation" or "held-out"
	build func(*net) []signal
}

// Members is the size of every family.
const Members = 16

// Families lists the generated networks. A family never changes its part, or
// results on it would no longer say how a stored policy does on unseen networks.
var Families = []Family{
	{"residual", "training", residualNetwork},
	{"inverted", "training", invertedNetwork},
	{"encoder", "training", encoderNetwork},
	{"pyramid", "training", pyramidDetector},
	{"unet", "training", uNetwork},
	{"temporal", "training", temporalNetwork},
	{"bottleneck", "training", bottleneckNetwork},
	{"lstm", "training", func(n *net) []signal { return n.recurrentNetwork(lstm) }},
	{"dense", "training", denseNetwork},
	{"mixer", "training", mixerNetwork},
	{"plain", "training", plainNetwork},
	{"perceptron", "training", perceptronNetwork},
	{"atrous", "training", atrousNetwork},
	{"highres", "training", highResolutionNetwork},
	{"wide", "training", wideEncoderNetwork},

	{"separable", "validation", separableNetwork},
	{"inception", "validation", inceptionNetwork},
	{"vit", "validation", visionTransformerNetwork},
	{"waveform", "validation", waveformNetwork},

	{"shuffle", "held-out", shuffleNetwork},
	{"fire", "held-out", fireNetwork},
	{"convnext", "held-out", convNeXtNetwork},
	{"crossstage", "held-out", crossStageDetector},
	{"upscaler", "held-out", upscalerNetwork},
	{"decoder", "held-out", decoderNetwork},
	{"conformer", "held-out", conformerNetwork},
	{"gru", "held-out", func(n *net) []signal { return n.recurrentNetwork(gru) }},
}

// Member returns the name of one of the family's networks, counting from 0.
func (f Family) Member(i int) string { return fmt.Sprintf("%s-%d", f.Name, i) }

// Names returns the well-known architectures, sorted.
func Names() []string { return slices.Sorted(maps.Keys(named)) }

// Build returns a new graph of the network with that name, always the same one.
func Build(name string) (*graph.Graph, error) {
	if build, ok := named[name]; ok {
		return finish(name, func(n *net) []signal { return []signal{build(n)} })
	}
	known := Names()
	for _, family := range Families {
		for i := range Members {
			if family.Member(i) == name {
				return finish(name, family.build)
			}
			known = append(known, family.Member(i))
		}
	}
	hint := suggest.Hint(name, known)
	if hint == "" {
		hint = "; it has " + strings.Join(Names(), ", ")
	}
	return nil, fmt.Errorf("the zoo has no model %q%s", name, hint)
}

func finish(name string, build func(*net) []signal) (g *graph.Graph, err error) {
	err = graph.Catch(func() {
		n := newNet(name)
		var values []*graph.Value
		var names []string
		for i, y := range build(n) {
			values, names = append(values, y.Value), append(names, numbered("output", i))
		}
		if len(names) == 1 {
			names[0] = "output"
		}
		g = n.b.Finish(values, names)
		nameResults(g)
	})
	return g, err
}

// nameResults gives each layer's last tensor the layer's name.
func nameResults(g *graph.Graph) {
	named := map[string]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		if v := n.Output(); v.Constant() == nil && len(n.Sources) > 0 && !named[n.Label()] {
			v.Name, named[n.Label()] = n.Label(), true
		}
	}
}

func numbered(name string, i int) string { return fmt.Sprintf("%s_%d", name, i) }
