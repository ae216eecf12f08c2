// Package features describes what a policy is told about a decision: the schema that names each
// feature, the values that a compiler fills in, and the tensors that carry them to models and logs.
package features

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// A Feature is one number that describes a site or an option. Its meaning never changes, because
// stored policies bind to it by name.
type Feature struct {
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	Meaning string `json:"meaning,omitempty"`
}

// Values holds one number for each feature of a list, in the list's order. Integers are exact up to 2^53.
type Values []float64

// A Schema describes one kind of decision. It has either fixed Choices, or up to Width options that
// vary between sites and are described by PerOption.
type Schema struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"` // for people who read logs and policies; nothing depends on it

	// Signature names the part of a policy that takes the decision, if that is not Kind.
	// "action" selects LLVM's contract.
	Signature string `json:"signature,omitempty"`

	Shared []Feature `json:"shared"` // the site and the target

	// Choices are words such as "keep" and "inline". Policies go by position, so add new ones last.
	Choices []string `json:"choices,omitempty"`

	Width     int       `json:"width,omitempty"` // logs and policies pad per-option features to this
	PerOption []Feature `json:"per_option,omitempty"`
}

// MaskName is the tensor that holds 1 for each option of a site and 0 for the padding after them.
const MaskName = "mask"

// SignatureName is the name of the signature that takes the decision in a policy.
func (s *Schema) SignatureName() string { return cmp.Or(s.Signature, s.Kind) }

// DefaultName is the tensor that holds the heuristic's choice.
func (s *Schema) DefaultName() string { return s.Kind + "_default" }

// DecisionName is the tensor that holds the choice that was made.
func (s *Schema) DecisionName() string { return s.Kind + "_decision" }

// OutcomeName is the logged tensor that says what became of the choice.
func (s *Schema) OutcomeName() string { return s.Kind + "_outcome" }

// Inputs lists the tensors that a policy may ask for, in the order in which logs hold them: the
// shared features, the per-option features and their mask, then the heuristic's choice.
func (s *Schema) Inputs() []Spec {
	var specs []Spec
	for _, f := range s.Shared {
		specs = append(specs, Spec{Name: f.Name, Type: f.Type, Shape: []int{1}})
	}
	for _, f := range s.PerOption {
		specs = append(specs, Spec{Name: f.Name, Type: f.Type, Shape: []int{1, s.Width}})
	}
	if s.Width > 0 {
		specs = append(specs, Spec{Name: MaskName, Type: Int64, Shape: []int{1, s.Width}})
	}
	return append(specs, Spec{Name: s.DefaultName(), Type: Int64, Shape: []int{1}})
}

// Kinds name files and features name graph nodes, so both keep to what is safe in either.
var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// Validate reports everything that is wrong with the schema.
func (s *Schema) Validate() error {
	var problems []error
	if !identifier.MatchString(s.Kind) {
		problems = append(problems, errors.New("its kind is not an identifier"))
	}
	if (len(s.Choices) > 0) == (s.Width > 0) || s.Width < 0 {
		problems = append(problems, errors.New("it needs either Choices or a Width"))
	}
	if len(s.PerOption) > 0 && s.Width == 0 {
		problems = append(problems, errors.New("per-option features need a Width"))
	}
	for i, name := range s.Choices {
		if name == "" || slices.Contains(s.Choices[:i], name) {
			problems = append(problems, fmt.Errorf("choice %d needs a name of its own", i))
		}
	}
	seen := map[string]bool{s.DecisionName(): true, s.OutcomeName(): true, "reward": true} // a log's other tensors
	for _, spec := range s.Inputs() {
		switch {
		case !identifier.MatchString(spec.Name):
			problems = append(problems, fmt.Errorf("feature name %q is not an identifier", spec.Name))
		case seen[spec.Name]:
			problems = append(problems, fmt.Errorf("feature name %q is taken", spec.Name))
		case spec.Type.Size() == 0 || spec.Type == Boolean:
			problems = append(problems, fmt.Errorf("feature %q has no type that a log can hold", spec.Name))
		}
		seen[spec.Name] = true
	}
	if len(problems) > 0 {
		return fmt.Errorf("schema %q: %w", s.Kind, errors.Join(problems...))
	}
	return nil
}
