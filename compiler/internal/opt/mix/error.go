package mix

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A yardstick measures outputs against the float model's, on some samples.
type yardstick struct {
	samples   []int
	want      [][]*tensor.Tensor // by sample
	variances []float64          // by output
}

func newYardstick(samples []int, want [][]*tensor.Tensor) *yardstick {
	y := &yardstick{samples: samples, want: want}
	for output := range want[0] {
		var count, mean, squares float64
		for _, outputs := range want {
			for i := range outputs[output].Count() {
				if x := outputs[output].Float(i); !math.IsInf(x, 0) && !math.IsNaN(x) {
					count++
					before := x - mean
					mean += before / count
					squares += before * (x - mean)
				}
			}
		}
		y.variances = append(y.variances, squares/max(count, 1))
	}
	return y
}

// first returns the yardstick of only so many of the samples, with the spread of all.
func (y *yardstick) first(count int) *yardstick {
	count = min(count, len(y.samples))
	return &yardstick{y.samples[:count], y.want[:count], y.variances}
}

// A reading is the error of the worst output: its root mean square, over the spread of the float results.
type reading struct {
	measured float64
	bound    float64 // that as many new samples are unlikely to exceed
}

// leastMargin is for what a few samples that happen to agree cannot show.
const leastMargin = 1.05

func (y *yardstick) read(got [][]*tensor.Tensor) (r reading) {
	for output, variance := range y.variances {
		squares, counts := make([]float64, len(got)), make([]float64, len(got))
		for sample := range got {
			want := y.want[sample][output]
			squares[sample], counts[sample] = meanSquare(got[sample][output], want), float64(max(want.Count(), 1))
		}
		mean, n := stat.Mean(squares, counts), float64(len(got))
		if mean == 0 {
			continue
		}
		most := mean * leastMargin * leastMargin
		if n > 1 && !math.IsInf(mean, 0) {
			// The mean of these samples is uncertain, and so is that of the new ones.
			const confidence = 0.99
			t := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(confidence)
			most = max(most, mean+t*stat.StdDev(squares, nil)*math.Sqrt(2/n))
		}
		r.measured, r.bound = max(r.measured, math.Sqrt(mean/variance)), max(r.bound, math.Sqrt(most/variance))
	}
	return r
}

// meanSquare is infinite if the shapes differ, or if only one side is a number somewhere.
func meanSquare(got, want *tensor.Tensor) (sum float64) {
	if !got.Equal(want.Type) {
		return math.Inf(1)
	}
	for i := range want.Count() {
		if x, y := got.Float(i), want.Float(i); x != y && !(math.IsNaN(x) && math.IsNaN(y)) {
			sum += (x - y) * (x - y)
		}
	}
	if math.IsNaN(sum) {
		return math.Inf(1)
	}
	return sum / float64(max(want.Count(), 1))
}
