package driver

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Summary describes a plan.
type Summary struct {
	Inputs, Outputs                    []frontend.Port
	Stage                              int      // from 1 up
	Conditions                         []string // that the open extents must meet
	Calls, Kernels                     int
	CodeBytes, WeightBytes, ArenaBytes int
	LeastArenaBytes                    int // the most that is alive at once
	Decisions                          []decide.Decision
	Nodes                              []string // that the kernels compute; nil unless the plan is the whole model
	Quantization                       *Quantization
	Device                             *DeviceUse // nil unless it is for a microcontroller

	gaps int // the bytes that the arena has beyond those
}

func (s *Summary) setProgram(l *Lowered) {
	s.Calls, s.Kernels, s.Decisions = len(l.Calls()), len(l.Kernels()), l.Decisions
	s.gaps = max(l.WorkingBytes()-l.LeastWorkingBytes(), 0)
}

func (s *Summary) setArena(bytes int) { s.ArenaBytes, s.LeastArenaBytes = bytes, bytes-s.gaps }

// summarise leaves out the sizes, which building gives.
func (p *Planner) summarise(d *draft) *Summary {
	s := &Summary{
		Inputs: described(p.Inputs, d.inputs), Outputs: p.Outputs, Stage: len(d.cuts) + 1, Conditions: d.conditions(),
		Quantization: p.Quantization(),
	}
	if d.Need == nil && len(d.Outputs) == 0 {
		var types []sym.Type
		for _, output := range d.Graph.Outputs[:len(p.Outputs)] {
			types = append(types, output.Type)
		}
		s.Outputs = described(p.Outputs, types)
	}
	if d.lowered != nil {
		s.setProgram(d.lowered)
	}
	return s
}

// count takes the calls and kernels from a table.
func (s *Summary) count(calls []crt.Call, isLast bool) {
	kernels := map[string]bool{}
	for _, call := range calls {
		kernels[call.Kernel] = true
		if isLast {
			s.Nodes = append(s.Nodes, call.Nodes...)
		}
	}
	slices.Sort(s.Nodes)
	s.Calls, s.Kernels, s.Nodes = len(calls), len(kernels), slices.Compact(s.Nodes)
}

func (t *retracing) conditions() (texts []string) {
	if t.scope != nil {
		texts = t.scope.Conditions()
	}
	return texts
}

// described names each open extent by its expression.
func described(declared []frontend.Port, types []sym.Type) []frontend.Port {
	ports := make([]frontend.Port, len(types))
	for i, typ := range types {
		ports[i] = declared[i].Settled(typ.Example())
		for axis, extent := range typ.Shape {
			if !extent.IsConst() {
				ports[i].Dims[axis] = frontend.Dim{Extent: -1, Name: extent.String()}
			}
		}
	}
	return ports
}

func settled(declared []frontend.Port, types []tensor.Type) []frontend.Port {
	ports := make([]frontend.Port, len(types))
	for i, typ := range types {
		ports[i] = declared[i].Settled(typ)
	}
	return ports
}
