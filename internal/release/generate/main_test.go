package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBuiltInPoliciesAreThoseInTheCheckout(t *testing.T) {
	sources, err := generate("../../../policies")
	require.NoError(t, err)
	require.Contains(t, sources, "../../../policies/internal/clang/policy.go")
	for path, want := range sources {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), "%s is out of date: run go generate ./internal/release", path)
	}
}
