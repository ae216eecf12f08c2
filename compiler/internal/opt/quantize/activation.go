package quantize

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// encoding says how a tensor that layers read becomes codes. Channel c is divided by gains[c] first, and the weights
// that it meets are multiplied by that, so the layers still see one step.
type encoding struct {
	grid
	gains []float64      // nil if all are 1
	steps *tensor.Tensor // likewise; the step times each gain

	// Of each channel, in the tensor's own units.
	mean, variance, noise []float64
}

func (e *encoding) gain(channel int) float64 {
	if e.gains == nil {
		return 1
	}
	return e.gains[channel]
}

// Evening out the channels pays where a few have a far wider range than the rest, as in transformers. Only those above
// a quantile are scaled down: narrow ones may just not have fired on the samples.
const (
	ordinaryQuantile = 0.75
	leastObserved    = 64  // values in each channel
	worthEvening     = 0.7 // of the noise without it
	// Which channels of an image or of a rectifier are wide depends on what the samples showed, so the others keep
	// their room unless that costs more than this.
	// Without the rule, ResNet-18 lost five times as much on a new subject.
	bearableLoss = 0.08
)

// encode chooses the encoding that leaves the least noise in the results of the tensor's readers.
// Channels is nil if the profile does not describe them.
func (c Config) encode(r *Range, channels *Channels, readers []filters) *encoding {
	low, high := float64(*r.Min), float64(*r.Max)
	if c.KL && len(r.Histogram) >= LeastBinsForKL {
		low, high = r.leastDivergent(c.Schema)
	}
	clipped, count := r.clippingNoise(low, high), readers[0].inputChannels()
	finish := func(e *encoding) *encoding {
		e.mean, e.variance, e.noise = make([]float64, count), make([]float64, count), make([]float64, count)
		for i := range count {
			step := e.step * e.gain(i)
			e.variance[i] = (high - low) * (high - low) / 64 // a guess, which only the report uses
			if channels != nil {
				e.mean[i] = float64(channels.Mean[i])
				e.variance[i] = float64(channels.Deviation[i]) * float64(channels.Deviation[i])
			}
			e.noise[i] = min(step*step/12, e.variance[i]+e.mean[i]*e.mean[i]) + clipped
		}
		return e
	}
	best := finish(&encoding{grid: c.Schema.fit(low, high)})
	if channels == nil || channels.Count < leastObserved || c.Schema == PowerOfTwo {
		return best
	}
	lows, highs, peaks := make([]float64, count), make([]float64, count), make([]float64, count)
	for i := range count {
		lows[i], highs[i] = min(max(float64(channels.Min[i]), low), 0), max(min(float64(channels.Max[i]), high), 0)
		peaks[i] = max(-lows[i], highs[i])
	}
	ordinary := slices.Sorted(slices.Values(peaks))[int(ordinaryQuantile*float64(count-1))]
	if ordinary <= 0 {
		return best
	}
	least := c.expectedNoise(best, readers)
	isFeatures := low >= 0 || readers[0].axis == 0
	if isFeatures && least < bearableLoss*bearableLoss*float64(len(readers)) {
		return best
	}
	least *= worthEvening
	for _, strength := range []float64{0.4, 0.6, 0.8} {
		e := &encoding{gains: make([]float64, count)}
		var from, to float64
		for i, peak := range peaks {
			e.gains[i] = math.Pow(max(peak/ordinary, 1), strength)
			from, to = min(from, lows[i]/e.gains[i]), max(to, highs[i]/e.gains[i])
		}
		e.grid, e.steps = c.Schema.fit(from, to), tensor.New(tensor.Float32, tensor.Shape{count})
		for i, gain := range e.gains {
			e.steps.SetFloat(i, e.step*gain)
		}
		if noise := c.expectedNoise(finish(e), readers); noise < least {
			best, least = e, noise
		}
	}
	return best
}

// expectedNoise adds up the readers' ratios of noise to signal, from a sample of their filters.
func (c Config) expectedNoise(e *encoding, readers []filters) (total float64) {
	const sampled = 1 << 15 // weights
	for _, w := range readers {
		var sum power
		filter := make([]float64, w.size())
		for f := 0; f < w.count; f += max(w.count*w.size()/sampled, 1) {
			w.read(f, e, filter)
			step := w.finestStep(filter)
			sum.add(w, f, e, filter, func(int) float64 { return step * step / 12 })
		}
		total += sum.ratio()
	}
	return total
}
