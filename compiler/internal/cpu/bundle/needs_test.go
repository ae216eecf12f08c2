package bundle

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGlibcsReleasesAreOrderedByNumber(t *testing.T) {
	assert.Equal(t, "2.34", newestGlibc([]string{"GLIBC_2.2.5", "GLIBC_2.34", "", "GLIBC_2.7", "GCC_3.0"}))
	assert.Empty(t, newestGlibc([]string{"", "GLIBC_PRIVATE"}))
}
