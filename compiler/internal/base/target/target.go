// Package target describes the machines that code is made for.
package target

// Target is an instruction set with the sizes that schedules depend on.
type Target struct {
	ISA       string // avx2, avx512, neon or portable
	Lanes     int    // float32 elements in a vector; the kernel headers check it against NNC_LANES
	Registers int    // vector registers
	L1, L2    int    // bytes of data cache for each core
	Arch      string // as in a triple: x86_64 or aarch64

	// HalvesVectors says that an instruction takes two turns, one for each half of its vectors, as AVX-512 does on Zen 4.
	HalvesVectors bool
	// HasDotProducts lets integer kernels use VNNI, or the dot products of Armv8.2. No other kernel depends on it.
	HasDotProducts bool
}
