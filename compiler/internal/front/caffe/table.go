package caffe

import (
	"math"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// definition is a type of layer. Prepare reads every option that the layer heeds: any other is refused.
type definition struct {
	origin        string
	bottoms, tops arity
	prepare       func(*layer) build
}

// The origins of layers.
const (
	bvlc  = "Caffe"
	ssd   = "The SSD fork"
	forks = "Other forks"
)

type arity struct{ least, most int }

var (
	none     = arity{0, 0}
	one      = arity{1, 1}
	two      = arity{2, 2}
	oneOrTwo = arity{1, 2}
	several  = arity{1, math.MaxInt}
)

func (a arity) check(what string, count int) {
	if count < a.least || count > a.most {
		failf("it cannot have %d %s", count, what)
	}
}

var definitions = map[string]definition{
	"AbsVal":        {bvlc, one, one, applying(graph.Abs)},
	"ArgMax":        {bvlc, one, one, argMax},
	"BatchNorm":     {bvlc, one, one, batchNorm},
	"BatchReindex":  {bvlc, two, one, batchReindex},
	"Bias":          {bvlc, oneOrTwo, one, bias},
	"BNLL":          {bvlc, one, one, always(algebra.Softplus)},
	"Clip":          {bvlc, one, one, clip},
	"Concat":        {bvlc, several, one, concat},
	"Convolution":   {bvlc, several, several, convolution},
	"Crop":          {bvlc, two, one, crop},
	"Deconvolution": {bvlc, several, several, convolution},
	"Dropout":       {bvlc, one, one, dropout},
	"DummyData":     {bvlc, none, several, dummyData},
	"Eltwise":       {bvlc, several, one, eltwise},
	"ELU":           {bvlc, one, one, elu},
	"Embed":         {bvlc, one, one, embed},
	"Exp":           {bvlc, one, one, exp},
	"Flatten":       {bvlc, one, one, flatten},
	"InnerProduct":  {bvlc, one, one, innerProduct},
	"Log":           {bvlc, one, one, log},
	"LRN":           {bvlc, one, one, lrn},
	"LSTM":          {bvlc, arity{2, 5}, arity{1, 3}, lstm},
	"MVN":           {bvlc, one, one, mvn},
	"Parameter":     {bvlc, none, one, parameter},
	"Pooling":       {bvlc, one, oneOrTwo, pooling},
	"Power":         {bvlc, one, one, power},
	"PReLU":         {bvlc, one, one, prelu},
	"Reduction":     {bvlc, one, one, reduction},
	"ReLU":          {bvlc, one, one, relu},
	"Reshape":       {bvlc, one, one, reshape},
	"RNN":           {bvlc, arity{2, 4}, oneOrTwo, rnn},
	"Scale":         {bvlc, oneOrTwo, one, scale},
	"Sigmoid":       {bvlc, one, one, applying(graph.Sigmoid)},
	"Slice":         {bvlc, one, several, slice},
	"Softmax":       {bvlc, one, one, softmax},
	"Split":         {bvlc, one, several, split},
	"SPP":           {bvlc, one, one, spatialPyramid},
	"Swish":         {bvlc, one, one, swish},
	"TanH":          {bvlc, one, one, applying(graph.Tanh)},
	"Threshold":     {bvlc, one, one, threshold},
	"Tile":          {bvlc, one, one, tile},

	"DetectionOutput": {ssd, arity{3, 4}, one, detectionOutput},
	"Normalize":       {ssd, one, one, normalize},
	"Permute":         {ssd, one, one, permute},
	"PriorBox":        {ssd, two, one, priorBox},

	"Axpy":                 {forks, arity{3, 3}, one, axpy},
	"ConvolutionDepthwise": {forks, one, one, convolution},
	"DepthwiseConvolution": {forks, one, one, convolution},
	"Interp":               {forks, oneOrTwo, one, bilinear},
	"Mish":                 {forks, one, one, always(algebra.Mish)},
	"NormalizeBBox":        {forks, one, one, normalize},
	"ReLU6":                {forks, one, one, relu6},
	"ROIPooling":           {forks, two, one, roiPooling},
	"ShuffleChannel":       {forks, one, one, shuffleChannel},
	"Upsample":             {forks, oneOrTwo, one, upsample},
}

// weightedTypes are those whose definitions may ask for blobs.
var weightedTypes = strings.Fields(`BatchNorm Bias Convolution ConvolutionDepthwise Deconvolution DepthwiseConvolution
	Embed InnerProduct LSTM Normalize NormalizeBBox Parameter PReLU RNN Scale`)

// v1Types lists the old format's types in the order of their numbers, each with its newer name.
var v1Types = [][2]string{
	{"NONE", "NONE"}, {"ACCURACY", "Accuracy"}, {"BNLL", "BNLL"}, {"CONCAT", "Concat"},
	{"CONVOLUTION", "Convolution"}, {"DATA", "Data"}, {"DROPOUT", "Dropout"}, {"EUCLIDEAN_LOSS", "EuclideanLoss"},
	{"FLATTEN", "Flatten"}, {"HDF5_DATA", "HDF5Data"}, {"HDF5_OUTPUT", "HDF5Output"}, {"IM2COL", "Im2col"},
	{"IMAGE_DATA", "ImageData"}, {"INFOGAIN_LOSS", "InfogainLoss"}, {"INNER_PRODUCT", "InnerProduct"},
	{"LRN", "LRN"}, {"MULTINOMIAL_LOGISTIC_LOSS", "MultinomialLogisticLoss"}, {"POOLING", "Pooling"},
	{"RELU", "ReLU"}, {"SIGMOID", "Sigmoid"}, {"SOFTMAX", "Softmax"}, {"SOFTMAX_LOSS", "SoftmaxWithLoss"},
	{"SPLIT", "Split"}, {"TANH", "TanH"}, {"WINDOW_DATA", "WindowData"}, {"ELTWISE", "Eltwise"}, {"POWER", "Power"},
	{"SIGMOID_CROSS_ENTROPY_LOSS", "SigmoidCrossEntropyLoss"}, {"HINGE_LOSS", "HingeLoss"},
	{"MEMORY_DATA", "MemoryData"}, {"ARGMAX", "ArgMax"}, {"THRESHOLD", "Threshold"}, {"DUMMY_DATA", "DummyData"},
	{"SLICE", "Slice"}, {"MVN", "MVN"}, {"ABSVAL", "AbsVal"}, {"SILENCE", "Silence"},
	{"CONTRASTIVE_LOSS", "ContrastiveLoss"}, {"EXP", "Exp"}, {"DECONVOLUTION", "Deconvolution"},
}

// always defines a layer with one bottom, one top and no options.
func always(f func(b algebra, x value) value) func(*layer) build {
	return func(*layer) build { return unary(f) }
}

// applying defines a layer that is one of the graph's own functions of each element.
func applying(op graph.ScalarOp) func(*layer) build {
	return always(func(b algebra, x value) value { return b.Apply(op, x) })
}
