package onnx

import (
	"slices"
	"strings"
)

// 16-bit floats are computed in float32. Where a result varies smoothly with a value, leaving that value unrounded only
// makes the result more exact. This file finds the values whose rounding would show in more than that.

// How an operator treats the rounding of its operands.
// Those not listed average it away, as a product or a softmax does.
var (
	// Their results jump at some value, or show every bit.
	observers = setOf(`Cast BitCast Equal Less LessOrEqual Greater GreaterOrEqual IsInf IsNaN Floor Ceil Round Sign Mod
		Shrink ThresholdedRelu ArgMax ArgMin TopK Hardmax NonZero Unique OneHot Range GridSample MaxRoiPool
		QuantizeLinear DynamicQuantizeLinear com.microsoft.QuantizeLinear If Loop Scan SequenceMap`)
	// Their results are some of their operands, or rounded already.
	movers = setOf(`Cast CastLike Constant Identity Dropout Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile
		Concat Split Slice Pad Gather GatherElements GatherND Compress Where Trilu DepthToSpace SpaceToDepth
		ReverseSequence CenterCropPad Abs Neg Relu Clip Min Max ReduceMin ReduceMax MaxPool GlobalMaxPool Optional
		OptionalGetElement SequenceConstruct SequenceInsert SequenceErase SequenceAt SplitToSequence
		ConcatFromSequence`)
	// One rounding error in an operand moves their results as far, or farther.
	carriers = setOf(`Add Sub Mul Div Reciprocal Pow Sqrt Exp Log Sum Mean`)
)

func setOf(names string) map[string]bool {
	set := map[string]bool{}
	for _, name := range strings.Fields(names) {
		set[name] = true
	}
	return set
}

// findObserved lists the names that must hold exactly the 16-bit value, back through the arithmetic that leads to each.
func (g *body) findObserved() {
	g.observed = map[string]bool{}
	for _, s := range slices.Backward(g.steps) {
		isWanted := slices.ContainsFunc(s.outputs, func(name string) bool { return g.observed[name] })
		givesIndices := s.opType == "MaxPool" && len(s.outputs) > 1
		for i, name := range s.inputs {
			if s.callee != nil && i < len(s.callee.body.inputs) && s.callee.body.observed[s.callee.body.inputs[i]] {
				g.observed[name] = true
			}
		}
		if s.opType == "CastLike" && len(s.inputs) > 0 { // its other operand only lends a type
			g.observed[s.inputs[0]] = true
		} else if observers[s.opType] || givesIndices || isWanted && (movers[s.opType] || carriers[s.opType]) {
			for _, name := range s.reads {
				g.observed[name] = true
			}
		}
	}
}

// rounded returns a step's result with the precision that its readers need. An output of the graph is rounded for the
// graph's own nodes too, so that they agree with what the caller sees.
func (s *scope) rounded(st *step, name string, x binding) binding {
	if x.kind != aTensor || !x.dtype.IsHalf() {
		return x
	}
	isObserved := s.body.observed[name]
	isOutput := s.body.lastRead[name] == len(s.body.steps) && s.body.outputPorts != nil && // not a function's
		slices.ContainsFunc(s.body.steps, func(reader *step) bool { return slices.Contains(reader.reads, name) })
	if isObserved && movers[st.opType] || !isObserved && !isOutput {
		return x
	}
	return x.with(s.builder.Convert(x.value, x.dtype))
}
