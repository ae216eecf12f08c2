package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBuiltInPoliciesAreThoseInTheCheckout(t *testing.T) {
	for _, name := range []string{"clang", "size", "speed"} {
		path, want, err := generate("../../../policies", name)
		require.NoError(t, err)
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), "policies/%s changed: run go generate ./internal/release", name)
	}
}
