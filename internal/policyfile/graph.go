package policyfile

import (
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/savedmodel"
)

type attrs = savedmodel.Attrs

const (
	f32 = features.Float32
	i32 = features.Int32
	i64 = features.Int64
)

// The names under which a network's numbers are stored, and found again.
func bucketsNode(kind, feature string) string { return kind + "/" + feature + "/buckets" }
func biasNode(kind string, layer int) string  { return fmt.Sprintf("%s/layer%d/bias", kind, layer) }

// The first layer is split in two, so that the shared inputs are weighed once and not for each option.
func weightsNode(kind string, layer int, shared bool) string {
	if shared {
		return fmt.Sprintf("%s/layer%d/shared_weights", kind, layer)
	}
	return fmt.Sprintf("%s/layer%d/weights", kind, layer)
}

// A graph adds one network to a SavedModel, using only ops that TFLite has too.
type graph struct {
	*savedmodel.Builder
	schema *features.Schema
	count  int
}

func (g *graph) name(op string) string {
	g.count++
	return fmt.Sprintf("%s/%s_%d", g.schema.Kind, op, g.count)
}

func (g *graph) op(op string, t features.Type, inputs ...string) string {
	return g.Op(g.name(op), op, attrs{"T": t}, inputs...)
}

func (g *graph) constant(t features.Type, shape []int, data ...float64) string {
	return g.Const(g.name("Const"), t, shape, data...)
}

func (g *graph) cast(x string, from, to features.Type) string {
	return g.Op(g.name("Cast"), "Cast", attrs{"SrcT": from, "DstT": to}, x)
}

func (g *graph) reshape(x string, t features.Type, rows, columns int) string {
	return g.op("Reshape", t, x, g.constant(i32, []int{2}, float64(rows), float64(columns)))
}

func (g *graph) input(name string) (string, features.Type) {
	offered := g.schema.Inputs()
	spec := offered[slices.IndexFunc(offered, func(s features.Spec) bool { return s.Name == name })]
	return g.Input(g.schema.SignatureName(), spec), spec.Type
}

// ranks makes a matrix with a column for each input, and after them the given int32 columns as they are.
func (g *graph) ranks(inputs []network.Input, rows int, extra ...string) string {
	var columns []string
	var scales, offsets []float64
	for _, input := range inputs {
		x, t := g.input(input.Name)
		if t != f32 {
			x = g.cast(x, t, f32)
		}
		buckets := g.Op(bucketsNode(g.schema.Kind, input.Name), "Bucketize",
			attrs{"T": f32, "boundaries": input.Boundaries}, x)
		columns = append(columns, g.reshape(buckets, i32, rows, 1))
		scales, offsets = append(scales, float64(input.Scale())), append(offsets, -1)
	}
	for _, column := range extra {
		columns, scales, offsets = append(columns, column), append(scales, 1), append(offsets, 0)
	}
	matrix, n := columns[0], len(columns)
	if n > 1 {
		axis := g.constant(i32, nil, 1)
		matrix = g.Op(g.name("ConcatV2"), "ConcatV2", attrs{"T": i32, "N": n}, append(columns, axis)...)
	}
	scaled := g.op("Mul", f32, g.cast(matrix, i32, f32), g.constant(f32, []int{n}, scales...))
	return g.op("AddV2", f32, scaled, g.constant(f32, []int{n}, offsets...))
}

// isDefault makes a column with 1 in the row of the heuristic's option.
func (g *graph) isDefault() string {
	indices := make([]float64, g.schema.Width)
	for i := range indices {
		indices[i] = float64(i)
	}
	heuristic, _ := g.input(g.schema.DefaultName())
	column := g.constant(i64, []int{len(indices), 1}, indices...)
	return g.cast(g.op("Equal", i64, column, heuristic), features.Boolean, i32)
}

// affine adds to sum the product of x and a matrix of weights.
func (g *graph) affine(sum, x, name string, weights []float64, columns int) string {
	matrix := g.Const(name, f32, []int{len(weights) / columns, columns}, weights...)
	return g.op("AddV2", f32, g.op("MatMul", f32, x, matrix), sum)
}

func (g *graph) logits(n *network.Network) string {
	var x string
	rows := 1
	for i, layer := range n.Layers() {
		sum := g.Const(biasNode(n.Kind, i), f32, []int{1, layer.Outputs}, layer.Bias...)
		if i > 0 {
			x = g.affine(sum, g.op("Relu", f32, x), weightsNode(n.Kind, i, false), layer.Weights, layer.Outputs)
			continue
		}
		shared, own := layer.Weights[:len(n.Shared)*layer.Outputs], layer.Weights[len(n.Shared)*layer.Outputs:]
		if len(shared) > 0 {
			sum = g.affine(sum, g.ranks(n.Shared, 1), weightsNode(n.Kind, i, true), shared, layer.Outputs)
		}
		if len(own) > 0 {
			var extra []string
			if n.MarksDefault {
				extra = append(extra, g.isDefault())
			}
			rows = g.schema.Width
			sum = g.affine(sum, g.ranks(n.PerOption, rows, extra...), weightsNode(n.Kind, i, false), own, layer.Outputs)
		}
		x = sum
	}
	if n.Choices > 0 {
		return x
	}
	mask, _ := g.input(features.MaskName)
	legal := g.op("Greater", i64, mask, g.constant(i64, nil, 0))
	return g.op("SelectV2", f32, legal, g.reshape(x, f32, 1, rows), g.constant(f32, nil, -math.MaxFloat32))
}

// add returns the outputs in the form of LLVM's output_spec.json.
func (g *graph) add(n *network.Network) []savedmodel.OutputSpec {
	logits := g.logits(n)
	decision := g.op("ArgMax", f32, logits, g.constant(i32, nil, 1))
	signature, node := g.schema.SignatureName(), n.Kind+"/outputs"
	if signature == savedmodel.LLVMSignature {
		node = "StatefulPartitionedCall"
		for _, spec := range savedmodel.TimeStep {
			g.Input(signature, spec)
		}
	}
	g.Op(node, "IdentityN", attrs{"T": []features.Type{i64, f32}}, decision, logits)
	var outputs []savedmodel.OutputSpec
	for _, spec := range []features.Spec{
		{Name: g.schema.DecisionName(), Type: i64, Port: 0, Shape: []int{1}},
		{Name: n.Kind + "_logits", Type: f32, Port: 1, Shape: []int{1, max(n.Choices, g.schema.Width)}},
	} {
		g.Output(signature, node, spec)
		key := spec.Name
		spec.Name = node
		outputs = append(outputs, savedmodel.OutputSpec{LoggingName: key, Tensor: spec})
	}
	return outputs
}
