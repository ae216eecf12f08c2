// Package target describes the machines that code is made for. Each is one row of data, and no other package
// branches on a target's name.
package target

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// Target is an instruction set with all that the compiler knows of it.
type Target struct {
	ISA    string // its name in saved folders and policies
	Arch   string // as in a triple
	system string // the rest of the triple

	Lanes     int // float32 elements in a vector; the kernel headers check it against NNC_LANES
	Registers int // vector registers
	L1, L2    int // bytes of data cache for each core, or Uncached

	// Device is set for a microcontroller, which has no operating system.
	Device *Device

	// HasNoThreads makes every schedule serial.
	HasNoThreads bool
	// HalvesVectors says that an instruction takes a turn for each half of its vectors, as AVX-512 does on Zen 4.
	HalvesVectors bool

	// MultipliesPairs says that one instruction multiplies 16-bit integers and adds neighbours.
	MultipliesPairs bool
	// MultipliesBytes says the same of bytes, so a step can take four codes without dot products.
	MultipliesBytes bool
	// HasDotProducts lets integer kernels use VNNI, or the dot products of Armv8.2. No other kernel depends on it.
	HasDotProducts bool

	// flags select the instructions, and with them the header that simd.h includes. {lanes} stands for Lanes.
	flags string
	// systemFlags are for all code, where that is not for a shared library on Linux.
	systemFlags string
	// Probe is the macro that makes a saved library ask the processor for these instructions, if it may lack them.
	Probe string

	// What this process asks the processor.
	needs, dotProductsNeed []cpuid.FeatureID
	halvedOnAMDFamily      int
}

// Uncached is the size of both caches where all memory is equally near: whatever a kernel reuses then fits.
const Uncached = 1 << 30

// IsForeign reports whether building for the target takes a cross compiler.
func (t *Target) IsForeign() bool { return t.Arch != "" && t.Arch != hostArch }

// Triple names the architecture and system to a cross compiler.
func (t *Target) Triple() string { return t.Arch + "-" + t.system }

// RunsHere reports whether this machine has the target's instructions.
func (t *Target) RunsHere() bool {
	return !t.IsForeign() && cpuid.CPU.Supports(t.needs...) &&
		(!t.HasDotProducts || cpuid.CPU.Supports(t.dotProductsNeed...))
}

// Flags are the C compiler's flags that select the instruction set.
func (t *Target) Flags() []string {
	return strings.Fields(strings.ReplaceAll(t.flags, "{lanes}", strconv.Itoa(t.Lanes)))
}

// SystemFlags are those that all code for the target needs, even that which must run on any of its processors.
func (t *Target) SystemFlags() []string { return strings.Fields(cmp.Or(t.systemFlags, "-fPIC")) }
