package caffe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// isSource reports whether the layer's tops are inputs.
// DummyData stands for the input only at the head of a net without one.
func (t *translator) isSource(l *layer) bool {
	if l.kind == "DummyData" {
		return l.isInput
	}
	return len(l.bottoms) == 0 && (l.kind == "Input" || l.kind == "Python" || strings.HasSuffix(l.kind, "Data"))
}

// declareInputs also takes the data layers of other phases, for the blobs that the test phase has no source for.
func (t *translator) declareInputs(net *field, others []*layer) {
	judged, written := map[string]bool{}, map[string]bool{}
	for _, l := range t.layers {
		for _, name := range l.bottoms {
			judged[name] = judged[name] || l.isJudge()
		}
	}
	declare := func(names []string, shapes [][]int, isExplicit bool) {
		for i, name := range names {
			var shape []int
			if len(shapes) > 0 {
				shape = shapes[min(i, len(shapes)-1)]
			}
			if !written[name] {
				written[name] = true
				t.addInput(name, shape, !isExplicit || judged[name])
			}
		}
	}
	declare(net.texts("input"), declaredShapes(net), true)
	if len(t.Inputs) == 0 && len(t.layers) > 0 {
		t.layers[0].isInput = true
	}
	for _, l := range slices.Concat(t.layers, others) {
		if t.isSource(l) {
			declare(l.tops, l.sourceShapes(), l.kind == "Input" && slices.Contains(t.layers, l))
		}
		for _, name := range l.tops {
			written[name] = written[name] || !slices.Contains(l.bottoms, name)
		}
	}
}

func dimsOf(shape *field) []int { return shape.ints("dim") }

func declaredShapes(net *field) [][]int {
	inputs, dims, shapes := net.all("input"), net.ints("input_dim"), repeated(net, "input_shape", dimsOf)
	if len(dims) > 0 && len(inputs) > 0 && len(dims)%len(inputs) == 0 {
		return slices.Collect(slices.Chunk(dims, len(dims)/len(inputs)))
	}
	if len(dims) > 0 || len(shapes) > 0 && len(shapes) != len(inputs) {
		failf("%d inputs do not fit %d input_dim and %d input_shape", len(inputs), len(dims), len(shapes))
	}
	return shapes
}

// sourceShapes returns what a data layer says of its tops. An extent that it does not know is 0.
// The last shape serves the rest.
func (l *layer) sourceShapes() [][]int {
	switch l.kind {
	case "Input":
		return repeated(l.block("input_param"), "shape", dimsOf)
	case "DummyData":
		return dummyShapes(l.block("dummy_data_param"))
	case "MemoryData":
		p := l.block("memory_data_param")
		return [][]int{{0, p.int("channels", 0), p.int("height", 0), p.int("width", 0)}, nil}
	case "Data", "ImageData", "WindowData", "AnnotatedData":
		transform, images := l.block("transform_param"), l.block("image_data_param")
		crop := cmp.Or(transform.int("crop_size", 0), l.block("data_param").int("crop_size", 0),
			images.int("crop_size", 0))
		extent := func(name string) int {
			return cmp.Or(crop, images.int("new_"+name, 0), transform.block("resize_param").int(name, 0))
		}
		return [][]int{{0, 0, extent("height"), extent("width")}, nil}
	}
	return nil
}

func dummyShapes(p *field) [][]int {
	shapes := repeated(p, "shape", dimsOf)
	lists := [][]int{p.ints("num"), p.ints("channels"), p.ints("height"), p.ints("width")}
	for i := range max(len(lists[0]), len(lists[1]), len(lists[2]), len(lists[3])) {
		var shape []int
		for _, list := range lists {
			if len(list) > 0 {
				shape = append(shape, list[min(i, len(list)-1)])
			}
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

func (t *translator) addInput(name string, shape []int, ifNeeded bool) {
	if len(shape) == 4 && shape[1] <= 0 {
		shape = tensor.Shape(shape).With(1, t.channelsOf(name))
	}
	port := frontend.Port{Name: name, DType: tensor.Float32, AnyRank: shape == nil, Resizable: shape != nil}
	for _, extent := range shape {
		if extent <= 0 {
			extent = -1
		}
		port.Dims = append(port.Dims, frontend.Dim{Extent: extent})
	}
	sharesBatch := func() bool {
		return len(t.Inputs[0].Dims) > 0 && t.Inputs[0].Dims[0].Extent == port.Dims[0].Extent
	}
	if len(shape) > 1 && (len(t.Inputs) == 0 || sharesBatch()) {
		port.Dims[0].Name = "batch"
	}
	t.Inputs = append(t.Inputs, network.Input{Port: port, IfNeeded: ifNeeded})
}

// channelsOf returns the channels that a convolution wants of a blob, or 0.
func (t *translator) channelsOf(name string) int {
	for _, l := range t.layers {
		if l.kind == "Convolution" && slices.Contains(l.bottoms, name) && len(l.stored) > 0 {
			if shape := decodeBlob(l.stored[0]).Shape; len(shape) == 4 {
				return shape[1] * l.block("convolution_param").int("group", 1)
			}
		}
	}
	return 0
}

func dummyData(l *layer) build {
	p := l.block("dummy_data_param")
	shapes, fillers := dummyShapes(p), p.blocks("data_filler")
	if len(shapes) == 0 {
		p.require("shape")
	}
	elements := []float64{0}
	for i, filler := range fillers {
		if kind := cmp.Or(filler.text("type"), "constant"); kind != "constant" {
			l.refuse("DummyData with a " + kind + " filler")
		}
		elements = append(elements[:i], filler.float("value", 0))
	}
	tops := len(l.tops)
	return func(b algebra, _ []value) (out []value) {
		for i := range tops {
			shape := sym.Dims(shapes[min(i, len(shapes)-1)])
			out = append(out, b.Full(tensor.Float32, shape, elements[min(i, len(elements)-1)]))
		}
		return out
	}
}
