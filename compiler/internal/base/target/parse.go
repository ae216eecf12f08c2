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

	avx2VNNI, avx512VNNI, neonDot = withDotProducts(avx2), withDotProducts(avx512), withDotProducts(neon)
)

func withDotProducts(t Target) Target {
	t.HasDotProducts = true
	return t
}

func withHalvedVectors(t Target) Target {
	t.HalvesVectors = true
	return t
}

// byName holds the instruction sets, and processors under the names that C compilers give them.
var byName = map[string]Target{
	"avx2": avx2, "x86-64-v3": avx2, "haswell": avx2, "broadwell": avx2, "skylake": avx2,
	"znver1": avx2, "znver2": avx2, "znver3": avx2,
	"avx2-vnni": avx2VNNI, "alderlake": avx2VNNI,
	"avx512": avx512, "x86-64-v4": avx512, "skylake-avx512": avx512,
	"avx512-vnni": avx512VNNI, "cascadelake": avx512VNNI, "icelake-server": avx512VNNI, "sapphirerapids": avx512VNNI,
	"znver4": withHalvedVectors(avx512VNNI), "znver5": avx512VNNI,
	"neon": neon, "aarch64": neon, "arm64": neon, "cortex-a53": neon, "cortex-a72": neon,
	"neon-dotprod": neonDot, "cortex-a55": neonDot, "cortex-a76": neonDot, "neoverse-n1": neonDot, "neoverse-v1": neonDot, "neoverse-v2": neonDot,
	"portable": portable, "x86-64": baseline, "x86_64": baseline, "x86-64-v2": baseline,
}

var hostArch = cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH], runtime.GOARCH)

// Host describes this machine.
func Host() *Target {
	t := portable
	for _, wider := range []Target{neon, neonDot, avx2, avx2VNNI, avx512, avx512VNNI} {
		if wider.RunsHere() {
			t = wider
		}
	}
	const zen3And4 = 0x19
	t.HalvesVectors = t.ISA == "avx512" && cpuid.CPU.VendorID == cpuid.AMD && cpuid.CPU.Family == zen3And4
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

var dotProductFeatures = map[string]cpuid.FeatureID{"avx2": cpuid.AVXVNNI, "avx512": cpuid.AVX512VNNI, "neon": cpuid.ASIMDDP}

// RunsHere reports whether this machine has the target's instructions.
func (t *Target) RunsHere() bool {
	hasAVX2 := cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI2)
	switch {
	case t.IsForeign(), t.HasDotProducts && !cpuid.CPU.Supports(dotProductFeatures[t.ISA]):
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
