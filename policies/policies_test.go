package policies

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestEachNameGivesItsOwnPolicy(t *testing.T) {
	for _, name := range []string{Speed, Size, Clang} {
		policy, err := Policy(name)
		require.NoError(t, err)
		require.Equal(t, name, policy.Name)
		files, err := Files(name)
		require.NoError(t, err)
		require.NoError(t, fstest.TestFS(files, "saved_model.pb"))
	}
}

func TestAnUnknownNameIsRefused(t *testing.T) {
	_, err := Advisor("sped", "avx2", nil)
	require.EqualError(t, err, `the built-in policies are ["clang" "size" "speed"], not "sped"`)
}
