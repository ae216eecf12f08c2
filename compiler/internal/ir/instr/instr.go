// Package instr is the instruction IR: calls of kernels on buffers, with every decision already taken.
package instr

import (
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Alignment is that of every arena and weight buffer, and of each thread's scratch.
// Inputs and outputs are only aligned to their element size. Kernels touch nothing outside their operands.
const Alignment = 64

// Program computes a model's outputs for the shapes that pass its scope's guards.
type Program struct {
	Name            string
	Inputs, Outputs []Port
	Body            []Instr
	ArenaSize       sym.Int // set when the arena is planned
	Cycles          float64 // that the cost model expects of a run
	CodeBytes       int     // that it expects of the code, on a microcontroller
	StateBytes      int     // that last from one run to the next
	IsLean          bool    // whoever allocates its arena must not round that up, as huge pages would
}

// Port is a dense row-major input or output, in memory that the caller owns.
type Port struct {
	Name string
	sym.Type
}

// Space is a kind of memory.
type Space uint8

// The spaces.
const (
	Arena Space = iota
	Weights
	Input
	Output
)

// Buffer is one block of memory. An arena buffer lives from the first instruction that names it to the last,
// and for the whole of any loop that it is named both inside and outside of. Its contents start undefined.
type Buffer struct {
	Name   string
	Space  Space
	Size   sym.Int // in bytes
	Port   int     // Input and Output: which one
	Weight *Weight // Weights: the contents
	Offset sym.Int // Arena and Weights: set when memory is planned

	// Replaces is an arena buffer that dies, from its start on, in the Bands that fill this one. The two may share
	// memory, if this one starts at least their HeadStart before that one.
	Replaces *Buffer
}

// IsPacked reports whether the buffer is a weight in some kernel's own arrangement.
func (b *Buffer) IsPacked() bool { return b.Weight != nil && b.Weight.Key.Packing != "" }

// HeadStart is how far before a buffer its replacement must start: where the replacement is larger, they end together.
func HeadStart(replacedBytes, bytes int) int { return max(Align(bytes)-Align(replacedBytes), 0) }

// Weight is a constant in the arrangement that a kernel wants. Plans for other shapes share those of equal key.
type Weight struct {
	Key WeightKey
	// Pack writes the contents into zeroed, aligned memory of the buffer's size. Packs may run at the same time.
	Pack func(dst []byte)
}

// WeightKey identifies packed contents.
type WeightKey struct {
	Source  *tensor.Tensor
	Packing string // empty if the bytes are the source's own
}

// Ref is an address.
type Ref struct {
	Buffer *Buffer
	Offset sym.Int // in bytes
}

// Instr is a *Call, an *If, a *Loop or a *Bands.
type Instr interface{ isInstr() }

// Call runs a kernel's tasks 0 to Tasks-1, each exactly once, in ranges of any size, in any order.
// They are independent, and their results do not depend on how they are split.
type Call struct {
	Kernel  *Kernel
	Params  []sym.Int // the extents that the kernel takes at run time
	Args    []Ref     // the first is written; the others are only read
	Tasks   sym.Int
	Threads sym.Int // the most threads worth using
	Scratch sym.Int // bytes that each thread needs for itself
	// OwnScratch, if set, is an arena buffer with every thread's scratch. The other calls share one, after the arena.
	OwnScratch *Buffer
	Turns      Turns // only in Bands

	Sources      []string // the model's nodes that it computes
	Sites        []string // the decisions that shaped it
	Summary      string   // shapes and schedule, for people
	Flops, Bytes int      // of the plain algorithm, at the usual shapes
	Tensors      []Tensor // for debuggers
	IsCopy       bool     // it only moves elements
	Cycles       float64  // that the cost model expects of it in a run, with the price of a shared kernel
}

// Tensor describes one of a call's arguments. The argument points to element 0, so Offset is not used.
type Tensor struct {
	Arg   int
	Name  string // the model's, if it has one
	DType tensor.DType
	sym.Layout
}

// If runs Then if the bool at Condition is set, and otherwise Else.
type If struct {
	Condition  Ref
	Then, Else []Instr
}

// Loop sets the int64 at Counter to 0. While it is under the int64 at Limit and the bool at Condition is set,
// the loop runs Body and adds 1 to it.
type Loop struct {
	Counter, Limit, Condition Ref
	Body                      []Instr
}

// Bands goes through its Body, which holds only calls, so many times. A call runs in the trips that its Turns name.
type Bands struct {
	Trips int
	Kept  []Ref // the arena buffers that hold their contents from one trip to the next
	Body  []Instr
}

// Turns says in which trips of Bands a call runs: in Count of them, from First on, Period apart.
type Turns struct {
	First, Period, Count int
	Strides              []int // the bytes by which each argument moves from one turn to the next
}

func (*Call) isInstr()  {}
func (*If) isInstr()    {}
func (*Loop) isInstr()  {}
func (*Bands) isInstr() {}

// Kernel is a C translation unit that includes only the kernel headers, and defines
//
//	int NAME(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch)
//
// to run tasks begin to end-1. It returns 0, or 1 if an index was out of range.
// It holds no weights, addresses or names from the model, and Name ends in a hash of the rest of it.
type Kernel struct {
	Name   string
	Source string
}

// RunNumberFamily names the one family of kernels that reads the count of runs.
const RunNumberFamily = "run_number"

// CountsRuns reports whether the kernel needs its caller to count runs.
func (k *Kernel) CountsRuns() bool { return strings.HasPrefix(k.Name, "nnc_"+RunNumberFamily) }

// KeepsState reports whether the kernel reads or writes what lasts between runs.
func (k *Kernel) KeepsState() bool { return strings.HasPrefix(k.Name, "nnc_state_") }
