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
