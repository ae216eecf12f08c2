package target

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/klauspost/cpuid/v2"
)

const x86, arm = "x86_64", "aarch64"

// WasmArch is WebAssembly, whose code is a module and not a library.
const WasmArch = "wasm32"

var hostArch = cmp.Or(map[string]string{"amd64": x86, "arm64": arm}[runtime.GOARCH], runtime.GOARCH)

// The cache sizes are those of the smaller common cores of each kind.
var (
	avx2 = Target{
		ISA: "avx2", Arch: x86, system: "linux-gnu", Lanes: 8, Registers: 16, L1: 32 << 10, L2: 512 << 10,
		MultipliesPairs: true, MultipliesBytes: true,
		flags: "-march=haswell", Probe: "NEEDS_AVX2",
		needs:           []cpuid.FeatureID{cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI2},
		dotProductsNeed: []cpuid.FeatureID{cpuid.AVXVNNI},
	}
	avx512 = Target{
		ISA: "avx512", Arch: x86, system: "linux-gnu", Lanes: 16, Registers: 32, L1: 32 << 10, L2: 1 << 20,
		MultipliesPairs: true, MultipliesBytes: true,
		flags: "-march=skylake-avx512 -mprefer-vector-width=512", Probe: "NEEDS_AVX512",
		needs: append(slices.Clone(avx2.needs), cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL),

		dotProductsNeed:   []cpuid.FeatureID{cpuid.AVX512VNNI},
		halvedOnAMDFamily: 0x19, // Zen 3 and 4
	}
	neon = Target{
		ISA: "neon", Arch: arm, system: "linux-gnu", Lanes: 4, Registers: 32, L1: 32 << 10, L2: 512 << 10,
		flags: "-march=armv8-a", dotProductsNeed: []cpuid.FeatureID{cpuid.ASIMDDP},
	}
)

// portable is plain C, for an architecture's baseline.
func portable(arch string) Target {
	return Target{
		ISA: "portable", Arch: arch, system: "linux-gnu", Lanes: 4, Registers: 16, L1: 32 << 10, L2: 256 << 10,
		MultipliesPairs: arch == x86, flags: "-DNNC_PORTABLE={lanes}",
	}
}

type row struct {
	Target
	names   string // of the instruction set, and of processors as C compilers know them
	triples string // the architectures whose Linux triples promise this much and no more
}

// rows go from narrow to wide, so the last that runs here describes this machine.
var rows = []row{
	{Target: portable(hostArch), names: "portable"},
	{Target: portable(x86), names: "x86-64 x86_64 x86-64-v2", triples: "x86_64 amd64"},
	{Target: neon, names: "neon aarch64 arm64 cortex-a53 cortex-a72", triples: "aarch64 arm64"},
	{Target: withDotProducts(neon), names: "neon-dotprod cortex-a55 cortex-a76 neoverse-n1 neoverse-v1 neoverse-v2"},
	{Target: avx2, names: "avx2 x86-64-v3 haswell broadwell skylake znver1 znver2 znver3"},
	{Target: withDotProducts(avx2), names: "avx2-vnni alderlake"},
	{Target: avx512, names: "avx512 x86-64-v4 skylake-avx512"},
	{Target: withHalvedVectors(withDotProducts(avx512)), names: "znver4"},
	{Target: withDotProducts(avx512), names: "avx512-vnni cascadelake icelake-server sapphirerapids znver5"},
}

// An engine keeps one of x86's registers for itself, and needs another for each product on its way to a sum.
var wasmRow = row{names: "wasm32 wasm wasm32-wasi wasm32-unknown-unknown", Target: Target{
	ISA: "wasm32", Arch: WasmArch, system: "wasi", Lanes: 4, Registers: 14, L1: 32 << 10, L2: 512 << 10,
	HasNoThreads: true, MultipliesPairs: true, systemFlags: "-msimd128 -mbulk-memory -mnontrapping-fptoint",
}}

func withDotProducts(t Target) Target {
	t.HasDotProducts = true
	return t
}

func withHalvedVectors(t Target) Target {
	t.HalvesVectors = true
	return t
}

// InstructionSets returns the plainest target of each instruction set.
func InstructionSets() (sets []Target) {
	for _, r := range rows {
		if !slices.ContainsFunc(sets, func(t Target) bool { return t.ISA == r.ISA }) {
			sets = append(sets, r.Target)
		}
	}
	return sets
}
