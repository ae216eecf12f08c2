package quantize

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Weights are symmetric under every schema, which spares the kernels a sum over each window.
const lastWeightCode = 127

// filters views a layer's weights as one filter for each output channel, or each row of a table.
type filters struct {
	*tensor.Tensor
	count, groups  int
	channels, taps int  // in a filter, which is laid out [channels][taps]
	axis           int  // along which filters lie: the first or the last
	inPairs        bool // see finestStep
}

func filtersOf(l *layer) filters {
	w := l.weights().Constant()
	switch op := l.node.Op.(type) {
	case graph.Conv:
		// Winograd's algorithm works in 16 bits, and so do depthwise layers.
		suitsWinograd := slices.Equal(op.Size, []int{3, 3}) && slices.Max(op.Strides) == 1 &&
			slices.Max(op.Dilations) == 1 && op.Groups == 1 && w.Shape[1] >= 16
		return filters{
			w, w.Shape[0], op.Groups, w.Shape[1], w.Shape[2:].Count(), 0, !suitsWinograd && !isDepthwise(l.node),
		}
	case graph.MatMul:
		last := w.Rank() - 1
		return filters{w, w.Shape[last], 1, w.Shape[last-1], 1, last, true}
	}
	return filters{w, w.Shape[0], 1, w.Shape[1], 1, 0, false}
}

func (w filters) size() int          { return w.channels * w.taps }
func (w filters) inputChannels() int { return w.groups * w.channels }

// firstChannel returns the first input channel that a filter reads.
func (w filters) firstChannel(f int) int { return f / (w.count / w.groups) * w.channels }

// place returns where a filter starts, and the distance between its elements.
func (w filters) place(f int) (start, stride int) {
	if w.axis == 0 {
		return f * w.size(), 1
	}
	return f, w.count
}

// read copies a filter, with the gains of the input's encoding, which is nil for a table.
func (w filters) read(f int, input *encoding, filter []float64) {
	elements := tensor.Elements[float32](w.Tensor)
	start, stride := w.place(f)
	for k := range filter {
		filter[k] = float64(elements[start+k*stride])
	}
	if input != nil && input.gains != nil {
		for c, gain := range input.gains[w.firstChannel(f):][:w.channels] {
			for t := range w.taps {
				filter[c*w.taps+t] *= gain
			}
		}
	}
}

// finestStep returns the step at which a filter just fits its codes. AVX2's fastest product adds two neighbouring
// channels in 16 bits, and is only used if their codes sum to at most 128, since it would saturate.
// That costs a fraction of a bit.
// Every target gets the same codes, and so the same results.
func (w filters) finestStep(filter []float64) float64 {
	const largestPair = 126 // rounding may add 1 to each
	step := peakOf(filter) / lastWeightCode
	switch {
	case !w.inPairs:
		return step
	case w.channels%2 == 1 && w.taps > 1: // pairs then reach across taps
		return peakOf(filter) / (largestPair / 2)
	}
	pair := 0.0
	for c := 0; c+1 < w.channels; c += 2 {
		for k := c * w.taps; k < (c+1)*w.taps; k++ {
			if size := math.Abs(filter[k] + filter[k+w.taps]); size > pair {
				pair = size
			}
		}
	}
	return max(step, pair/largestPair)
}

func peakOf(values []float64) (peak float64) {
	for _, x := range values {
		if size := math.Abs(x); size > peak {
			peak = size
		}
	}
	return peak
}

// power is the variance of a layer's results and of their errors, as it would be if its inputs were independent.
type power struct{ signal, noise float64 }

// add takes a filter as read gives it, and the square of the error in each of its elements.
func (p *power) add(w filters, f int, input *encoding, filter []float64, squaredError func(k int) float64) {
	first := w.firstChannel(f)
	for c := range w.channels {
		var squares, errors float64
		for k := c * w.taps; k < (c+1)*w.taps; k++ {
			squares, errors = squares+filter[k]*filter[k], errors+squaredError(k)
		}
		variance, noise := 1.0, 0.0
		if input != nil {
			variance, noise = input.variance[first+c], input.noise[first+c]
			if input.gains != nil {
				shrink := 1 / (input.gains[first+c] * input.gains[first+c])
				variance, noise = variance*shrink, noise*shrink
			}
		}
		p.signal, p.noise = p.signal+squares*variance, p.noise+squares*noise+errors*variance
	}
}

func (p power) ratio() float64 {
	if p.signal == 0 {
		return 0
	}
	return p.noise / p.signal
}

// rounded is a layer's weights in int8.
type rounded struct {
	codes, steps *tensor.Tensor
	shift        *tensor.Tensor // takes the mean error off each output channel; nil for a table
	loss         float64        // the error of the layer's result, as a share of its spread
}

// round quantises a layer's weights, which are finite, for an input with that encoding.
func (w filters) round(input *encoding, schema Schema, oneStep bool) *rounded {
	filter, errors := make([]float64, w.size()), make([]float64, w.size())
	steps, shifts := make([]float32, w.count), make([]float32, w.count)
	codes := make([]int8, w.Count())
	shared := 0.0
	for f := 0; oneStep && f < w.count; f++ {
		w.read(f, input, filter)
		shared = max(shared, w.finestStep(filter))
	}
	var sum power
	for f := range w.count {
		w.read(f, input, filter)
		step := schema.step(max(w.finestStep(filter), shared))
		start, stride := w.place(f)
		for k, x := range filter {
			exact := x * (1 / step)
			code := math.RoundToEven(exact)
			codes[start+k*stride], errors[k] = int8(code), code-exact
		}
		for c := 0; w.taps > 1 && c < w.channels; c++ {
			balance(codes[start+c*w.taps:][:w.taps], errors[c*w.taps:][:w.taps])
		}
		sum.add(w, f, input, filter, func(k int) float64 { return errors[k] * errors[k] * step * step })
		if steps[f] = float32(step); input != nil {
			shifts[f] = float32(-step * w.meanError(f, input, errors))
		}
	}
	if oneStep {
		steps = steps[:1]
	}
	shape := slices.Repeat(tensor.Shape{1}, w.Rank()).With(w.axis, len(steps))
	r := &rounded{codes: tensor.Of(w.Shape, codes), steps: tensor.Of(shape, steps), loss: math.Sqrt(sum.ratio())}
	if input != nil {
		r.shift = tensor.Of(tensor.Shape{w.count}, shifts)
	}
	return r
}

// balance rounds some taps of a window the other way, so that their errors cancel: neighbouring pixels are much alike.
func balance(codes []int8, errors []float64) {
	sum := 0.0
	for _, e := range errors {
		sum += e
	}
	for math.Abs(sum) > 0.5 {
		sign, worst := math.Copysign(1, sum), 0
		for t, e := range errors {
			if e*sign > errors[worst]*sign {
				worst = t
			}
		}
		// This lowers the sum of the squares plus the square of the sum,
		// which is the noise when pixels correlate by a half.
		if (errors[worst]+sum)*sign <= 1 || math.Abs(float64(codes[worst])-sign) > lastWeightCode {
			return
		}
		codes[worst], errors[worst], sum = codes[worst]-int8(sign), errors[worst]-sign, sum-sign
	}
}

// meanError returns what a filter's errors add to its result on the mean input.
func (w filters) meanError(f int, input *encoding, errors []float64) (total float64) {
	first := w.firstChannel(f)
	for c := range w.channels {
		sum := 0.0
		for _, e := range errors[c*w.taps:][:w.taps] {
			sum += e
		}
		if input.gains != nil {
			sum /= input.gains[first+c]
		}
		total += sum * input.mean[first+c]
	}
	return total
}
