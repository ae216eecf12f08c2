package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBuiltInPoliciesAreThoseInTheCheckout(t *testing.T) {
	for _, name := range []string{"clang", "size", "speed"} {
		want, err := source("../../../policies", name)
		require.NoError(t, err)
		got, err := os.ReadFile(filepath.Join("..", name, "policy.go"))
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), "policies/%s changed: run go generate ./internal/release", name)
	}
}
