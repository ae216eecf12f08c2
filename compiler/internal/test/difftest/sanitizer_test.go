package difftest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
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
		params []int
		report string
	}{
		{[]int{9, 9, 0}, ""},
		{[]int{10, 9, 0}, "heap-buffer-overflow"},
		{[]int{9, 10, 0}, "heap-buffer-overflow"},
		{[]int{9, 9, 1 << 62}, "signed integer overflow"},
	} {
		args := []instr.Ref{{Buffer: &instr.Buffer{Size: sym.Of(10)}}}
		call := &instr.Call{
			Kernel: kernel, Params: sym.Ints(c.params...), Args: args, Tasks: sym.Of(1), Scratch: sym.Of(10),
		}
		program := &instr.Program{Body: []instr.Instr{call}}
		program.PlanArena()
		_, err := build(t, tools, program, nil, 1).runApart(t, nil, nil)
		if c.report == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.report)
		}
	}
}
