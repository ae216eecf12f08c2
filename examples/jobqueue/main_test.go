package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePolicyBeatsTheHeuristicOnUnseenQueues(t *testing.T) {
	comparison, err := run(t.Context(), t.TempDir())
	require.NoError(t, err)
	require.Less(t, comparison.Overall[0].Ratio, 0.95)
}
