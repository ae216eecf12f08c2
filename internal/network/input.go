package network

import (
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/features"
)

const quantiles = 64

// An Input maps a feature to [-1, 1]: Scale times the number of boundaries that are at most its value
// as a float32, less 1.
type Input struct {
	Name       string
	Boundaries []float32 // ascending; at least one
}

// Scale is the step between neighbouring ranks.
func (in Input) Scale() float32 { return 2 / float32(len(in.Boundaries)) }

func (in Input) rank(value float64) float32 {
	count, x := 0, float32(value)
	for end := len(in.Boundaries); count < end; {
		if middle := (count + end) / 2; in.Boundaries[middle] > x {
			end = middle
		} else {
			count = middle + 1
		}
	}
	return float32(count)*in.Scale() - 1
}

// FitInput places boundaries at the quantiles of values. Equal quantiles count once, so that a rare
// flag still spans the whole range. It fails if the feature never varies.
func FitInput(name string, values []float32) (input Input, varies bool) {
	sorted := slices.DeleteFunc(slices.Clone(values), func(v float32) bool { return math.IsNaN(float64(v)) })
	slices.Sort(sorted)
	levels := slices.Compact(slices.Clone(sorted))
	if len(levels) < 2 {
		return Input{}, false
	}
	if len(levels) <= quantiles {
		return Input{name, levels[1:]}, true
	}
	// Half of the boundaries follow the distinct values, or one common value would take most of them.
	var boundaries []float32
	for i := 1; i <= quantiles/2; i++ {
		boundaries = append(boundaries, sorted[i*len(sorted)/(quantiles/2+1)], levels[i*len(levels)/(quantiles/2+1)])
	}
	boundaries = append(boundaries, levels[1])
	slices.Sort(boundaries)
	isLowest := func(b float32) bool { return b == levels[0] }
	return Input{name, slices.DeleteFunc(slices.Compact(boundaries), isLowest)}, true
}

// An Example is a site as a network sees it.
type Example struct {
	Shared  []float32
	Options [][]float32 // empty with fixed choices
}

// An Encoder makes examples from the feature values of one schema.
type Encoder struct {
	network           *Network
	shared, perOption []int // positions in the schema; -1 for the heuristic's choice
}

// Encoder binds the network's inputs to the schema's features by name.
func (n *Network) Encoder(schema *features.Schema) (*Encoder, error) {
	if n.Choices != len(schema.Choices) {
		return nil, fmt.Errorf("the %s policy has %d fixed choices, but the decision has %d",
			n.Kind, n.Choices, len(schema.Choices))
	}
	var unknown []string
	bind := func(inputs []Input, list []features.Feature) (positions []int) {
		for _, input := range inputs {
			at := slices.IndexFunc(list, func(f features.Feature) bool { return f.Name == input.Name })
			if at < 0 && (input.Name != schema.DefaultName() || n.Choices == 0) {
				unknown = append(unknown, input.Name)
			}
			positions = append(positions, at)
		}
		return positions
	}
	encoder := &Encoder{n, bind(n.Shared, schema.Shared), bind(n.PerOption, schema.PerOption)}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("the %s policy needs features that the compiler lacks: %q", n.Kind, unknown)
	}
	return encoder, nil
}

// Encode ranks the features of a site at which the heuristic takes the given option.
func (e *Encoder) Encode(shared features.Values, options []features.Values, heuristic int) Example {
	n := e.network
	example := Example{Shared: make([]float32, len(n.Shared)), Options: make([][]float32, len(options))}
	for i, at := range e.shared {
		value := float64(heuristic)
		if at >= 0 {
			value = shared[at]
		}
		example.Shared[i] = n.Shared[i].rank(value)
	}
	rows := make([]float32, len(options)*n.optionWidth())
	for o, values := range options {
		row := rows[o*n.optionWidth():][:n.optionWidth()]
		for i, at := range e.perOption {
			if o > 0 && values[at] == options[o-1][at] { // most features are the same for neighbours
				row[i] = example.Options[o-1][i]
			} else {
				row[i] = n.PerOption[i].rank(values[at])
			}
		}
		if n.MarksDefault && o == heuristic {
			row[len(row)-1] = 1
		}
		example.Options[o] = row
	}
	return example
}
