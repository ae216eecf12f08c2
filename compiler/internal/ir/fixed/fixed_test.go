package fixed

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func words(random *rand.Rand, shape tensor.Shape, bits int) *tensor.Tensor {
	t := tensor.New(tensor.Int32, shape)
	for i := range t.Count() {
		most := int64(1) << random.IntN(bits)
		t.SetInt(i, random.Int64N(2*most)-most)
	}
	return t
}

// exactly returns x times a multiplier, as a fraction.
func exactly(x int64, m Multiplier) *big.Rat {
	product := new(big.Rat).SetInt64(x * int64(m.Fraction))
	return product.Mul(product, new(big.Rat).SetFloat64(math.Ldexp(1, m.Exponent-31)))
}

func TestScalingOnceIsTheExactProductRounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range 200 {
		factor := math.Ldexp(1+random.Float64(), -random.IntN(20)-1)
		if trial%2 == 0 { // it can give ties
			factor = math.Ldexp(float64(1+random.IntN(7)), -random.IntN(9)-1)
		}
		x := words(random, tensor.Shape{200}, 14)
		roundings := map[Rounding]func(float64) float64{TiesAway: math.Round, TiesToEven: math.RoundToEven}
		for rounding, round := range roundings {
			f := Factor(factor)
			f.Rounding = rounding
			got := Evaluate(x, func(b *graph.Builder, x value) value { return Builder{b}.Scale(x, f) })
			for i := range x.Count() {
				want, isExact := exactly(x.Int(i), f.List[0]).Float64()
				require.True(t, isExact)
				require.Equal(t, int64(round(want)), got.Int(i), "%d times %g", x.Int(i), factor)
			}
		}
	}
}

func TestBothFormsOfALinearSumGiveTheNearestCode(t *testing.T) {
	const rows, channels = 300, 4
	random := rand.New(rand.NewPCG(2, 2))
	constants := func(size func() float64) *tensor.Tensor {
		c := tensor.New(tensor.Float32, tensor.Shape{1, channels})
		for i := range channels {
			c.SetFloat(i, size())
		}
		return c
	}
	for trial := range 150 {
		factor := constants(func() float64 { return math.Ldexp(random.NormFloat64(), -random.IntN(24)) })
		if trial%5 == 0 {
			factor = constants(func() float64 { return math.Ldexp(float64(random.IntN(4)), -random.IntN(6)) })
		}
		offset := constants(func() float64 { return math.Round(40*random.NormFloat64()) / float64(1+trial%3) })
		sums, most := words(random, tensor.Shape{rows, channels}, 31), float64(1<<31)
		others := []*tensor.Tensor{words(random, sums.Shape, 8), words(random, sums.Shape, 16)}[:trial%3]
		weights := []*tensor.Tensor{
			constants(random.NormFloat64), constants(func() float64 { return random.NormFloat64() / 1000 }),
		}
		codes := func(usesFloats bool) *tensor.Tensor {
			return Evaluate(sums, func(b *graph.Builder, x value) value {
				l := Linear{Terms: []Term{{x, most, factor}}, Offset: offset}
				for i, other := range others {
					l.Terms = append(l.Terms, Term{b.Constant(other), []float64{255, 1 << 16}[i], weights[i]})
				}
				return b.Saturate(Builder{b}.Nearest(l, usesFloats), tensor.Int8)
			})
		}
		got := codes(false)
		require.Equal(t, got.Data, codes(true).Data, "trial %d", trial)
		for i := range sums.Count() {
			want := offset.Float(i%channels) + sums.Float(i)*factor.Float(i%channels)
			for term, other := range others {
				want += other.Float(i) * weights[term].Float(i%channels)
			}
			require.InDelta(t, min(max(want, -128), 127), got.Float(i), 0.5+closeEnough, "trial %d", trial)
		}
	}
}

func TestSoftmaxOfCodesIsWithinOneCode(t *testing.T) {
	const width, step = 37, 0.11
	random := rand.New(rand.NewPCG(3, 3))
	x := tensor.New(tensor.Int8, tensor.Shape{50, width})
	for i := range x.Count() {
		x.SetInt(i, int64(random.IntN(100)-50))
	}
	got := Evaluate(x, func(b *graph.Builder, x value) value {
		return Builder{b}.Softmax(x, 1, step, 1.0/256, CodesOf(tensor.Uint8, 0))
	})
	for row := 0; row < x.Count(); row += width {
		sum := 0.0
		for i := range width {
			sum += math.Exp(step * x.Float(row+i))
		}
		for i := range width {
			assert.InDelta(t, 256*math.Exp(step*x.Float(row+i))/sum, got.Float(row+i), 0.51)
		}
	}
}
