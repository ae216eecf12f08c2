package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/host"
)

func TestTheLargerNetworkIsCutAndBothAreServed(t *testing.T) {
	var out strings.Builder
	devices := []host.Device{{Memory: deviceMemory}, {Memory: deviceMemory}}
	require.NoError(t, run(t.Context(), host.Config{Devices: devices}, &out))
	require.Contains(t, out.String(), "zoo:encoder-0: part 2")
	require.Contains(t, out.String(), "zoo:lenet gave float32[1,10]\nzoo:encoder-0 served 20 requests\n")
}
