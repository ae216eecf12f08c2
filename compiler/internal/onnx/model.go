// Package onnx reads ONNX files, and imports them into the graph IR.
//
// A file is parsed once into a Model, whose shapes may be open. Import then builds a static graph for given input shapes.
package onnx

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/tensor"
)

// Model is a parsed and checked ONNX file. It is safe to import from many goroutines.
type Model struct {
	Name    string
	Inputs  []Port // without those that have an initializer
	Outputs []Port

	main     *body
	external *externalFiles
}

// Port is an input or output as the model declares it.
type Port struct {
	Name   string
	DType  tensor.DType // an output may leave it zero
	Ranked bool         // whether the model states a shape at all
	Dims   []Dim
}

// Dim is one declared extent.
type Dim struct {
	Extent int    // -1 if it is open
	Name   string // of an open extent, if it has one
}

// Load reads the model at path. Weights in other files are mapped until Close.
func Load(path string) (*Model, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not an ONNX model", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is past the limit of 2 GiB for an ONNX file: save its weights as external data", path)
	}
	// The file is read and not mapped, because people write a new model over one that is being served.
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := Parse(data, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Parse reads a model from data, which it keeps and rearranges. External weights lie in dir; if that is empty they are refused.
func Parse(data []byte, dir string) (*Model, error) {
	file, err := unmarshalModel(data)
	if err != nil {
		return nil, err
	}
	m := &Model{Name: file.Graph.GetName(), external: &externalFiles{dir: dir}}
	if err := graph.Catch(func() { m.parse(file) }); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Close unmaps external weights. No graph that was imported from the model may be used afterwards.
func (m *Model) Close() error { return m.external.close() }

func (m *Model) parse(file *onnxpb.Model) {
	p := newParser(file, m.external)
	m.main = p.graph(file.Graph, p.opsets)
	if len(m.main.captures) > 0 {
		failf("%s", m.main.dangling())
	}
	for _, info := range file.Graph.Input {
		if m.main.weights[info.GetName()] == nil {
			p.checkPort("input", info)
		}
	}
	for _, info := range file.Graph.Output {
		p.checkPort("output", info)
	}
	p.refuse()
	m.Inputs, m.Outputs = m.main.inputPorts, m.main.outputPorts
	for _, port := range m.Inputs {
		if port.DType == 0 {
			failf("input %q has no type", port.Name)
		}
	}
	if len(m.Outputs) == 0 {
		failf("the model has no outputs")
	}
}

// checkPort notes an input or output that is not a plain tensor.
func (p *parser) checkPort(role string, info *onnxpb.ValueInfo) {
	where := fmt.Sprintf("%s %q", role, info.GetName())
	switch typ := info.Type; {
	case typ == nil:
	case typ.Sequence != nil:
		p.unsupported("a sequence", where)
	case typ.Map != nil:
		p.unsupported("a map", where)
	case typ.Maybe != nil:
		p.unsupported("an optional value", where)
	case typ.SparseTensor != nil:
		p.unsupported("a sparse tensor", where)
	case typ.Tensor.GetElemType() != 0:
		p.dtype(typ.Tensor.GetElemType(), where)
	}
}

func portOf(info *onnxpb.ValueInfo) Port {
	port := Port{Name: info.GetName(), DType: dtypeOf(info.GetType().GetTensor().GetElemType())}
	shape := info.GetType().GetTensor().GetShape()
	port.Ranked = shape != nil
	for _, dim := range shape.GetDim() {
		if dim.Value != nil && dim.GetValue() >= 0 {
			port.Dims = append(port.Dims, Dim{Extent: int(dim.GetValue())})
		} else {
			port.Dims = append(port.Dims, Dim{Extent: -1, Name: dim.GetParam()})
		}
	}
	return port
}
