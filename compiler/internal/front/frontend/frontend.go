// Package frontend is what the driver asks of a model's reader, whatever the file format.
package frontend

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Model is a parsed model whose input shapes may still be open.
type Model interface {
	Inputs() []Port
	Outputs() []Port

	// Import returns one stage. It may run in several goroutines, each with a scope of its own.
	// A weight must be the same *tensor.Tensor in every import: that is how plans come to share its packed form.
	Import(ctx context.Context, r Request) (*Stage, error)

	// Weights returns the model's weights by name, with 16-bit floats widened.
	Weights() map[string]*tensor.Tensor

	// Evict lets the system take back the pages of a weight that has been packed, if they can be read again.
	Evict(data []byte)
	// Close ends the life of every graph that was imported.
	Close() error
}

// Described is a Model that can say more of its file.
type Described interface {
	// Operators returns each node's operator, by the node's label.
	Operators() map[string]string
	// HalfType returns the 16-bit float that weights are stored in, or 0 if none is.
	HalfType() tensor.DType
}

// Metadata is what a file says of itself.
type Metadata struct {
	Producer         string            `json:"producer_name,omitempty"`
	Domain           string            `json:"domain,omitempty"`
	Description      string            `json:"description,omitempty"`
	Version          int64             `json:"version,omitempty"`
	GraphName        string            `json:"graph_name,omitempty"`
	GraphDescription string            `json:"graph_description,omitempty"`
	Custom           map[string]string `json:"custom_metadata_map,omitempty"`
}

// MetadataOf returns nil for a model whose format has none.
func MetadataOf(m Model) *Metadata {
	if source, ok := m.(interface{ Metadata() *Metadata }); ok {
		return source.Metadata()
	}
	return nil
}

// Overrider is a Model with weights that are only the defaults of inputs.
type Overrider interface {
	Overridable() []Port
	// Override makes one of those the last input. It must come before any Import.
	Override(Port)
}

// Port is an input or output as the model declares it.
type Port struct {
	Name    string       `json:"name"`
	DType   tensor.DType `json:"dtype,omitempty"` // 0 if an output does not declare it
	Dims    []Dim        `json:"dims,omitempty"`
	AnyRank bool         `json:"any_rank,omitempty"` // no shape is declared

	// Resizable says that the extents are only defaults, as a Caffe model's are.
	// Then one that is not open may have a name too.
	Resizable bool `json:"resizable,omitempty"`

	Meaning
}

// Meaning says what a port's numbers stand for, where that is not themselves.
type Meaning struct {
	// A code stands for Scale * (code - Zero). Scale is 0 unless the file declares one for the port.
	Scale float32 `json:"scale,omitempty"`
	Zero  int     `json:"zero_point,omitempty"`

	// In a port of strings, a number is a place in Words. Any that is past their end stands for some other string.
	Words []string `json:"words,omitempty"`

	// Classes names the columns of a matrix that the model declares as a list of maps.
	Classes           []string `json:"classes,omitempty"`
	AreClassesNumbers bool     `json:"classes_are_numbers,omitempty"`
}

// Dim is a declared extent.
type Dim struct {
	Extent int    `json:"extent"`         // -1 if it is open
	Name   string `json:"name,omitempty"` // of an open one, if it has any
}

// Settled returns the port as it is for one type.
func (p Port) Settled(typ tensor.Type) Port {
	settled := PortOf(p.Name, typ)
	settled.Meaning = p.Meaning
	return settled
}

// PortOf returns the port that takes exactly one type.
func PortOf(name string, typ tensor.Type) Port {
	port := Port{Name: name, DType: typ.DType}
	for _, extent := range typ.Shape {
		port.Dims = append(port.Dims, Dim{Extent: extent})
	}
	return port
}

// Fits reports whether the port takes a tensor of this type.
func (p Port) Fits(typ tensor.Type) bool {
	return typ.DType == p.DType && (p.AnyRank || slices.EqualFunc(p.Dims, typ.Shape, func(dim Dim, extent int) bool {
		return p.Resizable || dim.Extent < 0 || dim.Extent == extent
	}))
}

// IsOpen reports whether the port takes more than one shape.
func (p Port) IsOpen() bool {
	return p.AnyRank || p.Resizable || slices.ContainsFunc(p.Dims, func(dim Dim) bool { return dim.Extent < 0 })
}

func (d Dim) String() string {
	switch {
	case d.Extent >= 0:
		return strconv.Itoa(d.Extent)
	case d.Name != "":
		return d.Name
	}
	return "?"
}

// String gives the type, as in float32[batch,3,?,?].
func (p Port) String() string {
	if p.AnyRank {
		return p.DType.String() + "[...]"
	}
	dims := make([]string, len(p.Dims))
	for i, dim := range p.Dims {
		dims[i] = dim.String()
	}
	return p.DType.String() + "[" + strings.Join(dims, ",") + "]"
}

// Fixed returns the model that is g. It leaves g unchanged.
func Fixed(g *graph.Graph) Model { return fixed{g} }

type fixed struct{ graph *graph.Graph }

func (f fixed) Inputs() (ports []Port) {
	for _, v := range f.graph.Inputs {
		ports = append(ports, PortOf(v.Name, v.Fix()))
	}
	return ports
}

func (f fixed) Outputs() (ports []Port) {
	for i, v := range f.graph.Outputs {
		ports = append(ports, PortOf(f.graph.OutputNames[i], v.Fix()))
	}
	return ports
}

func (f fixed) Import(context.Context, Request) (*Stage, error) { return Whole(f.graph.Clone()), nil }

func (f fixed) Weights() map[string]*tensor.Tensor {
	weights := map[string]*tensor.Tensor{}
	for _, n := range f.graph.Nodes {
		if v := n.Output(); v.Name != "" && v.Constant() != nil {
			weights[v.Name] = v.Constant()
		}
	}
	return weights
}

func (fixed) Evict([]byte) {}
func (fixed) Close() error { return nil }
