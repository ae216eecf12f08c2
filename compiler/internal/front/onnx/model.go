// Package onnx reads ONNX files, and imports them into the graph IR.
//
// A file is parsed once into a Model, whose shapes may be open.
// Import then builds a graph for given input shapes, whose extents may be symbols.
package onnx

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Model is a parsed and checked ONNX file. It is safe to import from many goroutines.
type Model struct {
	main     *body
	defaults []frontend.Port // the inputs that have an initializer
	metadata *frontend.Metadata
	external *externalFiles
	owned    *snapshot.Snapshot // nil unless it ends with the model

	firstImport sync.Once
}

var _ frontend.Model = (*Model)(nil)

// Inputs returns the model's inputs, without those that have an initializer.
func (m *Model) Inputs() []frontend.Port { return m.main.inputPorts }

// Outputs returns the model's outputs.
func (m *Model) Outputs() []frontend.Port { return m.main.outputPorts }

// Weights implements frontend.Model: it returns the main graph's initializers.
func (m *Model) Weights() map[string]*tensor.Tensor {
	weights := make(map[string]*tensor.Tensor, len(m.main.weights))
	for name, w := range m.main.weights {
		weights[name] = w.Tensor()
	}
	return weights
}

// Glance has load read a model from its files as they are, with no copy.
func Glance(load func(*snapshot.Snapshot) (*Model, error)) (*Model, error) {
	files := snapshot.Live()
	m, err := load(files)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	m.owned = files
	return m, nil
}

// LoadFrom reads the model at path by way of a snapshot, which must outlast it.
// Weights in other files are mapped until Close.
func LoadFrom(files *snapshot.Snapshot, path string) (*Model, error) {
	if !files.Holds(path) {
		switch info, err := os.Stat(path); {
		case err != nil:
			return nil, err
		case info.IsDir():
			return nil, fmt.Errorf("%s is a folder, not an ONNX model", path)
		case info.Size() > modelfile.MaxBytes:
			return nil, fmt.Errorf(
				"%s is past the limit of 2 GiB for an ONNX file: save its weights as external data", path)
		}
	}
	return load(path, &externalFiles{files: files, folder: filepath.Dir(path), model: path})
}

// LoadDetached reads a model that a snapshot holds under a mere name. Its external data lies in folder, if that is set.
func LoadDetached(files *snapshot.Snapshot, name, folder string) (*Model, error) {
	return load(name, &externalFiles{files: files, folder: folder})
}

func load(path string, external *externalFiles) (*Model, error) {
	// A large copy is mapped, so that only the weights that are used take memory.
	const mappedFrom = 4 << 20
	err := external.files.Keep(path)
	if err == nil && external.files.Holds(path) {
		external.inline, err = external.files.Map(path)
	}
	data := external.inline
	if err == nil && len(data) < mappedFrom {
		external.inline = nil
		data, err = external.files.Read(path)
	}
	if err != nil {
		return nil, err
	}
	m, err := parse(data, external)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func parse(data []byte, external *externalFiles) (*Model, error) {
	file, err := unmarshalModel(data, external.inline == nil)
	if err != nil {
		return nil, err
	}
	return newModel(file, external)
}

func newModel(file *onnxpb.Model, external *externalFiles) (*Model, error) {
	m := &Model{external: external}
	external.unsearched = file
	defer func() { external.unsearched = nil }()
	if err := graph.Catch(func() { m.parse(file) }); err != nil {
		return nil, err
	}
	return m, nil
}

// Close gives back the memory of mapped weights. No graph that was imported from the model may be used afterwards.
func (m *Model) Close() error {
	m.external.evictAll()
	return m.owned.Close()
}

// Evict lets the system take back the memory of a weight that lies in a mapped file. It is read again if it is needed.
func (m *Model) Evict(data []byte) { m.external.evict(data) }

func (m *Model) parse(file *onnxpb.Model) {
	p := newParser(file, m.external)
	m.main = p.graph(file.Graph, p.opsets)
	if len(m.main.captures) > 0 {
		failf("%s", m.main.dangling())
	}
	for _, info := range file.Graph.Input {
		if w := m.main.weights[info.GetName()]; w == nil {
			p.checkPort("input", info)
		} else if file.GetIrVersion() >= firstVersionWithDefaults && !p.words.weights[w] {
			port := portOf(info)
			port.DType = w.DType
			m.defaults = append(m.defaults, port)
		}
	}
	for i, info := range file.Graph.Output {
		if port, isZipped := m.main.zipped(info.GetName()); isZipped {
			m.main.outputPorts[i] = port
		} else {
			p.checkPort("output", info)
		}
	}
	for _, ports := range [][]frontend.Port{m.main.inputPorts, m.main.outputPorts} {
		for i, port := range ports {
			if port.Words != nil {
				ports[i].Words = p.words.words
			}
		}
	}
	m.metadata = metadataOf(file)
	p.Refuse()
	for _, port := range m.Inputs() {
		if port.DType == 0 {
			failf("input %q has no type", port.Name)
		}
	}
	if len(m.Outputs()) == 0 {
		failf("the model has no outputs")
	}
}

// checkPort notes an input or output that is not a plain tensor.
func (p *parser) checkPort(role string, info *onnxpb.ValueInfo) {
	where := fmt.Sprintf("%s %q", role, info.GetName())
	switch typ := info.Type; {
	case typ == nil:
	case typ.Sequence != nil:
		p.Unsupported("a sequence", where)
	case typ.Map != nil:
		p.Unsupported("a map", where)
	case typ.Maybe != nil:
		p.Unsupported("an optional value", where)
	case typ.SparseTensor != nil:
		p.Unsupported("a sparse tensor", where)
	case typ.Tensor.GetElemType() != 0 && typ.Tensor.GetElemType() != stringCode:
		p.dtype(typ.Tensor.GetElemType(), where)
	}
}

func portOf(info *onnxpb.ValueInfo) frontend.Port {
	port := frontend.Port{Name: info.GetName(), DType: dtypeOf(info.GetType().GetTensor().GetElemType())}
	if info.GetType().GetTensor().GetElemType() == stringCode {
		port.DType, port.Words = tensor.Int64, []string{} // until all have been met
	}
	shape := info.GetType().GetTensor().GetShape()
	port.AnyRank = shape == nil
	for _, dim := range shape.GetDim() {
		if dim.Value != nil && dim.GetValue() >= 0 {
			port.Dims = append(port.Dims, frontend.Dim{Extent: int(dim.GetValue())})
		} else {
			port.Dims = append(port.Dims, frontend.Dim{Extent: -1, Name: dim.GetParam()})
		}
	}
	return port
}
