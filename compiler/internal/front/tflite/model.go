// Package tflite reads TensorFlow Lite models, and imports them with the arithmetic of its reference kernels.
package tflite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Model is a checked file. It is safe to import from many goroutines.
type Model struct {
	signature ops.Signature
	subgraphs []*subgraph
	options   Options
}

var (
	_ frontend.Model     = (*Model)(nil)
	_ frontend.Described = (*Model)(nil)
)

// IsModel goes by a file's name.
func IsModel(path string) bool {
	return slices.Contains([]string{".tflite", ".lite"}, strings.ToLower(filepath.Ext(path)))
}

// Holds reports whether a file begins as a TensorFlow Lite model does.
func Holds(file io.ReaderAt) bool {
	start := make([]byte, 4+len(identifier))
	_, err := file.ReadAt(start, 0)
	return err == nil && isIdentified(start)
}

// LoadFrom reads a model's file.
func LoadFrom(files *snapshot.Snapshot, path string) (*Model, error) {
	data, err := modelfile.Read(files, path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse takes over the contents of a model's file.
func Parse(path string, data []byte) (*Model, error) {
	m := new(Model)
	if err := ops.Catch(func() { m.subgraphs = decode(data) }); err != nil {
		if _, isOutside := errors.AsType[runtime.Error](err); isOutside {
			err = errors.New("it is damaged or cut short")
		}
		if isIdentified(data) {
			return nil, fmt.Errorf("%s: not a valid TensorFlow Lite model: %w", path, err)
		}
		return nil, modelfile.NotA("TensorFlow Lite model", path, data, err)
	}
	if err := graph.Catch(m.refuseWhatIsLacking); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m.signature = ops.Signature{
		Name:   strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)),
		Inputs: portsOf(m.subgraphs[0].inputs), Outputs: portsOf(m.subgraphs[0].outputs),
	}
	for i, t := range m.subgraphs[0].inputs {
		m.signature.Inputs[i].Resizable = t.signature != nil
	}
	isResizable := slices.ContainsFunc(m.signature.Inputs, frontend.Port.IsOpen)
	for i, t := range m.subgraphs[0].outputs {
		port := &m.signature.Outputs[i]
		port.AnyRank = len(t.shape) == 0 && !t.hasRank
		for axis := range port.Dims {
			if t.signature != nil && t.signature[axis] < 0 || t.signature == nil && isResizable {
				port.Dims[axis].Extent = -1
			}
		}
	}
	return m, nil
}

func portsOf(tensors []*declared) (ports []frontend.Port) {
	taken := map[string]int{}
	for _, t := range tensors {
		name := t.name
		if taken[name]++; taken[name] > 1 {
			name += fmt.Sprint("#", taken[name])
		}
		port := frontend.PortOf(name, tensor.Type{DType: t.dtype, Shape: t.shape})
		if len(t.scales) == 1 {
			port.Scale, port.Zero = float32(t.scale()), t.zero()
		}
		ports = append(ports, port)
	}
	return ports
}

func (m *Model) refuseWhatIsLacking() {
	var refusals frontend.Refusals
	for _, t := range slices.Concat(m.subgraphs[0].inputs, m.subgraphs[0].outputs) {
		if t.isComplex || t.dtype == 0 {
			refusals.Unsupported("inputs and outputs that are complex numbers or resources", strconv.Quote(t.name))
		}
	}
	for _, g := range m.subgraphs {
		for _, t := range g.tensors {
			if t.lack != "" {
				refusals.Unsupported(t.lack, strconv.Quote(t.name))
			}
		}
		for _, n := range g.nodes {
			if operators[n.name].build == nil {
				refusals.Unsupported(frontend.Printable(n.name), strconv.Quote(n.label))
			}
		}
	}
	refusals.Refuse()
}

// Inputs implements frontend.Model.
func (m *Model) Inputs() []frontend.Port { return m.signature.Inputs }

// Outputs implements frontend.Model.
func (m *Model) Outputs() []frontend.Port { return m.signature.Outputs }

// Import implements frontend.Model.
func (m *Model) Import(ctx context.Context, r frontend.Request) (*frontend.Stage, error) {
	return m.signature.Import(ctx, r, m.build)
}

// Weights implements frontend.Model.
func (m *Model) Weights() map[string]*tensor.Tensor {
	weights := map[string]*tensor.Tensor{}
	for _, t := range m.subgraphs[0].tensors {
		if t.weight != nil {
			weights[t.name] = t.weight.Tensor()
		}
	}
	return weights
}

// Evict implements frontend.Model. No weight lies in a mapped file.
func (*Model) Evict([]byte) {}

// Close implements frontend.Model.
func (*Model) Close() error { return nil }

// Operators implements frontend.Described.
func (m *Model) Operators() map[string]string {
	byLabel := map[string]string{}
	for _, g := range m.subgraphs {
		for _, n := range g.nodes {
			byLabel[n.label] = n.name
		}
	}
	return byLabel
}

// HalfType implements frontend.Described.
func (m *Model) HalfType() (half tensor.DType) {
	for _, t := range m.subgraphs[0].tensors {
		if t.weight != nil && t.dtype.IsHalf() {
			half = max(half, t.dtype)
		}
	}
	return half
}
