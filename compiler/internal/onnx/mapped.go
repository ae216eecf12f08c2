package onnx

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
)

// LoadCopy is Load, given a copy of the file that will never change. It maps that, and so reads only the weights that are used.
func LoadCopy(path, copyPath string) (*Model, error) {
	external := &externalFiles{model: path}
	data, _, err := external.mapFile("", copyPath)
	if err != nil {
		return nil, err
	}
	file, err := unmarshalModel(data, false)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), external.close())
	}
	m, err := newModel(file, external)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// ExternalFiles describes the files that hold external weights, as they were when they were mapped.
func (m *Model) ExternalFiles() []fs.FileInfo { return m.external.files }

// Companions names the files that hold external weights, by their paths from the model's folder.
func (m *Model) Companions() []string {
	return slices.AppendSeq(slices.Clone(m.others), maps.Keys(m.external.mapped))
}

// FileOf implements frontend.Model.
func (m *Model) FileOf(data []byte) (path string, offset int64) { return m.external.find(data) }
