package caffe

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/nnc/nnc/compiler/internal/front/caffe/caffepb"
	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// caffemodel holds the weights of a file, by layer name. A name may stand for several layers.
type caffemodel struct {
	path   string // empty if there is no file
	layers map[string][][]*caffepb.Blob
}

func parseCaffemodel(data []byte, path string) (*caffemodel, error) {
	if bytes.HasPrefix(data, []byte("\x89HDF")) {
		return nil, fmt.Errorf("%s holds weights in HDF5: have Caffe save them as a .caffemodel", path)
	}
	net := &caffepb.Net{}
	err := modelfile.Unmarshal(data, net)
	if err == nil && len(net.Layers)+len(net.V1Layers) == 0 {
		err = errors.New("it has no layers")
	}
	if err != nil {
		return nil, modelfile.NotA("caffemodel", path, data, err)
	}
	m := &caffemodel{path, map[string][][]*caffepb.Blob{}}
	add := func(name string, blobs []*caffepb.Blob) {
		if len(blobs) > 0 {
			m.layers[name] = append(m.layers[name], blobs)
		}
	}
	for _, layer := range net.Layers {
		add(layer.GetName(), layer.Blobs)
	}
	for _, layer := range net.V1Layers {
		add(layer.GetName(), layer.Blobs)
		add(layer.V0.GetName(), layer.V0.GetBlobs())
	}
	return m, nil
}

// take returns a layer's blobs. Layers of one name get theirs in turn.
func (m *caffemodel) take(name string) []*caffepb.Blob {
	queue := m.layers[name]
	if len(queue) == 0 {
		return nil
	}
	if len(queue) > 1 {
		m.layers[name] = queue[1:]
	}
	return queue[0]
}

// inlineBlob reads weights that are written out in the prototxt.
func inlineBlob(f *field) *caffepb.Blob {
	blob := &caffepb.Blob{DoubleData: append(f.floats("data"), f.floats("double_data")...), Shape: &caffepb.Shape{}}
	shape := f.block("shape").ints("dim")
	if f.has("width") {
		shape = []int{f.int("num", 0), f.int("channels", 0), f.int("height", 0), f.int("width", 0)}
	}
	for _, extent := range shape {
		blob.Shape.Dim = append(blob.Shape.Dim, int64(extent))
	}
	return blob
}

var rawTypes = map[int32]tensor.DType{0: tensor.Float64, 1: tensor.Float32, 2: tensor.Float16}

// decodeBlob returns float32 in the stored shape. Old files give every blob four axes.
func decodeBlob(blob *caffepb.Blob) *tensor.Tensor {
	var shape tensor.Shape
	for _, extent := range blob.Shape.GetDim() {
		shape = append(shape, int(extent))
	}
	if shape == nil && cmp.Or(blob.Num, blob.Channels, blob.Height, blob.Width) != nil {
		shape = tensor.Shape{int(blob.GetNum()), int(blob.GetChannels()), int(blob.GetHeight()), int(blob.GetWidth())}
	}
	if err := (tensor.Type{DType: tensor.Float32, Shape: shape}).Check(); err != nil {
		failf("%w", err)
	}
	stored := tensor.Of(tensor.Shape{len(blob.Data)}, blob.Data)
	if len(blob.DoubleData) > 0 {
		stored = tensor.Of(tensor.Shape{len(blob.DoubleData)}, blob.DoubleData)
	} else if len(blob.RawData) > 0 {
		dtype := rawTypes[blob.GetRawDataType()]
		if dtype == 0 {
			failf("weights of raw type %d are not supported", blob.GetRawDataType())
		}
		stored = tensor.New(dtype, tensor.Shape{len(blob.RawData) / dtype.Size()})
		copy(stored.Data, blob.RawData)
	}
	if stored.Count() != shape.Count() {
		failf("a blob of shape %v holds %d numbers", shape, stored.Count())
	}
	if stored.DType == tensor.Float32 {
		return stored.Reshaped(shape)
	}
	t := tensor.New(tensor.Float32, shape)
	for i := range t.Count() {
		t.SetFloat(i, stored.Float(i))
	}
	return t
}
