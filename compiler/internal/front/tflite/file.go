package tflite

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A subgraph is the model itself, or a branch, a loop's body or the like.
type subgraph struct {
	tensors         []*declared
	inputs, outputs []*declared
	nodes           []*node
}

// declared is what the file says of a tensor.
type declared struct {
	name       string
	dtype      tensor.DType // float32 for a complex one, and 0 for a resource
	isComplex  bool
	isVariable bool
	shape      tensor.Shape
	signature  []int // the shape with -1 where it may change; nil if none may
	hasRank    bool
	weight     *ops.Weight
	lack       string // what nnc would need to read it
	quantization
}

// quantization has no scales in a tensor of plain numbers.
type quantization struct {
	scales []float64
	zeros  []int
	axis   int // along which they vary, if there are several
}

type node struct {
	name, label string
	// An input that is left out is nil.
	inputs, outputs, intermediates []*declared
	options                        table
}

const (
	identifier    = "TFL3"
	schemaVersion = 3
)

func isIdentified(data []byte) bool {
	return bytes.HasPrefix(data[min(len(data), 4):], []byte(identifier))
}

// decode reads all of the file but the operators' options. The weights stay in data.
func decode(data []byte) (subgraphs []*subgraph) {
	if !isIdentified(data) {
		graph.Failf("it does not begin as one")
	}
	const versionField, codesField, subgraphsField, buffersField = 0, 1, 2, 4
	data = slices.Clip(data)
	budget := 8*len(data) + 1<<20
	root := table{flatbuffers.Table{Bytes: data}, &budget}.at(0)
	if version := root.int(versionField); version != schemaVersion {
		graph.Failf("it has version %d of the schema, and nnc reads version %d", version, schemaVersion)
	}
	d := decoder{data: data, buffers: root.tables(buffersField), labels: map[string]int{}}
	for _, code := range root.tables(codesField) {
		d.names = append(d.names, operatorName(code))
	}
	for _, record := range root.tables(subgraphsField) {
		subgraphs = append(subgraphs, d.subgraph(record))
	}
	if len(subgraphs) == 0 || len(subgraphs[0].outputs) == 0 {
		graph.Failf("it has no outputs")
	}
	return subgraphs
}

type decoder struct {
	data    []byte
	buffers []table
	names   []string // of the operators
	labels  map[string]int
}

func (d *decoder) subgraph(record table) *subgraph {
	const tensorsField, inputsField, outputsField, nodesField = 0, 1, 2, 3
	g := new(subgraph)
	for i, declaration := range record.tables(tensorsField) {
		g.tensors = append(g.tensors, d.tensor(declaration, i))
	}
	find := func(indices []int, mayBeAbsent bool) []*declared {
		found := make([]*declared, len(indices))
		for i, index := range indices {
			if index != -1 || !mayBeAbsent {
				found[i] = g.tensors[index]
			}
		}
		return found
	}
	g.inputs, g.outputs = find(record.ints(inputsField), false), find(record.ints(outputsField), false)
	for _, operator := range record.tables(nodesField) {
		const codeField, optionsField, intermediatesField, laterOptionsField = 0, 4, 8, 12
		n := &node{
			name: d.names[operator.int(codeField)], options: operator.table(optionsField),
			inputs: find(operator.ints(inputsField), true), outputs: find(operator.ints(outputsField), false),
			intermediates: find(operator.ints(intermediatesField), true),
		}
		if operator.has(laterOptionsField) {
			n.options = operator.table(laterOptionsField)
		}
		if n.label = n.name; len(n.outputs) > 0 {
			n.label = n.outputs[0].name
		}
		// The converter names a fused layer after all its parts, of which the first is the last to run.
		n.label, _, _ = strings.Cut(n.label, ";")
		if d.labels[n.label]++; d.labels[n.label] > 1 {
			n.label += fmt.Sprint("#", d.labels[n.label])
		}
		g.nodes = append(g.nodes, n)
	}
	return g
}

// The element types, in the order of their codes. Those that nnc has no such type for are in capitals.
var typeNames = strings.Fields(`float32 float16 int32 uint8 int64 STRING bool int16 COMPLEX64 int8 float64 COMPLEX128
	uint64 RESOURCE VARIANT uint32 uint16 INT4 bfloat16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2`)

func (d *decoder) tensor(record table, index int) *declared {
	const shapeField, typeField, bufferField, nameField, quantizationField, variableField = 0, 1, 2, 3, 4, 5
	const sparsityField, signatureField, rankField, externalField = 6, 7, 8, 10
	t := &declared{
		name: cmp.Or(record.string(nameField), fmt.Sprint("tensor_", index)), shape: record.ints(shapeField),
		isVariable: record.flag(variableField), hasRank: record.flag(rankField),
	}
	if signature := record.ints(signatureField); len(signature) == len(t.shape) && slices.Contains(signature, -1) {
		t.signature = signature
	}
	typeName := fmt.Sprint(record.enum(typeField))
	if code := record.enum(typeField); code < len(typeNames) {
		typeName = typeNames[code]
	}
	data, isKnown := d.buffer(record.int(bufferField)), false
	switch t.dtype, isKnown = tensor.ParseDType(typeName); {
	case typeName == "RESOURCE":
		return t
	case typeName == "COMPLEX64" && len(data) == 0:
		t.dtype, t.isComplex = tensor.Float32, true
	case typeName == "INT4" && len(data) > 0:
		t.dtype, data = tensor.Int8, unpackNibbles(data)
	case !isKnown:
		t.dtype, t.lack = tensor.Uint8, "tensors of type "+typeName
	}
	typ := tensor.Type{DType: t.dtype, Shape: t.shape}
	if err := typ.Check(); err != nil {
		graph.Failf("tensor %q: %w", t.name, err)
	}
	t.readQuantization(record.table(quantizationField))
	switch {
	case record.has(sparsityField):
		t.lack = "sparse weights"
	case record.int(externalField) != 0:
		t.lack = "weights in another file"
	case t.lack != "" || t.isVariable || len(data) == 0 && typ.Count() > 0:
	case len(data) < typ.Bytes():
		graph.Failf("tensor %q is %v, but has only %d bytes", t.name, typ, len(data))
	default:
		t.weight = ops.NewWeight(&tensor.Tensor{Type: typ, Data: usable(data[:typ.Bytes()], t.dtype)})
	}
	return t
}

// usable returns a weight's bytes as a tensor must have them.
func usable(data []byte, dtype tensor.DType) []byte {
	if dtype != tensor.Bool && uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(dtype.Size()) == 0 {
		return data
	}
	own := tensor.New(dtype, tensor.Shape{len(data) / dtype.Size()}).Data
	copy(own, data)
	for i := 0; dtype == tensor.Bool && i < len(own); i++ {
		own[i] = min(own[i], 1)
	}
	return own
}

// buffer also finds those of large models, which follow the records.
func (d *decoder) buffer(index int) []byte {
	const dataField, offsetField, sizeField = 0, 1, 2
	if index == 0 && len(d.buffers) == 0 {
		return nil
	}
	record := d.buffers[index]
	if offset := record.long(offsetField); offset > 1 {
		return d.data[offset:][:record.long(sizeField)]
	}
	return record.bytes(dataField)
}

func unpackNibbles(packed []byte) []byte {
	codes := make([]byte, 2*len(packed))
	for i, pair := range packed {
		codes[2*i], codes[2*i+1] = byte(int8(pair<<4)>>4), byte(int8(pair)>>4)
	}
	return codes
}

func (t *declared) readQuantization(record table) {
	const scalesField, zerosField, detailsField, axisField = 2, 3, 4, 6
	if record.flag(detailsField) {
		t.lack = "quantisation in blocks"
	}
	if !t.dtype.IsInteger() {
		return
	}
	q := quantization{record.floats(scalesField), record.longs(zerosField), record.int(axisField)}
	if len(q.scales) == 0 || len(q.scales) == 1 && q.scales[0] == 0 {
		return
	}
	if len(q.zeros) <= 1 {
		q.zeros = slices.Repeat(append(q.zeros, 0)[:1], len(q.scales))
	}
	if len(t.shape) == 1 {
		q.axis = 0 // early converters gave a bias the axis of its weights
	}
	low, high := graph.CodeRange(t.dtype)
	switch {
	case len(q.scales) > 1 && (q.axis < 0 || q.axis >= len(t.shape) || t.shape[q.axis] != len(q.scales)):
		graph.Failf("tensor %q of shape %v has %d scales along axis %d", t.name, t.shape, len(q.scales), q.axis)
	case len(q.zeros) != len(q.scales) || float64(slices.Min(q.zeros)) < low || float64(slices.Max(q.zeros)) > high:
		graph.Failf("tensor %q has zero points that do not fit it", t.name)
	case !(slices.Min(q.scales) >= 0 && slices.Max(q.scales) <= math.MaxFloat32):
		graph.Failf("tensor %q has a scale that is negative or not finite", t.name)
	}
	t.quantization = q
}
