package savedmodel

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/savedmodel/tfpb"
)

// Attrs holds a node's attributes. A value is a features.Type or a list of them, an int, a list of
// float32, or a ready *tfpb.Attr.
type Attrs map[string]any

// A Builder makes a SavedModel of one file: a flat graph with constant weights.
type Builder struct {
	nodes      []*tfpb.Node
	signatures map[string]*tfpb.Signature
}

// Op adds a node and returns its name.
func (b *Builder) Op(name, op string, attrs Attrs, inputs ...string) string {
	node := &tfpb.Node{Name: name, Op: op, Input: inputs, Attr: map[string]*tfpb.Attr{}}
	for key, value := range attrs {
		node.Attr[key] = encodeAttr(value)
	}
	b.nodes = append(b.nodes, node)
	return name
}

func encodeAttr(value any) *tfpb.Attr {
	switch v := value.(type) {
	case *tfpb.Attr:
		return v
	case features.Type:
		return &tfpb.Attr{Value: &tfpb.Attr_Type{Type: DataTypeOf(v)}}
	case int:
		return &tfpb.Attr{Value: &tfpb.Attr_I{I: int64(v)}}
	case []float32:
		return &tfpb.Attr{Value: &tfpb.Attr_List_{List: &tfpb.Attr_List{F: v}}}
	case []features.Type:
		list := &tfpb.Attr_List{}
		for _, t := range v {
			list.Type = append(list.Type, DataTypeOf(t))
		}
		return &tfpb.Attr{Value: &tfpb.Attr_List_{List: list}}
	}
	panic(fmt.Sprintf("savedmodel: attribute of type %T", value))
}

func encodeShape(extents []int) *tfpb.Shape {
	shape := &tfpb.Shape{}
	for _, extent := range extents {
		shape.Dim = append(shape.Dim, &tfpb.Shape_Dim{Size: int64(extent)})
	}
	return shape
}

// Const adds a constant.
func (b *Builder) Const(name string, t features.Type, shape []int, data ...float64) string {
	return b.constant(name, &tfpb.Tensor{
		Dtype: DataTypeOf(t), TensorShape: encodeShape(shape), TensorContent: t.Encode(nil, data),
	})
}

func (b *Builder) constant(name string, t *tfpb.Tensor) string {
	return b.Op(name, "Const", Attrs{
		"dtype": &tfpb.Attr{Value: &tfpb.Attr_Type{Type: t.Dtype}},
		"value": &tfpb.Attr{Value: &tfpb.Attr_Tensor{Tensor: t}},
	})
}

// Input adds an input to a signature. Its placeholder is called SIGNATURE_KEY, as TensorFlow would
// call it and as LLVM expects.
func (b *Builder) Input(signature string, spec features.Spec) string {
	name := b.Op(signature+"_"+spec.Name, "Placeholder", Attrs{
		"dtype": spec.Type,
		"shape": &tfpb.Attr{Value: &tfpb.Attr_Shape{Shape: encodeShape(spec.Shape)}},
	})
	b.signature(signature).Inputs[spec.Name] = tensorInfo(name, spec)
	return name
}

// Output makes port spec.Port of a node an output of a signature.
func (b *Builder) Output(signature, node string, spec features.Spec) {
	b.signature(signature).Outputs[spec.Name] = tensorInfo(node, spec)
}

func tensorInfo(node string, spec features.Spec) *tfpb.TensorInfo {
	return &tfpb.TensorInfo{
		Name: fmt.Sprintf("%s:%d", node, spec.Port), Dtype: DataTypeOf(spec.Type), TensorShape: encodeShape(spec.Shape),
	}
}

func (b *Builder) signature(name string) *tfpb.Signature {
	if b.signatures == nil {
		b.signatures = map[string]*tfpb.Signature{}
	}
	if b.signatures[name] == nil {
		b.signatures[name] = &tfpb.Signature{
			Inputs: map[string]*tfpb.TensorInfo{}, Outputs: map[string]*tfpb.TensorInfo{},
			MethodName: "tensorflow/serving/predict",
		}
	}
	return b.signatures[name]
}

// These two string constants follow the graph, where TensorFlow ignores them. Being in the same file,
// they are replaced together with the weights.
const (
	metadataNode = "nnc/metadata"
	digestNode   = "nnc/sha256"
)

const formatVersion = 1

type versioned struct {
	Format int `json:"format"`
	Policy any `json:"policy"`
}

// Write stores the model in dir, with metadata and a digest of it all. Equal models give equal bytes.
func (b *Builder) Write(dir string, metadata any) error {
	record, err := json.Marshal(versioned{formatVersion, metadata})
	if err != nil {
		return err
	}
	text := func(name string, value []byte) {
		b.constant(name, &tfpb.Tensor{
			Dtype: tfpb.DataType_DT_STRING, TensorShape: &tfpb.Shape{}, StringVal: [][]byte{value},
		})
	}
	text(metadataNode, record)
	text(digestNode, digest(b.nodes))
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.SavedModel{
		SavedModelSchemaVersion: 1,
		MetaGraphs: []*tfpb.MetaGraph{{
			MetaInfoDef:  &tfpb.MetaGraph_Info{Tags: []string{servingTag}},
			GraphDef:     &tfpb.Graph{Node: b.nodes},
			SignatureDef: b.signatures,
		}},
	})
	if err != nil {
		return err
	}
	if err := outfile.MkdirAll(dir); err != nil {
		return err
	}
	return outfile.Write(filepath.Join(dir, graphFile), data)
}

// digest covers the graph's meaning rather than its encoding, which protobuf does not keep stable.
func digest(nodes []*tfpb.Node) []byte {
	hash := sha256.New()
	for _, node := range nodes {
		if node.Name == digestNode {
			continue
		}
		value := node.Attr["value"].GetTensor()
		_, _ = fmt.Fprintf(hash, "%q %q %q %d %x %x %b\n",
			node.Name, node.Op, node.Input, ShapeOf(value.GetTensorShape()),
			value.GetTensorContent(), value.GetStringVal(), node.Attr["boundaries"].GetList().GetF())
	}
	return fmt.Appendf(nil, "%x", hash.Sum(nil))
}

// Metadata decodes into what [Builder.Write] was given, and reports false if something else wrote the model.
func (m *Model) Metadata(into any) (bool, error) {
	text := func(name string) []byte {
		if values := m.Attr(name, "value").GetTensor().GetStringVal(); len(values) == 1 {
			return values[0]
		}
		return nil
	}
	if m.nodes[metadataNode] == nil && m.nodes[digestNode] == nil {
		return false, nil
	}
	record := versioned{Policy: into}
	err := json.Unmarshal(text(metadataNode), &record)
	if record.Format > formatVersion {
		return false, fmt.Errorf("it has format version %d, and this nnc reads up to %d: use a newer nnc",
			record.Format, formatVersion)
	}
	if string(text(digestNode)) != string(digest(m.meta.GetGraphDef().GetNode())) {
		return false, fmt.Errorf("%s %w: its checksum does not match", graphFile, ErrDamaged)
	}
	return true, err
}
