package compiler

import (
	"slices"
	"time"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// Port describes an input or an output.
type Port struct {
	Name  string
	DType DType    // empty if an output does not declare it
	Shape []int    // -1 for an open extent; nil if even the rank is open
	Dims  []string // for each axis, the name of its open extent, if it has one

	// Resizable says that Shape is only the default, as in a Caffe model: the input takes any extents that its layers
	// can.
	Resizable bool

	// A code stands for Scale * (code - ZeroPoint). Scale is 0 unless the model's file declares one for the port.
	Scale     float32
	ZeroPoint int

	// A port of strings has Words, and holds each string's place among them as an int64. Numbers past their end stand
	// for any other strings.
	Words []string
	// Classes names the columns of scores that the model declares as a list of maps.
	Classes []string
}

// Plan describes a model, or one stage of it, as compiled for some input shapes. An open extent is named by its
// expression, and ArenaBytes is then for the shapes that the plan was tuned for.
type Plan struct {
	Inputs     []Port
	Outputs    []Port   // as declared, unless this is the last stage
	Stage      int      // from 1 up; a later one follows the nearest plan before it of the stage before
	Conditions []string // that the open extents must meet

	Calls, Kernels                     int
	CodeBytes, WeightBytes, ArenaBytes int
	Decisions                          []Decision // none for a saved folder

	// LeastArenaBytes is the most that is alive at once, which no placing of these buffers could go under. It is 0 for
	// a saved folder.
	LeastArenaBytes int

	// Nodes are the model's nodes that some kernel computes, by name. Only Compile gives them, and only if no shape
	// depends on a computed value.
	Nodes []string

	Quantization *Quantization // nil without [Precision.Profile] or [Precision.Mix]
	Device       *DeviceUse    // nil unless the target is a microcontroller
}

// DeviceUse is what a plan takes on a microcontroller.
type DeviceUse struct {
	Core       string `json:"core"`
	FlashBytes int    `json:"flash_bytes"` // the code, its tables and the weights
	RAMBytes   int    `json:"ram_bytes"`   // the arena, and the three below
	PortBytes  int    `json:"port_bytes"`  // the inputs and outputs
	StateBytes int    `json:"state_bytes"`
	StackBytes int    `json:"stack_bytes"` // a bound, from the C compiler's frames
	// Library lists the C library's functions that the code calls. Their flash is not counted.
	Library []string `json:"library,omitempty"`
}

// Emulation is what one run takes on an emulated microcontroller.
type Emulation struct {
	Instructions int // exactly; a real core takes more cycles
	StackBytes   int // that the run touched
}

// Decision is a choice that the advisor made.
type Decision struct {
	Kind, Site      string
	Choice, Default string // the option taken, and the heuristic's
}

// CallProfile is the cost of one call of a kernel.
type CallProfile struct {
	Kernel       string
	Summary      string   // its shapes and schedule
	Nodes        []string // the model's nodes that it computes
	Flops, Bytes int      // of the plain algorithm, for one call
	Time         time.Duration
	Instructions int // in place of Time, on a microcontroller
}

func planOf(s *driver.Summary) *Plan {
	plan := &Plan{
		Inputs: portsOf(s.Inputs), Outputs: portsOf(s.Outputs), Calls: s.Calls, Kernels: s.Kernels,
		CodeBytes: s.CodeBytes, WeightBytes: s.WeightBytes, ArenaBytes: s.ArenaBytes, Nodes: s.Nodes,
		LeastArenaBytes: s.LeastArenaBytes, Device: (*DeviceUse)(s.Device),
		Stage: s.Stage, Conditions: s.Conditions, Quantization: quantizationOf(s.Quantization),
	}
	for _, d := range s.Decisions {
		plan.Decisions = append(plan.Decisions, Decision{
			Kind: d.Kind, Site: d.Site, Choice: d.Choice, Default: d.Default,
		})
	}
	return plan
}

func portsOf(declared []frontend.Port) []Port {
	ports := make([]Port, len(declared))
	for i, p := range declared {
		ports[i].Name, ports[i].Resizable = p.Name, p.Resizable
		ports[i].Scale, ports[i].ZeroPoint = p.Scale, p.Zero
		ports[i].Words, ports[i].Classes = slices.Clone(p.Words), slices.Clone(p.Classes)
		if p.DType != tensor.DType(0) {
			ports[i].DType = DType(p.DType.String())
		}
		if p.AnyRank {
			continue
		}
		ports[i].Shape, ports[i].Dims = make([]int, len(p.Dims)), make([]string, len(p.Dims))
		for axis, dim := range p.Dims {
			ports[i].Shape[axis], ports[i].Dims[axis] = dim.Extent, dim.Name
		}
	}
	return ports
}
