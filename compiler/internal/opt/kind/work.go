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
