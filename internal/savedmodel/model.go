// Package savedmodel reads and writes TensorFlow's SavedModel folders. It turns a signature into a
// flat graph, with calls inlined and variables replaced by their values; it evaluates nothing.
package savedmodel

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/internal/room"
	"github.com/nnc/nnc/internal/savedmodel/tfpb"
)

const (
	graphFile    = "saved_model.pb"
	servingTag   = "serve"
	maxGraphSize = 1 << 30
)

// The failures that leave no model to lose.
var (
	ErrNoGraph = errors.New("not a SavedModel: the folder has no readable " + graphFile)
	ErrDamaged = errors.New("is damaged")
)

// A Model is the serving graph of a SavedModel. It is not safe for concurrent use.
type Model struct {
	Dir string

	meta      *tfpb.MetaGraph
	nodes     map[string]*tfpb.Node
	functions map[string]*tfpb.Function
	variables map[string]*Tensor // by node name; nil until one is wanted
}

// Load reads the graph in dir, which may also name the saved_model.pb inside it.
func Load(dir string) (*Model, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !info.IsDir() {
		if name := filepath.Base(dir); name != graphFile && name != graphFile+"txt" {
			return nil, errors.New("not a SavedModel, which is a folder that holds " + graphFile)
		}
		dir = filepath.Dir(dir)
	}
	name, unmarshal := graphFile, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	if info, err = os.Stat(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
		name, unmarshal = graphFile+"txt", prototext.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
		info, err = os.Stat(filepath.Join(dir, name))
	}
	if err != nil {
		return nil, ErrNoGraph
	}
	if info.Size() > maxGraphSize {
		return nil, fmt.Errorf("%s is larger than the limit of 1 GiB", name)
	}
	data, err := room.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	var file tfpb.SavedModel
	if err := unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s %w or is not a SavedModel: %w", name, ErrDamaged, err)
	}
	if len(file.MetaGraphs) == 0 {
		return nil, fmt.Errorf("%s %w: it has no graph tagged %q", name, ErrDamaged, servingTag)
	}
	for _, meta := range file.MetaGraphs {
		if slices.Contains(meta.GetMetaInfoDef().GetTags(), servingTag) {
			return index(dir, meta), nil
		}
	}
	return nil, fmt.Errorf("%s has no graph tagged %q", name, servingTag)
}

func index(dir string, meta *tfpb.MetaGraph) *Model {
	m := &Model{
		Dir: dir, meta: meta, nodes: byName(meta.GetGraphDef().GetNode()), functions: map[string]*tfpb.Function{},
	}
	for _, f := range meta.GetGraphDef().GetLibrary().GetFunction() {
		m.functions[f.GetSignature().GetName()] = f
	}
	return m
}

func byName(nodes []*tfpb.Node) map[string]*tfpb.Node {
	named := make(map[string]*tfpb.Node, len(nodes))
	for _, node := range nodes {
		named[node.Name] = node
	}
	return named
}

// Signatures returns the signatures that compute something, leaving out TensorFlow's own.
func (m *Model) Signatures() map[string]*tfpb.Signature {
	signatures := map[string]*tfpb.Signature{}
	for name, signature := range m.meta.SignatureDef {
		switch name {
		case "__saved_model_init_op", "get_train_step", "get_initial_state", "get_metadata":
		default:
			signatures[name] = signature
		}
	}
	return signatures
}

// TensorNames returns the graph's names for a signature's inputs and outputs, in the order of their keys.
func (m *Model) TensorNames(signature string) (inputs, outputs []string) {
	names := func(tensors map[string]*tfpb.TensorInfo) (list []string) {
		for _, key := range slices.Sorted(maps.Keys(tensors)) {
			list = append(list, tensors[key].GetName())
		}
		return list
	}
	definition := m.meta.SignatureDef[signature]
	return names(definition.GetInputs()), names(definition.GetOutputs())
}

// Constant returns the value of the Const node of that name.
func (m *Model) Constant(name string) (*Tensor, error) {
	node := m.nodes[name]
	if node.GetOp() != "Const" {
		return nil, fmt.Errorf("the graph has no constant %q", name)
	}
	return DecodeTensor(node.Attr["value"].GetTensor())
}

// Attr returns an attribute of the named node, or nil.
func (m *Model) Attr(node, attr string) *tfpb.Attr { return m.nodes[node].GetAttr()[attr] }
