package shapeflags

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShapesAsPeopleTypeThem(t *testing.T) {
	for _, typed := range []string{"a=x=1,3,8", "a=x=1x3x8", "a=x=(1, 3, 8)", "a=x=[1,3,8,]"} {
		name, extents, err := ParseExtents(typed)
		require.NoError(t, err)
		require.Equal(t, "a=x", name)
		require.Equal(t, []int{1, 3, 8}, extents)
	}
	for _, typed := range []string{"a=1,,3", "a=-1", "a=1.5", "a"} {
		_, _, err := ParseExtents(typed)
		require.Error(t, err, typed)
	}
}

func TestDimensionsAsPeopleTypeThem(t *testing.T) {
	for _, typed := range []string{"a + b=0,2..9", "a + b=0, 2 .. 9", "a + b=[0,2...9]", "a + b=0,2…9,"} {
		name, ranges, err := parseDim(typed)
		require.NoError(t, err, typed)
		require.Equal(t, "a + b", name)
		require.Equal(t, [][2]int{{0, 0}, {2, 9}}, ranges)
	}
	for _, typed := range []string{"a=9..2", "a=1..", "a=..9", "a=1-9", "a=-1..9", "a=1.5", "a=", "=1", "1..9"} {
		_, _, err := parseDim(typed)
		require.Error(t, err, typed)
	}
}
