package onnx

import (
	"maps"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var _ frontend.Described = (*Model)(nil)

// OperatorNames lists the operators that are supported.
func OperatorNames() []string { return slices.Sorted(maps.Keys(operators)) }

// eachBody visits g and its subgraphs, but not the functions that they call.
func (g *body) eachBody(visit func(*body)) {
	visit(g)
	for _, s := range g.steps {
		for _, a := range s.attributes {
			if a.body != nil {
				a.body.eachBody(visit)
			}
		}
	}
}

// Operators implements frontend.Described.
func (m *Model) Operators() map[string]string {
	byNode := map[string]string{}
	m.main.eachBody(func(g *body) {
		for _, s := range g.steps {
			byNode[s.label] = s.opType
		}
	})
	return byNode
}

// HalfType implements frontend.Described.
func (m *Model) HalfType() (half tensor.DType) {
	m.main.eachBody(func(g *body) {
		for _, w := range g.weights {
			if w.DType.IsHalf() {
				half = max(half, w.DType)
			}
		}
	})
	return half
}

// Metadata serves frontend.MetadataOf.
func (m *Model) Metadata() *frontend.Metadata { return m.metadata }

func metadataOf(file *onnxpb.Model) *frontend.Metadata {
	about := &frontend.Metadata{
		Producer: file.GetProducerName(), Domain: file.GetDomain(), Description: file.GetDocString(),
		Version: file.GetModelVersion(), GraphName: file.Graph.GetName(), GraphDescription: file.Graph.GetDocString(),
		Custom: map[string]string{},
	}
	for _, entry := range file.MetadataProps {
		about.Custom[entry.GetKey()] = entry.GetValue()
	}
	return about
}
