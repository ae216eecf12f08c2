package feed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

// A Case is a folder in the layout of ONNX's tests: a model, and folders of inputs with their right outputs.
type Case struct {
	Model    string
	DataSets []string
}

// FindCase lists a case's parts.
func FindCase(dir string) (Case, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Case{}, err
	}
	var c Case
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "test_data_set_"):
			c.DataSets = append(c.DataSets, path)
		case entry.Name() == "model.onnx" || c.Model == "" && filepath.Ext(path) == ".onnx" && entry.Name()[0] != '.':
			c.Model = path
		}
	}
	if c.Model == "" || c.DataSets == nil {
		return c, fmt.Errorf("%s is not a test case, which holds model.onnx and test_data_set_0/; "+
			"to check compiled code, name its .onnx file", dir)
	}
	return c, nil
}

// ReadNumbered reads dir/KIND_0.pb, dir/KIND_1.pb and so on, in the order of the ports if the tensors bear their names.
func ReadNumbered(dir, kind string, ports []compiler.Port) ([]*compiler.Tensor, error) {
	var inOrder, byName []*compiler.Tensor
	named := map[string]*compiler.Tensor{}
	for {
		path := filepath.Join(dir, fmt.Sprintf("%s_%d.pb", kind, len(inOrder)))
		contents, err := tensorfile.Read(path)
		if errors.Is(err, os.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		if len(contents.Arrays) != 1 {
			return nil, fmt.Errorf("%s is not one tensor", path)
		}
		inOrder, named[contents.Arrays[0].Name] = append(inOrder, contents.Arrays[0].Tensor), contents.Arrays[0].Tensor
	}
	if len(inOrder) != len(ports) {
		return nil, fmt.Errorf("%s has %d %s_N.pb files, but the model has %d %ss",
			dir, len(inOrder), kind, len(ports), kind)
	}
	for _, port := range ports {
		if named[port.Name] == nil {
			return inOrder, nil
		}
		byName = append(byName, named[port.Name])
	}
	return byName, nil
}
