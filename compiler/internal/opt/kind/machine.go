package kind

// The machine that every estimate assumes, in cycles and in bytes for each cycle. Fitted on Zen 3.
// What differs between processors is in their targets.
const (
	// FMALatency is the time before a sum can take its next term.
	FMALatency          = 4
	scalarFlopsPerCycle = 2

	streamBandwidth = 32
	l2Bandwidth     = 28
	moveBandwidth   = 16
	// L3Bandwidth is that of the last cache, which cores share.
	L3Bandwidth   = 11
	dramBandwidth = 6
	// L3Bytes is the part of the last cache that a model can count on.
	L3Bytes = 8 << 20

	callCycles     = 30
	taskCycles     = 15
	forkJoinCycles = 2500

	// CyclesWorthAThread is the least work for which it pays to wake one.
	CyclesWorthAThread = 2 * forkJoinCycles

	// The share of the shorter of computing and waiting for memory that the longer does not hide.
	exposed = 0.25
)

// On a microcontroller, a cycle stands for an instruction.
const (
	deviceCallCycles    = 45
	deviceMoveCycles    = 0.4 // for a byte
	deviceElementCycles = 4   // to load or store one, with its part of the loop
)

// Rules of thumb, for decisions that are taken before a kernel has its schedule.
const (
	// RoundTripCost is what storing a vector and loading it again costs, in instructions.
	RoundTripCost = 4
	// A processor does about this many operations in the time that it takes to store a byte and load it again.
	flopsPerMovedByte = 2
	// MemoryBoundCost is the work for each vector of an image above which a layer hides the time to move it.
	MemoryBoundCost = 64
	// TypicalKernelBytes is the machine code of a usual register-tiled kernel.
	TypicalKernelBytes = 1500
)
