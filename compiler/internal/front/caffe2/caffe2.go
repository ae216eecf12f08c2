// Package caffe2 reads a Caffe2 model: its operators from a predict net, and their weights from an init net.
package caffe2

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/caffe2/caffe2pb"
	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// LoadFrom reads a predict net, or the one in a folder. If initPath is empty, it looks beside that.
func LoadFrom(files *snapshot.Snapshot, given, initPath string) (*network.Model, error) {
	path, err := files.Recall("the predict net", func() (string, error) { return predictNetAt(given) })
	if err != nil {
		return nil, err
	}
	predict, err := readNet(files, path)
	if err != nil {
		return nil, err
	}
	computes := func(op *caffe2pb.Operator) bool { return !isFill(op) || len(op.Input) > 0 }
	if len(predict.Op) > 0 && !slices.ContainsFunc(predict.Op, computes) {
		return nil, fmt.Errorf(
			"%s holds a Caffe2 model's weights: name the predict net as the model, and this file with -weights", path)
	}
	if initPath == "" {
		initPath, err = files.Recall("the init net", func() (string, error) {
			if found := initNetBeside(path); found != "" {
				return found, nil
			}
			return "", fmt.Errorf("%s has no init_net.pb beside it: give the file of its weights with -weights", path)
		})
		if err != nil {
			return nil, err
		}
	}
	init, err := readNet(files, initPath)
	if err != nil {
		return nil, err
	}
	infoPath := filepath.Join(filepath.Dir(path), "value_info.json")
	declared, err := readValueInfo(files, infoPath)
	if err != nil {
		return nil, err
	}
	model, err := assemble(predict, init, declared)
	if err != nil {
		return nil, fmt.Errorf("%s, with %s: %w", path, filepath.Base(initPath), err)
	}
	if model.NoteFiles(given, path, initPath); declared != nil {
		model.NoteFiles(given, infoPath)
	}
	return model, nil
}

func predictNetAt(path string) (string, error) {
	switch found := predictNetsIn(path); {
	case len(found) == 1:
		return found[0], nil
	case slices.Contains(found, filepath.Join(path, "predict_net.pb")):
		return filepath.Join(path, "predict_net.pb"), nil
	case len(found) > 1:
		return "", fmt.Errorf("%s holds several Caffe2 models: name one of %q", path, found)
	}
	return path, nil
}

func readNet(files *snapshot.Snapshot, path string) (*caffe2pb.Net, error) {
	data, err := modelfile.Read(files, path)
	if err != nil {
		return nil, err
	}
	extension := strings.ToLower(filepath.Ext(path))
	net, err := parseNet(data, strings.HasSuffix(extension, "txt"))
	if err != nil {
		return nil, modelfile.NotA("Caffe2 net", path, data, err)
	}
	return net, nil
}

func parseNet(data []byte, isText bool) (net *caffe2pb.Net, err error) {
	if net = new(caffe2pb.Net); !isText {
		err = modelfile.Unmarshal(data, net)
	} else if data, err = modelfile.Text(data); err == nil {
		err = prototext.Unmarshal(data, net)
	}
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(net.Op, func(op *caffe2pb.Operator) bool { return op.GetType() == "" }):
		return nil, errors.New("an operator has no type")
	case len(net.Op) == 0 && net.Name == nil && len(data) > 0 && !isText:
		return nil, errors.New("it has no operators")
	}
	return net, nil
}

// declaredTypes holds the element types of value_info.json, which numbers them as ONNX does, and not as Caffe2.
var declaredTypes = map[int]tensor.DType{
	1: tensor.Float32, 2: tensor.Uint8, 3: tensor.Int8, 4: tensor.Uint16, 5: tensor.Int16, 6: tensor.Int32,
	7: tensor.Int64, 9: tensor.Bool, 10: tensor.Float16, 11: tensor.Float64, 12: tensor.Uint32, 13: tensor.Uint64,
	16: tensor.BFloat16,
}

// readValueInfo reads the inputs' types from the file that Caffe2's model zoo keeps with a model, if there is one.
func readValueInfo(files *snapshot.Snapshot, path string) (map[string]tensor.Type, error) {
	found, err := files.Recall("the list of inputs", func() (string, error) {
		_, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
		return path, err
	})
	if err != nil || found == "" {
		return nil, err
	}
	data, err := files.Read(path)
	if err != nil {
		return nil, err
	}
	var entries map[string][2]json.RawMessage
	text, err := modelfile.Text(data)
	err = errors.Join(err, json.Unmarshal(text, &entries))
	types := map[string]tensor.Type{}
	for name, entry := range entries {
		var code int
		var shape tensor.Shape
		err = errors.Join(err, json.Unmarshal(entry[0], &code), json.Unmarshal(entry[1], &shape))
		types[name] = tensor.Type{DType: declaredTypes[code], Shape: shape}
	}
	if err != nil {
		return nil, modelfile.NotA(`list of inputs, such as {"data": [1, [1, 3, 224, 224]]}`, path, data, err)
	}
	return types, nil
}
