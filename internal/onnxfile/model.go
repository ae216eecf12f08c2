// Package onnxfile reads a policy that is stored as an ONNX file. It evaluates nothing.
// The compiler has its own reader, for models of any size, which the framework may not depend on.
package onnxfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/onnxfile/graphpb"
	"github.com/nnc/nnc/internal/room"
)

// Operators that come before this take as attributes much that is now an input.
const oldestOpset = 11

// A Model is a loaded file.
type Model struct {
	Opset    int
	Metadata map[string]string // with the "producer"
	Outputs  []features.Spec

	dir   string
	graph *graphpb.Graph
}

// Is reports whether a path is meant as an ONNX file.
func Is(path string) bool {
	info, err := os.Stat(path)
	return strings.EqualFold(filepath.Ext(path), ".onnx") && (err != nil || !info.IsDir())
}

// Load reads the graph. Weights in other files are read when they are wanted.
func Load(path string) (*Model, error) {
	data, err := room.ReadFile(path)
	if cause := errors.Unwrap(err); cause != nil {
		return nil, cause
	} else if err != nil {
		return nil, err
	}
	var file graphpb.Model
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("it is damaged, or is not an ONNX file: %w", err)
	}
	m := &Model{dir: filepath.Dir(path), graph: file.Graph, Metadata: map[string]string{}}
	for _, opset := range file.Opsets {
		if isStandard(opset.Domain) {
			m.Opset = int(opset.Version)
		}
	}
	if len(m.graph.GetOutputs()) == 0 || len(file.Opsets) == 0 {
		return nil, errors.New("it is damaged, or is not an ONNX file: it has no outputs or no opset")
	} else if m.Opset < oldestOpset {
		return nil, fmt.Errorf("it has opset %d; export it with %d or later", m.Opset, oldestOpset)
	}
	m.Metadata["producer"] = strings.TrimSpace(file.Producer + " " + file.ProducerVersion)
	for _, entry := range file.Metadata {
		m.Metadata[entry.Key] = entry.Value
	}
	for _, output := range m.graph.Outputs {
		m.Outputs = append(m.Outputs, specOf(output))
	}
	return m, nil
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// OpOf names a node's operator, with its domain unless that is ONNX's own.
func OpOf(node *graphpb.Node) string {
	if isStandard(node.Domain) {
		return node.Op
	}
	return node.Domain + "." + node.Op
}

// specOf gives -1 for an open extent, and a nil shape if even the rank is open.
func specOf(value *graphpb.Value) features.Spec {
	tensor := value.GetType().GetTensor()
	spec := features.Spec{Name: value.Name, Type: TypeOf(int(tensor.GetElement()))}
	if tensor.GetShape() != nil {
		spec.Shape = []int{}
	}
	for _, dim := range tensor.GetShape().GetDims() {
		if spec.Shape = append(spec.Shape, int(dim.GetExtent())); dim.Extent == nil {
			spec.Shape[len(spec.Shape)-1] = -1
		}
	}
	return spec
}

// A Graph holds what some outputs depend on.
type Graph struct {
	*Model
	Inputs  []features.Spec // sorted by name
	Weights []*graphpb.Tensor
	Nodes   []*graphpb.Node // in the file's order
	Fetches []string
}

// Extract finds the part of the model that computes the named outputs.
func (m *Model) Extract(fetches []string) *Graph {
	g, needed := &Graph{Model: m, Fetches: fetches}, map[string]bool{}
	need := func(names []string) {
		for _, name := range names {
			needed[name] = name != ""
		}
	}
	need(fetches)
	for _, node := range slices.Backward(m.graph.Nodes) {
		if slices.ContainsFunc(node.Outputs, func(name string) bool { return needed[name] }) {
			g.Nodes = append(g.Nodes, node)
			need(node.Inputs)
		}
	}
	slices.Reverse(g.Nodes)
	for _, weight := range m.graph.Initializers {
		if needed[weight.Name] { // older exporters list weights among the inputs too
			g.Weights, needed[weight.Name] = append(g.Weights, weight), false
		}
	}
	for _, input := range m.graph.Inputs {
		if needed[input.Name] {
			g.Inputs, needed[input.Name] = append(g.Inputs, specOf(input)), false
		}
	}
	slices.SortFunc(g.Inputs, func(a, b features.Spec) int { return strings.Compare(a.Name, b.Name) })
	return g
}

// Files lists the file, and those that hold its weights.
func Files(path string) []string {
	files := []string{path}
	m, err := Load(path)
	if err != nil {
		return files
	}
	tensors := slices.Clone(m.graph.Initializers)
	for _, node := range m.graph.Nodes {
		for _, attribute := range node.Attributes {
			tensors = append(tensors, attribute.T)
		}
	}
	for _, tensor := range tensors {
		name := externalField(tensor, "location")
		if file := filepath.Join(m.dir, name); filepath.IsLocal(name) && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}
