package target

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/nnc/nnc/internal/suggest"
)

// The cache sizes are those of the smaller common cores of each kind.
var (
	avx2     = Target{ISA: "avx2", Lanes: 8, Registers: 16, L1: 32 << 10, L2: 512 << 10, Arch: "x86_64"}
	avx512   = Target{ISA: "avx512", Lanes: 16, Registers: 32, L1: 32 << 10, L2: 1 << 20, Arch: "x86_64"}
	neon     = Target{ISA: "neon", Lanes: 4, Registers: 32, L1: 32 << 10, L2: 512 << 10, Arch: "aarch64"}
	portable = Target{ISA: "portable", Lanes: 4, Registers: 16, L1: 32 << 10, L2: 256 << 10, Arch: hostArch}
	baseline = Target{ISA: "portable", Lanes: 4, Registers: 16, L1: 32 << 10, L2: 256 << 10, Arch: "x86_64"}
)

// byName holds the instruction sets, and processors under the names that C compilers give them.
var byName = map[string]Target{
	"avx2": avx2, "x86-64-v3": avx2, "haswell": avx2, "broadwell": avx2, "skylake": avx2, "alderlake": avx2,
	"znver1": avx2, "znver2": avx2, "znver3": avx2,
	"avx512": avx512, "x86-64-v4": avx512, "skylake-avx512": avx512, "cascadelake": avx512, "icelake-server": avx512,
	"sapphirerapids": avx512, "znver4": avx512, "znver5": avx512,
	"neon": neon, "aarch64": neon, "arm64": neon, "cortex-a53": neon, "cortex-a55": neon, "cortex-a72": neon,
	"cortex-a76": neon, "neoverse-n1": neon, "neoverse-v1": neon, "neoverse-v2": neon,
	"portable": portable, "x86-64": baseline, "x86_64": baseline, "x86-64-v2": baseline,
}

var hostArch = cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH], runtime.GOARCH)

// Host describes this machine.
func Host() *Target {
	t := portable
	for _, wider := range []Target{neon, avx2, avx512} {
		if wider.RunsHere() {
			t = wider
		}
	}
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
	if t, ok := byName[name]; ok {
		return &t, nil
	}
	if arch, system, _ := strings.Cut(name, "-"); strings.Contains(system, "linux") {
		switch arch {
		case "aarch64", "arm64":
			return new(neon), nil
		case "x86_64", "amd64":
			// A triple promises no more than the architecture's baseline.
			return new(baseline), nil
		}
	}
	return nil, fmt.Errorf("unknown target %q%s (targets are avx2, avx512, neon, portable, a processor such as znver3, or a Linux triple for x86_64 or aarch64)",
		name, suggest.Hint(name, slices.Sorted(maps.Keys(byName))))
}

// IsForeign reports whether building for the target takes a cross compiler.
func (t *Target) IsForeign() bool { return t.Arch != "" && t.Arch != hostArch }

// Triple names the architecture and system to a cross compiler.
func (t *Target) Triple() string { return t.Arch + "-linux-gnu" }

// RunsHere reports whether this machine has the target's instructions.
func (t *Target) RunsHere() bool {
	hasAVX2 := cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI2)
	switch {
	case t.IsForeign():
		return false
	case t.ISA == "avx512":
		return hasAVX2 && cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL)
	case t.ISA == "avx2":
		return hasAVX2
	}
	return true
}

// Flags are the C compiler's flags that select the instruction set.
func (t *Target) Flags() []string {
	switch t.ISA {
	case "avx2":
		return []string{"-march=haswell"}
	case "avx512":
		return []string{"-march=skylake-avx512", "-mprefer-vector-width=512"}
	case "neon":
		return []string{"-march=armv8-a"}
	}
	return []string{fmt.Sprintf("-DNNC_PORTABLE=%d", t.Lanes)}
}
