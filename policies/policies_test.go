package policies

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
)

func TestEachNameGivesItsOwnPolicy(t *testing.T) {
	for _, name := range []string{Speed, Clang} {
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
	require.EqualError(t, err, `the built-in policies are ["clang" "speed"], not "sped"`)
}

func TestAnObjectiveWithNoPolicyKeepsItsHeuristic(t *testing.T) {
	a, err := Advisor(Size, "avx2", nil)
	require.NoError(t, err)
	require.IsType(t, advisor.Default(), a)
	_, err = Policy(Size)
	require.EqualError(t, err, "there is no built-in policy for size")
}
