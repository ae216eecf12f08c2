// Package caffe reads a Caffe model: its layers from a prototxt, and their weights from a caffemodel.
package caffe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

// IsModel reports whether a path is named like one of a Caffe model's files.
func IsModel(path string) bool {
	return hasExtension(path, ".prototxt") || hasExtension(path, ".caffemodel")
}

// IsWhole reports whether a path names a prototxt with its weights beside it.
func IsWhole(path string) bool { return hasExtension(path, ".prototxt") && weightsBeside(path) != "" }

// weightsBeside returns the caffemodel that goes with a prototxt, or nothing. That is the one of the same name, or else
// the only one in the folder, if the prototxt is named for deployment.
func weightsBeside(path string) string {
	stem := strings.TrimSuffix(path, filepath.Ext(path))
	if _, err := os.Stat(stem + ".caffemodel"); err == nil {
		return stem + ".caffemodel"
	}
	if !strings.Contains(strings.ToLower(filepath.Base(stem)), "deploy") {
		return ""
	}
	entries, _ := os.ReadDir(filepath.Dir(path)) // what cannot be listed has no weights to offer
	isOther := func(entry os.DirEntry) bool { return !hasExtension(entry.Name(), ".caffemodel") }
	entries = slices.DeleteFunc(entries, isOther)
	if len(entries) != 1 {
		return ""
	}
	return filepath.Join(filepath.Dir(path), entries[0].Name())
}

// LoadFrom reads a model. If weightsPath is empty, it looks beside the prototxt.
func LoadFrom(files *snapshot.Snapshot, path, weightsPath string) (*network.Model, error) {
	if hasExtension(path, ".caffemodel") {
		return nil, fmt.Errorf(
			"%s holds a Caffe model's weights: name the .prototxt as the model, and this file with -weights", path)
	}
	data, err := modelfile.Read(files, path)
	if err != nil {
		return nil, err
	}
	net, err := parseNet(data)
	if err != nil {
		return nil, modelfile.NotA("Caffe prototxt", path, data, err)
	}
	if weightsPath == "" {
		weightsPath, err = files.Recall("the caffemodel", func() (string, error) { return weightsBeside(path), nil })
		if err != nil {
			return nil, err
		}
	}
	weights := &caffemodel{}
	if weightsPath != "" {
		if data, err = modelfile.Read(files, weightsPath); err != nil {
			return nil, err
		}
		if weights, err = parseCaffemodel(data, weightsPath); err != nil {
			return nil, err
		}
	}
	model, err := assemble(net, weights)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	model.NoteFiles(path, weightsPath)
	return model, nil
}

func parseNet(data []byte) (*field, error) {
	text, err := modelfile.Text(data)
	if err != nil {
		return nil, err
	}
	net, err := parsePrototxt(string(text))
	switch {
	case err != nil:
		return nil, err
	case net.has("layer") || net.has("layers"):
		return net, nil
	case net.has("base_lr"):
		return nil, errors.New("it describes a solver; name the prototxt of the net itself")
	case net.has("op"):
		return nil, errors.New("it describes a Caffe2 net; give its init_net.pb with -weights")
	}
	return nil, errors.New("it has no layers")
}

func assemble(net *field, weights *caffemodel) (*network.Model, error) {
	var translated *network.Network
	if err := graph.Catch(func() { translated = translate(net, weights) }); err != nil {
		return nil, err
	}
	return network.Assemble(translated)
}
