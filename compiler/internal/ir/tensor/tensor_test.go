package tensor

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDTypeNamesRoundTrip(t *testing.T) {
	for dtype := Float32; dtype <= Uint64; dtype++ {
		parsed, ok := ParseDType(dtype.String())
		require.True(t, ok)
		require.Equal(t, dtype, parsed)
		require.Equal(t, 1.0, Scalar(dtype, 1).Float(0), dtype)
	}
	_, ok := ParseDType("invalid")
	require.False(t, ok)
}

func TestSetFloatRoundsToEven(t *testing.T) {
	for _, c := range []struct {
		dtype       DType
		value, want float64
	}{
		{Float16, 2049, 2048}, {Float16, 2051, 2052}, {Float16, 65520, math.Inf(1)},
		{BFloat16, 257, 256}, {BFloat16, 259, 260}, {BFloat16, math.MaxFloat32, math.Inf(1)},
		{Int8, -1.9, -1}, {Uint8, 257, 1}, {Uint64, 1 << 63, 1 << 63}, {Bool, 0.25, 1},
	} {
		require.Equal(t, c.want, Scalar(c.dtype, c.value).Float(0), c)
	}
	require.True(t, math.IsNaN(Scalar(BFloat16, math.NaN()).Float(0)))
}

func TestCheckRefusesWhatCouldOverflow(t *testing.T) {
	require.NoError(t, Type{Float32, Shape{1 << 17, 1 << 17}}.Check())
	for _, shape := range []Shape{
		{-1}, {1 << 17, 1<<17 + 1}, {1 << 32, 1 << 32}, {0, math.MaxInt}, make(Shape, MaxRank+1),
	} {
		require.Error(t, Type{Float32, shape}.Check(), shape)
	}
}

func TestAnyByteButZeroIsTrue(t *testing.T) {
	require.Equal(t, []int{0, 1, 1}, (&Tensor{Type: Type{Bool, Shape{3}}, Data: []byte{0, 1, 255}}).Ints())
}
