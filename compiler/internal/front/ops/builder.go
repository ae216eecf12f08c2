// Package ops is the operator algebra that all loaders share. It knows no file format.
//
// A loader reads a node's options and calls a Builder, which spells the operator out in the graph's few primitives.
// Like the graph's own builder it returns no errors: bad operands stop the build, and Signature.Import reports that.
// Images are [batch, channels, spatial axes...]. An axis counts from the front unless a method says otherwise.
package ops

import "github.com/nnc/nnc/compiler/internal/ir/graph"

type value = *graph.Value

// failf stops the import. Builder.Step puts the model's node before the message.
func failf(format string, args ...any) { graph.Failf(format, args...) }

// Builder is the graph's builder, with the operators that are made of its primitives.
type Builder struct {
	*graph.Builder
	*importer
	inRegion bool // building the body of an If, Loop or Call, where no stage can end
}

// InRegion reports whether b builds the body of an If, Loop or Call.
func (b *Builder) InRegion() bool { return b.inRegion }

// Beside returns a builder for another graph of the same import, in which no stage can end.
func (b *Builder) Beside(other *graph.Builder) *Builder {
	return &Builder{Builder: other, importer: b.importer, inRegion: true}
}
