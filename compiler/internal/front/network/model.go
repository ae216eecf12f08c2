package network

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Model is a checked Network. It is safe to import from many goroutines.
type Model struct {
	signature ops.Signature
	noun      string
	weights   map[string]*ops.Weight
	layers    []*Layer       // those that an output needs
	results   []string       // the last write of each output
	lastRead  map[string]int // the last layer that reads a name, or len(layers) for a result
	files     []string
}

var (
	_ frontend.Model     = (*Model)(nil)
	_ frontend.Described = (*Model)(nil)
)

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
	weights := make(map[string]*tensor.Tensor, len(m.weights))
	for name, w := range m.weights {
		weights[name] = w.Tensor()
	}
	return weights
}

// Evict implements frontend.Model. No weight lies in a mapped file.
func (*Model) Evict([]byte) {}

// Close implements frontend.Model.
func (*Model) Close() error { return nil }

// Operators implements frontend.Described.
func (m *Model) Operators() map[string]string {
	byLayer := map[string]string{}
	for _, l := range m.layers {
		byLayer[l.label] = l.Type
	}
	return byLayer
}

// HalfType implements frontend.Described.
func (m *Model) HalfType() (half tensor.DType) {
	for _, w := range m.weights {
		if w.DType.IsHalf() {
			half = max(half, w.DType)
		}
	}
	return half
}

// NoteFiles tells Companions of the files that were read for the model at path. Those with no name are left out.
func (m *Model) NoteFiles(path string, files ...string) {
	for _, file := range files {
		if name, err := filepath.Rel(filepath.Dir(filepath.Clean(path)), file); err == nil && file != "" {
			m.files = append(m.files, name)
		}
	}
}

// Companions names the model's files, by their paths from its folder.
func (m *Model) Companions() []string { return slices.Clone(m.files) }

func (m *Model) describe(l *Layer) string {
	return fmt.Sprintf("%s %q (%s)", m.noun, l.label, frontend.Printable(l.Type))
}
