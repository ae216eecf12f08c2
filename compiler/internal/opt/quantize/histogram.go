package quantize

import "math"

// The number of bins in a stored histogram.
const (
	DefaultBins = 2048
	MaxBins     = 1 << 16
)

const binsOnEachSide = 1 << 13

// histogram counts values whose range is not known ahead. Its bins start at zero and have a width that is a power of
// two, so a wider range merges them exactly, and the counts do not depend on the order of the samples.
type histogram struct {
	counts [2 * binsOnEachSide]uint64
	width  float64 // 0 until a value other than zero has been seen
}

// cover makes room for values up to a magnitude.
func (h *histogram) cover(peak float64) {
	_, exponent := math.Frexp(peak)
	width := math.Ldexp(1, exponent) / binsOnEachSide
	if peak == 0 || width <= h.width {
		return
	}
	old := *h
	*h = histogram{width: width}
	for i, count := range old.counts {
		h.counts[binsOnEachSide+int(math.Floor(float64(i-binsOnEachSide)*old.width/width))] += count
	}
}

// add takes finite values that cover has made room for.
func (h *histogram) add(values []float32) {
	if h.width == 0 {
		h.counts[binsOnEachSide] += uint64(len(values))
		return
	}
	perUnit := 1 / h.width
	for _, x := range values {
		h.counts[min(uint(float64(x)*perUnit+binsOnEachSide), 2*binsOnEachSide-1)]++
	}
}

// between returns the counts in equal bins from the lowest value seen to the highest.
// They add up to the number of values.
func (h *histogram) between(low, high float64, bins int) []uint64 {
	spread := make([]uint64, bins)
	position := func(i int) float64 {
		if low == high {
			return 0
		}
		return min(max((float64(i-binsOnEachSide)*h.width-low)/(high-low), 0), 1) * float64(bins)
	}
	for i, count := range h.counts {
		if count == 0 {
			continue
		}
		from, to := position(i), position(i+1)
		bin, given := min(int(from), bins-1), uint64(0)
		// The bin at zero is mostly exact zeros, which must stay together.
		for ; float64(bin+1) < to && i != binsOnEachSide; bin++ {
			share := uint64(math.Round(float64(count) * (float64(bin+1) - from) / (to - from)))
			spread[bin], given = spread[bin]+share-given, share
		}
		spread[bin] += count - given
	}
	return spread
}
