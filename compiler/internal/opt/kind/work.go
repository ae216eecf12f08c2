package kind

import (
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Machine prices the work of one model's kernels on a target.
type Machine struct {
	Target      *target.Target
	WeightBytes int // of the whole model
}

// Work is what a kernel does under one schedule, over all its threads, in cycles.
type Work struct {
	Compute  float64
	Memory   float64
	Repeated float64 // by every thread for itself
	Cold     float64 // for the first touch of the weights
	Tasks    int
	RowTasks int // into which the activations alone divide
}

// Latency returns the cycles that work takes on so many threads, and those that they spend computing and waiting.
func (m Machine) Latency(w Work, threads int) (cycles, compute, memory float64) {
	if m.Target.HalvesVectors {
		w.Compute, w.Repeated = 2*w.Compute, 2*w.Repeated
	}
	compute, memory = w.Compute+taskCycles*float64(w.Tasks), w.Memory+w.Cold
	if threads > w.RowTasks {
		compute += w.Repeated * float64(threads-w.RowTasks)
	} else {
		memory += w.Cold * float64(threads-1) / 2 // each thread reads all the weights, and finds half in the last cache
	}
	cycles = max(compute, memory) + exposed*min(compute, memory)
	if threads > 1 {
		// The last task to end is half a task late, even if the counts are even.
		cycles *= (float64(tensor.CeilDiv(w.Tasks, threads)) + 0.05) / float64(w.Tasks)
		cycles += forkJoinCycles
	}
	return cycles, compute, memory
}

// Within returns the machine as the later turns of a band see it, when each trip touches so many bytes.
// Sizes that fit the same cache give the same machine.
func (m Machine) Within(bytes int) Machine {
	switch {
	case bytes > L3Bytes:
		m.WeightBytes = L3Bytes + 1
	case bytes > m.Target.L2*3/4:
		m.WeightBytes = m.Target.L2
	default:
		m.WeightBytes = 0
	}
	return m
}

// TurnShare is the time for a turn of so many rows, over that for one of the full height. A kernel works on whole units
// of rows, and some of its time does not depend on them.
func TurnShare(rows, height, unit int) float64 {
	const fixed = 0.25
	return fixed + (1-fixed)*float64(tensor.CeilDiv(rows, unit))/float64(tensor.CeilDiv(height, unit))
}

// MoveCycles is the time for so many copies of a band's rows.
func MoveCycles(t *target.Target, copies, bytes int) float64 {
	if t.Device != nil {
		return float64(copies*deviceCallCycles) + float64(bytes)*deviceMoveCycles
	}
	return float64(copies*callCycles) + float64(bytes)/moveBandwidth
}

// ColdCycles is the time to read weights for the first time in a run.
func (m Machine) ColdCycles(bytes int) float64 {
	switch total := max(m.WeightBytes, bytes); {
	case total > L3Bytes:
		return float64(bytes) / dramBandwidth
	case total > m.Target.L2/2:
		return float64(bytes) / L3Bandwidth
	}
	return float64(bytes) / l2Bandwidth
}

// RereadCycles is the time to read bytes again, when reused bytes have been touched since.
func (m Machine) RereadCycles(bytes, reused int) float64 {
	ramp := func(size, cache int) float64 { return min(max(float64(size)/float64(cache)-0.6, 0)/0.6, 1) }
	perByte := ramp(reused, m.Target.L1) / l2Bandwidth / 2
	perByte += ramp(reused, m.Target.L2) / L3Bandwidth
	perByte += ramp(reused, L3Bytes) / dramBandwidth
	return float64(bytes) * perByte
}
