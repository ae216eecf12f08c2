package caffe2

import (
	"math"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// definition is a type of operator.
type definition struct {
	inputs     arity
	prepare    func(*operator) build
	hasResults bool           // its outputs after the first are results too, and not spare
	takes      []tensor.DType // the usual type of each input that is not float32
}

type arity struct{ least, most int }

var (
	one        = arity{1, 1}
	two        = arity{2, 2}
	three      = arity{3, 3}
	oneOrTwo   = arity{1, 2}
	twoOrThree = arity{2, 3}
	several    = arity{1, math.MaxInt}
)

var definitions = map[string]definition{}

// define gives a definition one or more names.
func define(names string, inputs arity, prepare func(*operator) build, takes ...tensor.DType) {
	for name := range strings.FieldsSeq(names) {
		definitions[name] = definition{inputs: inputs, prepare: prepare, takes: takes}
	}
}

func init() {
	const index, length = tensor.Int64, tensor.Int32

	define("Conv Conv1D Conv2D Conv3D", twoOrThree, inOrder(conv))
	define("ConvTranspose", twoOrThree, inOrder(convTranspose))
	define("MaxPool MaxPool1D MaxPool2D MaxPool3D", one, inOrder(pool(graph.Max)))
	define("AveragePool AveragePool1D AveragePool2D AveragePool3D", one, inOrder(pool(graph.Mean)))
	define("PadImage", one, inOrder(padImage))
	define("ResizeNearest", oneOrTwo, inOrder(resize(ops.Repeating)))
	define("UpsampleBilinear", oneOrTwo, resize(ops.Bilinear))
	define("RoIAlign", two, inOrder(roiAlign))
	define("RoIPool", two, inOrder(roiPool))
	define("GenerateProposals GenerateProposalsCPP", arity{4, 4}, generateProposals)
	define("BBoxTransform", three, bboxTransform)
	define("BoxWithNMSLimit", two, boxWithNMSLimit)
	define("ChannelShuffle", one, inOrder(channelShuffle))
	define(stylizerPreprocess, two, preprocess, tensor.Uint8)
	define("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", two, deprocess)

	define("FC FbFCPacked FCTransposed", three, fullyConnected)
	define("MatMul", two, matMul)
	define("BatchMatMul", two, batchMatMul)
	define("DotProduct", two, dotProduct)

	define("SpatialBN", arity{5, 5}, inOrder(spatialBN))
	define("AffineChannel", three, inOrder(affineChannel))
	define("InstanceNorm", three, inOrder(instanceNorm))
	define("GroupNorm", three, inOrder(groupNorm))
	define("LRN", one, inOrder(lrn))
	define("LayerNorm", arity{1, 3}, layerNorm)
	define("RMSNorm", three, rmsNorm)
	define("Normalize", one, normalize)
	define("Softmax", one, softmax)
	define("ElementwiseLinear", three, elementwiseLinear)

	for names, op := range map[string]graph.ScalarOp{
		"Abs": graph.Abs, "Ceil": graph.Ceil, "Cos": graph.Cos, "Exp": graph.Exp, "Floor": graph.Floor,
		"Log": graph.Log, "Log1p": graph.Log1p, "Neg Negative": graph.Neg, "Not": graph.Not, "Sigmoid": graph.Sigmoid,
		"Sin": graph.Sin, "Sqrt": graph.Sqrt, "Tanh": graph.Tanh,
	} {
		define(names, one, applying(op))
	}
	for name, f := range map[string]ops.Activation{
		"Erf": algebra.Erf, "Mish": algebra.Mish, "Reciprocal": algebra.Reciprocal, "Relu": algebra.Relu,
		"Sign": algebra.Sign, "Softplus": algebra.Softplus, "Softsign": algebra.Softsign,
	} {
		define(name, one, always(f))
	}
	define("Swish", one, always(func(b algebra, x value) value { return b.Swish(x, 1) }))
	define("Elu", one, withAlpha(algebra.Elu, 1))
	define("HardSigmoid", one, hardSigmoid)
	define("LeakyRelu", one, withAlpha(algebra.LeakyRelu, 0.01))
	define("ThresholdedRelu", one, withAlpha(algebra.ThresholdedRelu, 1))
	define("Selu", one, selu)
	define("Gelu", one, gelu)
	define("PRelu", two, inOrder(prelu))
	define("Sqr", one, always(func(b algebra, x value) value { return b.Mul(x, x) }))
	define("Rsqrt", one, always(func(b algebra, x value) value {
		return b.Div(b.Scalar(x, 1), b.Apply(graph.Sqrt, x))
	}))
	define("FloatToHalf", one, floatToHalf)
	define("Dropout", one, dropout)
	define(`Alias Copy CopyCPUToGPU CopyCPUToMKL CopyFromCPUInput CopyGPUToCPU CopyMKLToCPU EnsureCPUOutput
			EnsureDense HalfToFloat Identity Int8Dequantize ScaleGradient StopGradient`,
		one, always(func(_ algebra, x value) value { return x }))
	define("Cast", one, cast)
	define("Clip", one, clip)
	define("ReluN", one, reluN)
	define("Scale", one, scale)
	define("Logit", one, logit)
	define("ReplaceNaN", one, replaceNaN)
	define("Mod", one, mod, index)
	define("Bucketize", one, bucketize)
	define("BatchBoxCox", three, batchBoxCox)

	for names, f := range map[string]pairFunc{
		"Add": algebra.Add, "Sub": algebra.Sub, "Mul": algebra.Mul, "Div": algebra.Divide,
		"And": pair(graph.And), "Or": pair(graph.Or), "Xor": pair(graph.Xor),
		"EQ": algebra.Equal, "NE": algebra.Differs, "LT Less": algebra.Less, "LE": algebra.AtMost,
		"GT": swapped(algebra.Less), "GE": swapped(algebra.AtMost),
	} {
		define(names, two, binary(f))
	}
	define("Pow", oneOrTwo, pow)
	define("Max", several, chained(graph.Maximum))
	define("Min", several, chained(graph.Minimum))
	define("Sum", several, chained(graph.Add))
	define("Mean", several, func(*operator) build { return single(algebra.Average) })
	define("WeightedSum", several, weightedSum)
	define("Where", three, where, tensor.Bool)

	define("Concat DepthConcat", several, concat)
	define("Split DepthSplit", oneOrTwo, split, 0, length)
	define("Reshape", oneOrTwo, reshape, 0, index)
	define("ResizeLike", two, resizeLike)
	define("Flatten", one, flatten)
	define("FlattenToVec", one, always(func(b algebra, x value) value { return b.Shaped(x, x.Count()) }))
	define("Squeeze", one, withDims(algebra.SqueezeAxes))
	define("ExpandDims", one, withDims(algebra.UnsqueezeAxes))
	define("Transpose", one, transpose)
	define("NCHW2NHWC", one, always(toChannelsLast))
	define("NHWC2NCHW", one, always(toChannelsFirst))
	define("Slice", arity{1, 3}, slice, 0, length, length)
	define("Tile", arity{1, 3}, tile, 0, length, length)
	define("Shape", one, shape)
	define("Gather", two, gather(0), 0, index)
	define("BatchGather", two, gather(1), 0, index)
	define("ScatterAssign", three, scatterAssign, 0, index)

	reducers := map[string]ops.Reducer{
		"L1": algebra.ReduceL1, "L2": algebra.ReduceL2, "Mean": algebra.ReduceMean,
		"SumSquare": algebra.ReduceSumSquare,
		"Max":       ops.Plain(graph.Max), "Min": ops.Plain(graph.Min),
		"Prod": ops.Plain(graph.Product), "Sum": ops.Plain(graph.Sum),
	}
	for name, combine := range reducers {
		define("Reduce"+name, one, reduce(combine))
	}
	for name := range strings.FieldsSeq("Max Mean Sum") {
		define("ReduceFront"+name+" ReduceBack"+name, one, reduceEnd(reducers[name]))
	}
	define("ArgMax", one, argBest(graph.ArgMax))
	define("ArgMin", one, argBest(graph.ArgMin))
	define("TopK", one, topK)
	define("SumElements AveragedLoss", one, sumElements)
	define("LpNorm", one, lpNorm)
	define("SigmoidCrossEntropyWithLogits", two, sigmoidCrossEntropy)

	define("LengthsSum", two, lengthsSum, 0, length)
	define("LengthsToRanges", one, always(lengthsToRanges), length)
	define("LengthsRangeFill", one, always(lengthsRangeFill), length)
	define("GatherRanges", two, gatherRanges, 0, length)
	define("BatchOneHot", three, batchOneHot, index, length, index)
	define("SparseToDense", twoOrThree, sparseToDense, index)
	define("SparseToDenseMask", arity{3, 4}, sparseToDenseMask, index, 0, 0, length)
	define("BatchSparseToDense", three, batchSparseToDense, index, index)
	define("FillExamplesWithIndicator", two, fillExamples, 0, length)
	for suffix, storage := range tableStorages {
		count := 3 + storage.extraInputs
		define("SparseLengthsSum"+suffix+" SparseLengthsMean"+suffix, arity{count, count},
			sparseLengths(storage), 0, index, length)
		define("SparseLengthsWeightedSum"+suffix, arity{count + 1, count + 1},
			sparseLengths(storage), 0, 0, index, length)
	}

	define("ConstantFill", arity{0, 1}, constantFill)
	for name := range givenTypes {
		define(name, arity{0, 0}, givenFill)
	}

	withResults := "Split DepthSplit TopK GatherRanges GenerateProposals GenerateProposalsCPP BoxWithNMSLimit"
	for name := range strings.FieldsSeq(withResults) {
		d := definitions[name]
		d.hasResults = true
		definitions[name] = d
	}
	for name := range strings.FieldsSeq("Add AveragePool Conv MaxPool Sum") {
		define(name+"Relu", definitions[name].inputs, thenRelu(definitions[name].prepare))
	}
	define("Int8Quantize", one, int8Quantize)
	for _, name := range int8Types {
		definitions["Int8"+name] = quantized(definitions[name])
	}
}

// always defines an operator with one input, one result and no arguments.
func always(f func(b algebra, x value) value) func(*operator) build {
	return func(*operator) build { return unary(f) }
}

// applying defines an operator that is one of the graph's own functions of each element.
func applying(op graph.ScalarOp) func(*operator) build {
	return always(func(b algebra, x value) value { return b.Apply(op, x) })
}

// followedBy passes an operator's first output through f.
func followedBy(first build, f func(b algebra, x value) value) build {
	return func(b algebra, in []value) []value {
		out := first(b, in)
		out[0] = f(b, out[0])
		return out
	}
}

func thenRelu(prepare func(*operator) build) func(*operator) build {
	return func(o *operator) build { return followedBy(prepare(o), algebra.Relu) }
}
