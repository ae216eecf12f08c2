package policies

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachNameGivesItsOwnPolicy(t *testing.T) {
	for _, name := range []string{Speed, Size, Clang} {
		policy, err := Policy(name)
		require.NoError(t, err)
		require.Equal(t, name, policy.Name)
	}
}

func TestAnUnknownNameIsRefused(t *testing.T) {
	_, err := Advisor("sped", "avx2", nil)
	require.EqualError(t, err, `the built-in policies are ["clang" "size" "speed"], not "sped"`)
}
