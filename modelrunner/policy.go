// Package modelrunner evaluates policies. [Load] reads a TensorFlow SavedModel or an ONNX file and runs it in pure Go,
// [Generate] prints one as Go source, and the package libtensorflow runs a SavedModel in TensorFlow itself.
// All three give a [Policy]. [GenerateC] prints one for a compiler that is not written in Go.
package modelrunner

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/features"
)

// A Policy is a trained model with a signature for each decision that it takes.
type Policy struct {
	Name       string // for messages: usually a path
	Info       Info
	Signatures []Signature // sorted by name
}

// Info is what a policy records about its making. Of one that nnc did not train, it holds at most an
// ONNX file's metadata, in Training.
type Info struct {
	Objective string `json:"objective,omitempty"`
	// InstructionSet may list several, with commas. It is empty if the policy suits any.
	InstructionSet string             `json:"instruction_set,omitempty"`
	Compiler       string             `json:"compiler,omitempty"`
	Training       map[string]string  `json:"training,omitempty"` // corpus, algorithm, seed and the like
	Schemas        []*features.Schema `json:"schemas,omitempty"`
	Domains        map[string]Domain  `json:"domains,omitempty"` // by kind of decision; a kind without one is unbounded
}

// A Domain is the ground that training covered for one kind of decision.
type Domain struct {
	// Ranges has each feature's least and greatest value. Other features are unbounded.
	Ranges map[string][2]float64 `json:"ranges"`
	Traits []string              `json:"traits,omitempty"` // those that its queries had
}

// A Signature is one function of a policy.
type Signature struct {
	Name string

	// Inputs and Outputs are sorted by name. An extent of -1 is open, and so is the rank of a nil shape.
	Inputs, Outputs []features.Spec

	// Aliases gives the name by which the compiler knows an input or output, where that is not its own.
	Aliases map[string]string

	// Start makes a runner for inputs of the given shapes. Call it through [Signature.NewRunner].
	Start func(shapes [][]int) (*Runner, error)
}

// A Runner evaluates a signature again and again. It is not safe for concurrent use.
type Runner struct {
	Inputs       []features.Values // fill these, in the order of Signature.Inputs
	Run          func() error
	Outputs      []features.Values // valid from one Run to the next
	OutputShapes [][]int
}

// Signature returns the signature of that name, or nil.
func (p *Policy) Signature(name string) *Signature {
	if i := slices.IndexFunc(p.Signatures, func(s Signature) bool { return s.Name == name }); i >= 0 {
		return &p.Signatures[i]
	}
	return nil
}

// SignatureFor returns the signature that takes a decision, or nil. A policy that records no compiler may always name
// it after the kind, as an ONNX file does.
func (p *Policy) SignatureFor(schema *features.Schema) *Signature {
	signature := p.Signature(schema.SignatureName())
	if signature == nil && p.Info.Compiler == "" && p.Info.Schemas == nil {
		return p.Signature(schema.Kind)
	}
	return signature
}

// SignatureNames lists the policy's signatures.
func (p *Policy) SignatureNames() []string {
	names := make([]string, len(p.Signatures))
	for i, s := range p.Signatures {
		names[i] = s.Name
	}
	return names
}

// NewRunner prepares to run on inputs of the given shapes. With none given, each open extent is 1.
func (s *Signature) NewRunner(shapes ...[]int) (*Runner, error) {
	if shapes == nil {
		shapes = s.smallestShapes()
	}
	if len(shapes) != len(s.Inputs) {
		return nil, fmt.Errorf("signature %q has %d inputs, not %d", s.Name, len(s.Inputs), len(shapes))
	}
	for i, input := range s.Inputs {
		fits := func(want, got int) bool { return want < 0 || want == got }
		if input.Shape != nil && !slices.EqualFunc(input.Shape, shapes[i], fits) {
			return nil, fmt.Errorf("input %q must have shape %v, not %v", input.Name, input.Shape, shapes[i])
		}
	}
	return s.Start(shapes)
}

func (s *Signature) smallestShapes() [][]int {
	shapes := make([][]int, len(s.Inputs))
	for i, input := range s.Inputs {
		shapes[i] = slices.Clone(input.Shape)
		if input.Shape == nil {
			shapes[i] = []int{1}
		}
		for axis, extent := range shapes[i] {
			if extent < 0 {
				shapes[i][axis] = 1
			}
		}
	}
	return shapes
}
