package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

func TestLargeIntegersArePrintedExactly(t *testing.T) {
	tensor, err := compiler.NewTensor([]int{2}, []int64{1<<53 + 1, 1<<63 - 1})
	require.NoError(t, err)
	var printed strings.Builder
	output := tensorfile.Array{Name: "y", Tensor: tensor}
	printOutput(&cli.Call{Stdout: &printed}, output, summarizeOutput(output))
	require.Contains(t, printed.String(), "9007199254740993 9223372036854775807\n")
}
