package compiler

import "github.com/nnc/nnc/compiler/internal/cpu/bundle"

// Needs is what a saved folder asks of the machine that runs it.
type Needs struct {
	Arch           string `json:"arch"`            // such as x86_64
	InstructionSet string `json:"instruction_set"` // such as avx2
	DotProducts    bool   `json:"dot_products"`    // VNNI, or the dot products of Armv8.2
	Glibc          string `json:"glibc,omitempty"` // the oldest release that loads the shared library, such as 2.34
}

// NeedsOf reads a folder that [Model.Save] wrote. It does not load it, so the folder may be for any machine.
func NeedsOf(dir string) (Needs, error) {
	needs, err := bundle.NeedsOf(dir)
	return Needs(needs), err
}
