package driver

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nnc/nnc/compiler/internal/builtin"
	"github.com/nnc/nnc/compiler/internal/caffe"
	"github.com/nnc/nnc/compiler/internal/caffe2"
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

// SourceAt returns the source that a MODEL argument names: a file, a Caffe2 folder, or a built-in model.
func SourceAt(path string) Source { return SourceWith(path, "") }

// SourceWith is SourceAt, given the second file of a Caffe or Caffe2 model. If that is empty, it lies beside the first.
func SourceWith(path, weights string) Source {
	name, isBuiltin := strings.CutPrefix(path, zooPrefix)
	if weights != "" && (isBuiltin || strings.EqualFold(filepath.Ext(path), ".onnx")) {
		return Source{Label: path, Open: func() (frontend.Model, error) {
			return nil, fmt.Errorf("%s holds its own weights; a second file such as %s is for Caffe and Caffe2 models", path, weights)
		}}
	}
	if isBuiltin {
		return Source{Label: path, Name: name, Open: func() (frontend.Model, error) {
			g, err := builtin.Build(name)
			return frontend.Fixed(g), err
		}}
	}
	name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	switch {
	case caffe2.IsModel(path, weights):
		return Source{Label: path, Name: caffe2.Name(path), Open: func() (frontend.Model, error) { return caffe2.Load(path, weights) }}
	case weights != "" || caffe.IsModel(path):
		return Source{Label: path, Name: name, Open: func() (frontend.Model, error) { return caffe.Load(path, weights) }}
	}
	return Source{Label: path, Name: name, onnxPath: path, Open: func() (frontend.Model, error) {
		return onnx.Load(path)
	}}
}

// SourceOf returns the source that is a graph, which it leaves unchanged.
func SourceOf(g *graph.Graph) Source {
	return Source{Label: g.Name, Name: g.Name, Open: func() (frontend.Model, error) { return frontend.Fixed(g), nil }}
}
