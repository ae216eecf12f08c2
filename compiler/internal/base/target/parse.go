package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/nnc/nnc/internal/suggest"
)

// Host describes this machine.
func Host() *Target {
	var t Target
	for _, wider := range rows {
		if wider.RunsHere() {
			t = wider.Target
		}
	}
	t.HalvesVectors = cpuid.CPU.VendorID == cpuid.AMD && cpuid.CPU.Family == t.halvedOnAMDFamily
	return withHostCaches(t)
}

func withHostCaches(t Target) *Target {
	if cache := cpuid.CPU.Cache; cache.L1D > 0 && cache.L2 > 0 {
		t.L1, t.L2 = cache.L1D, cache.L2
	}
	return &t
}

// Parse returns the target that an instruction set, a processor or a triple names. The empty name is this machine.
func Parse(name string) (*Target, error) {
	if name == "" || name == "native" {
		return Host(), nil
	}
	if name == "native-avx2" {
		return withHostCaches(avx2), nil
	}
	arch, system, _ := strings.Cut(name, "-")
	var known []string
	for _, r := range slices.Concat(rows, deviceRows, []row{wasmRow}) {
		names := strings.Fields(r.names)
		isTriple := strings.Contains(system, "linux") && slices.Contains(strings.Fields(r.triples), arch)
		if isTriple || slices.Contains(names, name) {
			return &r.Target, nil
		}
		known = append(known, names...)
	}
	slices.Sort(known)
	return nil, fmt.Errorf("unknown target %q%s (targets are avx2, avx512, neon, portable, wasm32, "+
		"a processor such as znver3 or cortex-m4, or a Linux triple for x86_64 or aarch64)",
		name, suggest.Hint(name, known))
}
