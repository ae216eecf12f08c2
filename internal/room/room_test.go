package room

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStreamIsReadWholeWhateverWasExpected(t *testing.T) {
	text := strings.Repeat("0123456789", 500)
	for _, expected := range []int{0, len(text) - 512, len(text), 2 * len(text)} {
		data, err := ReadAll(iotest.HalfReader(strings.NewReader(text)), expected)
		require.NoError(t, err)
		assert.Equal(t, text, string(data))
	}
}

func TestAFileLargerThanMemoryIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse")
	require.NoError(t, os.WriteFile(path, nil, 0o666))
	require.NoError(t, os.Truncate(path, int64(ceiling())+1))
	_, err := ReadFile(path)
	require.ErrorContains(t, err, path+": not enough memory")
}

func TestCatchTakesOnlyAShortage(t *testing.T) {
	catch := func(body func()) (err error) {
		defer Catch(&err)
		body()
		return nil
	}
	require.NoError(t, catch(func() { Need(worthAsking) }))
	require.ErrorAs(t, catch(func() { Need(1 << 60) }), new(Shortage))
	assert.Panics(t, func() { _ = catch(func() { panic("a bug") }) })
}
