package caffe2

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/caffe2/caffe2pb"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// translator runs the two nets together into one Network, in which what the init net computes folds away.
type translator struct {
	*network.Network
	predict []*operator
	filled  map[string]*operator // the init net's last write of each blob
}

func assemble(predict, init *caffe2pb.Net, declared map[string]tensor.Type) (*network.Model, error) {
	t := &translator{
		Network: &network.Network{Name: predict.GetName(), Noun: "operator", Weights: map[string]*tensor.Tensor{}},
		filled:  map[string]*operator{},
	}
	err := graph.Catch(func() {
		var fills []*operator
		for _, message := range init.Op {
			o := newOperator(message)
			for _, name := range o.Output {
				o.refills, t.filled[name] = t.filled[name] != nil, o
			}
			fills = append(fills, o)
		}
		for _, message := range predict.Op {
			if kind := message.GetType(); kind != "Free" && kind != "Print" {
				t.predict = append(t.predict, newOperator(message))
			}
		}
		isInput := t.declareInputs(predict.ExternalInput, declared)
		for _, o := range fills {
			if !slices.ContainsFunc(o.Output, func(name string) bool { return isInput[name] }) {
				t.addInitial(o)
			}
		}
		for _, o := range t.predict {
			t.Layers = append(t.Layers, o.translate())
		}
		t.declareOutputs(predict.ExternalOutput)
	})
	if err != nil {
		return nil, err
	}
	return network.Assemble(t.Network)
}

// addInitial makes a weight of what is written out in full.
// Weights come before all layers, so a blob's later fills are layers.
func (t *translator) addInitial(o *operator) {
	if o.given == nil || o.refills || o.unheeded() != nil {
		t.Layers = append(t.Layers, o.translate())
		return
	}
	t.Weights[o.Output[0]] = o.given
	if o.isInt8() {
		layer := &network.Layer{Name: o.GetName(), Type: o.GetType(), Inputs: o.Output, Outputs: o.Output}
		layer.Prepare(func() build { return unary(o.quantization().decode) })
		t.Layers = append(t.Layers, layer)
	}
}

// declareOutputs leaves out the spare outputs that exporters list, which serve only gradients. Without a list,
// the outputs are what nothing reads.
func (t *translator) declareOutputs(listed []string) {
	writer, isUnread := map[string]*operator{}, map[string]bool{}
	var written []string
	for _, o := range t.predict {
		for _, name := range o.Input {
			isUnread[name] = false
		}
		for _, name := range o.Output {
			writer[name], isUnread[name], written = o, true, append(written, name)
		}
	}
	isSpare := func(name string) bool {
		o := writer[name]
		return o != nil && o.Output[0] != name && !definitions[o.GetType()].hasResults
	}
	names := slices.DeleteFunc(slices.Clone(listed), isSpare)
	if len(names) == 0 {
		names = slices.DeleteFunc(written, func(name string) bool { return isSpare(name) || !isUnread[name] })
	}
	isDeclared := map[string]bool{}
	for _, name := range names {
		port := frontend.Port{Name: name, AnyRank: true}
		givesFloats := []string{"Softmax", "Sigmoid", "Tanh", "Relu", "FC", "Conv", "AveragePool", "Int8Dequantize"}
		if slices.Contains(givesFloats, writer[name].kind()) {
			port.DType = tensor.Float32
		}
		if !isDeclared[name] {
			isDeclared[name], t.Outputs = true, append(t.Outputs, port)
		}
	}
}
