package compiler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTensorsShareTheirValues(t *testing.T) {
	values := []int32{1, 2}
	x, err := NewTensor([]int{2, 1}, values)
	require.NoError(t, err)
	x.SetFloat(1, 5)
	assert.Equal(t, []int32{1, 5}, values)
	_, err = Values[float32](x)
	assert.EqualError(t, err, "the tensor holds int32, not float32")
}

func TestUnalignedDataIsCopied(t *testing.T) {
	backing, err := NewTensor([]int{2}, []uint16{0x0100, 0x0002})
	require.NoError(t, err)
	x, err := NewRawTensor(Float16, nil, backing.Bytes()[1:3])
	require.NoError(t, err)
	backing.SetFloat(0, 0)
	bits, err := Values[uint16](x)
	require.NoError(t, err)
	assert.Equal(t, []uint16{0x0201}, bits)
}

func TestWrongSizesAreRefused(t *testing.T) {
	for _, values := range [][]float32{nil, {}, {1}, {1, 2, 3}} {
		_, err := NewTensor([]int{2}, values)
		assert.ErrorContains(t, err, "float32[2] takes 8 bytes")
	}
	_, err := NewRawTensor(Float32, []int{-1}, nil)
	assert.ErrorContains(t, err, "negative extent")
	_, err = NewRawTensor("float", nil, nil)
	assert.ErrorContains(t, err, `"float" is not an element type`)
}
