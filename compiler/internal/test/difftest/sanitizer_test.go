package difftest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The arena and the shared scratch would hide the first two faults.
func TestHarnessCatchesPlantedFaults(t *testing.T) {
	if !*sanitize {
		t.Skip("the sanitizers are off")
	}
	tools := toolchain(t, true)
	kernel := &instr.Kernel{Name: "faulty", Source: `#include <stdint.h>
int faulty(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch) {
  ((char *)args[0])[params[0]] = 0;
  ((char *)scratch)[params[1]] = 0;
  volatile int64_t sum = params[2] + params[2];
  return sum != 0;
}`}
	for _, c := range []struct {
		params []int64
		report string
	}{
		{[]int64{9, 9, 0}, ""},
		{[]int64{10, 9, 0}, "heap-buffer-overflow"},
		{[]int64{9, 10, 0}, "heap-buffer-overflow"},
		{[]int64{9, 9, 1 << 62}, "signed integer overflow"},
	} {
		args := []instr.Ref{{Buffer: &instr.Buffer{Size: 10}}}
		call := &instr.Call{Kernel: kernel, Params: c.params, Args: args, Tasks: 1, Scratch: 10}
		program := &instr.Program{Body: []instr.Instr{call}}
		program.PlanArena()
		_, err := build(t, tools, program).runApart(t, []*tensor.Tensor{})
		if c.report == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.report)
		}
	}
}
