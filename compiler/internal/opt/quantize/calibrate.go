package quantize

import "math"

// LeastBinsForKL is the fewest bins from which codes can lose anything.
const LeastBinsForKL = lastCode + 1

// bins calls visit with the middle and the count of each bin that has any. The one that holds zero is left out:
// it is mostly a rectifier's exact zeros, which every grid keeps.
func (r *Range) bins(visit func(middle, count float64)) {
	low := float64(*r.Min)
	width := (float64(*r.Max) - low) / float64(len(r.Histogram))
	for i, count := range r.Histogram {
		if from := low + float64(i)*width; count > 0 && (from > 0 || from+width <= 0) {
			visit(from+width/2, float64(count))
		}
	}
}

// leastDivergent returns the part of the range whose codes keep most of the distribution,
// by Kullback-Leibler divergence.
func (r *Range) leastDivergent(schema Schema) (low, high float64) {
	const candidates = 128
	low, high = float64(*r.Min), float64(*r.Max)
	peak, binWidth := max(-low, high), (high-low)/float64(len(r.Histogram))
	best := math.Inf(1)
	for i := candidates; i > 0; i-- {
		limit := peak * float64(i) / candidates
		from, to := max(float64(*r.Min), -limit), min(float64(*r.Max), limit)
		g := schema.fit(from, to)
		if g.step < binWidth {
			break // the histogram cannot tell what finer codes lose
		}
		if divergence := r.divergence(g); divergence < best {
			best, low, high = divergence, from, to
		}
	}
	return low, high
}

// divergence compares the histogram, with its clipped tails added to the outermost bins, with what the codes tell of
// it: that all the bins under one code are equally likely.
func (r *Range) divergence(g grid) float64 {
	type bin struct {
		count float64
		code  int
	}
	var inside []bin
	var mass, width [lastCode + 1]float64
	var below, above, kept float64
	r.bins(func(middle, count float64) {
		switch code := math.RoundToEven(middle/g.step) + g.zero; {
		case code < 0:
			below += count
		case code > lastCode:
			above += count
		default:
			inside, kept = append(inside, bin{count, int(code)}), kept+count
			mass[int(code)] += count
			width[int(code)]++
		}
	})
	if len(inside) == 0 {
		return math.Inf(1)
	}
	inside[0].count += below
	inside[len(inside)-1].count += above
	divergence := 0.0
	for _, b := range inside {
		p, q := b.count/(kept+below+above), mass[b.code]/width[b.code]/kept
		divergence += p * math.Log(p/q)
	}
	return divergence
}

// clippingNoise returns the mean square of what values lose by being held to a range.
func (r *Range) clippingNoise(low, high float64) float64 {
	var sum, total float64
	for _, count := range r.Histogram {
		total += float64(count)
	}
	r.bins(func(middle, count float64) {
		lost := middle - min(max(middle, low), high)
		sum += count * lost * lost
	})
	return sum / max(total, 1)
}
