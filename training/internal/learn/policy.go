package learn

import (
	"math/rand/v2"
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
)

// A Policy has a network for each kind of decision that it takes.
type Policy struct {
	Heads []Head
}

// A Head is a network bound to its schema.
type Head struct {
	*network.Network
	encoder *network.Encoder
}

// Example encodes a step of the head's kind.
func (h Head) Example(s *Step) network.Example {
	return h.encoder.Encode(s.Shared, s.Options, s.Default)
}

// Bind makes a policy of the networks whose kinds have a schema.
func Bind(networks []*network.Network, schemas []*features.Schema) (*Policy, error) {
	policy := &Policy{}
	for _, n := range networks {
		at := slices.IndexFunc(schemas, func(s *features.Schema) bool { return s.Kind == n.Kind })
		if at < 0 {
			continue
		}
		if err := n.Validate(); err != nil {
			return nil, err
		}
		encoder, err := n.Encoder(schemas[at])
		if err != nil {
			return nil, err
		}
		policy.Heads = append(policy.Heads, Head{n, encoder})
	}
	return policy, nil
}

// Networks returns the policy's own networks.
func (p *Policy) Networks() (networks []*network.Network) {
	for _, head := range p.Heads {
		networks = append(networks, head.Network)
	}
	return networks
}

// Clone returns a policy with parameters of its own.
func (p *Policy) Clone() *Policy {
	clone := &Policy{slices.Clone(p.Heads)}
	for i := range clone.Heads {
		clone.Heads[i].Network = clone.Heads[i].Clone()
	}
	return clone
}

// OfKind picks the steps of one kind.
func OfKind(kind string, rollouts []Rollout) (steps []*Step) {
	for _, rollout := range rollouts {
		for i := range rollout.Steps {
			if rollout.Steps[i].Kind == kind {
				steps = append(steps, &rollout.Steps[i])
			}
		}
	}
	return steps
}

// NewNetwork returns an untrained network, normalised for the features of steps. It leaves out those
// that are ignored, and those that never vary: it could learn nothing about their other values.
func NewNetwork(
	schema *features.Schema, steps []*Step, hidden []int, ignored []string, random *rand.Rand,
) *network.Network {
	n := &network.Network{Kind: schema.Kind, Choices: len(schema.Choices)}
	n.Hidden = append(n.Hidden, hidden...)  // nil if empty, as it would come back from a checkpoint
	if schema.SignatureName() == "action" { // LLVM's contract, under which the heuristic's choice is not fed
		ignored = append(slices.Clone(ignored), schema.DefaultName())
	}
	add := func(inputs *[]network.Input, name string, gather func([]float32, *Step) []float32) {
		var values []float32
		for _, step := range steps {
			values = gather(values, step)
		}
		if input, varies := network.FitInput(name, values); varies && !slices.Contains(ignored, name) {
			*inputs = append(*inputs, input)
		}
	}
	for i, feature := range schema.Shared {
		add(&n.Shared, feature.Name, func(values []float32, s *Step) []float32 {
			return append(values, float32(s.Shared[i]))
		})
	}
	for i, feature := range schema.PerOption {
		add(&n.PerOption, feature.Name, func(values []float32, s *Step) []float32 {
			for _, option := range s.Options {
				values = append(values, float32(option[i]))
			}
			return values
		})
	}
	if n.Choices > 0 {
		add(&n.Shared, schema.DefaultName(), func(values []float32, s *Step) []float32 {
			return append(values, float32(s.Default))
		})
	} else {
		n.MarksDefault = !slices.Contains(ignored, schema.DefaultName())
	}
	n.Initialize(random)
	return n
}
