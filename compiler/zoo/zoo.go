// Package zoo lists the built-in models. Their names load wherever a model's
// path does. The weights are seeded, not trained, and scaled so that every
// output depends on the input.
package zoo

import "github.com/nnc/nnc/compiler/internal/front/builtin"

const prefix = "zoo:"

// Part says what a model of the corpus may be used for.
type Part string

// The parts of the corpus. All models of one family are in the same part.
const (
	Training   Part = "training"
	Validation Part = "validation"
	HeldOut    Part = "held-out"
)

// Model is one generated network.
type Model struct {
	Name   string // such as "zoo:residual-7"
	Family string // such as "residual"
	Part   Part
}

// Names returns the well-known architectures, such as "zoo:resnet18".
// They are not in the corpus.
func Names() []string {
	names := builtin.Names()
	for i := range names {
		names[i] = prefix + names[i]
	}
	return names
}

// Corpus returns the generated networks. The families take turns, so the first
// few models of a part are a fair sample of it.
func Corpus() []Model {
	var models []Model
	for i := range builtin.Members {
		for _, family := range builtin.Families {
			models = append(models, Model{prefix + family.Member(i), family.Name, Part(family.Part)})
		}
	}
	return models
}
