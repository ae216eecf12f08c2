package driver

import (
	"path/filepath"
	"strings"

	"github.com/nnc/nnc/compiler/internal/builtin"
	"github.com/nnc/nnc/compiler/internal/frontend"
	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/onnx"
)

const zooPrefix = "zoo:"

// Source is a model that can be read again, so that its weights need not stay in memory.
type Source struct {
	Label string // in messages
	Name  string // in logs, replay files and generated code
	Open  func() (frontend.Model, error)

	onnxPath string // if set, the cache can spare reading the weights
}

// SourceAt returns the source that a MODEL argument names: a file, or a built-in model.
func SourceAt(path string) Source {
	if name, isBuiltin := strings.CutPrefix(path, zooPrefix); isBuiltin {
		return Source{Label: path, Name: name, Open: func() (frontend.Model, error) {
			g, err := builtin.Build(name)
			return frontend.Fixed(g), err
		}}
	}
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return Source{Label: path, Name: name, onnxPath: path, Open: func() (frontend.Model, error) {
		return onnx.Load(path)
	}}
}

// SourceOf returns the source that is a graph, which it leaves unchanged.
func SourceOf(g *graph.Graph) Source {
	return Source{Label: g.Name, Name: g.Name, Open: func() (frontend.Model, error) { return frontend.Fixed(g), nil }}
}
