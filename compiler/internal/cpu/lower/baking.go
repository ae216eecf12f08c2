package lower

import (
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// launch is a call that has no kernel yet. Whether to bake it in depends on what else could share that kernel,
// so it is decided when all calls are known.
type launch struct {
	cgen.Launch
	name            string
	family          kind.Family
	elements, inner int
	cycles          float64
	codeBytes       int
	threads         int // at the usual shapes

	call        *instr.Call
	repeats     float64
	bakedParams []sym.Int // the open ones, which even the baked kernel takes
}

func (l *lowerer) emit(pending *launch) {
	call := pending.call
	call.Tasks, call.Scratch = pending.Tasks, pending.Scratch
	if l.decider.ShareKernels {
		call.Kernel, call.Params = pending.Kernel(false)
	}
	// Scratch that all calls share stays in cache, but it takes the largest one's memory all through the run.
	bytes, isFixed := call.Scratch.Const()
	if isFixed && bytes > 0 && call.Threads.IsConst() && l.decider.SavesMemory() {
		call.OwnScratch = temporary("scratch", pending.threads*instr.Align(bytes)).Buffer
	}
	pending.repeats = l.repeats * float64(max(call.Turns.Count, 1))
	call.Cycles = pending.cycles * pending.repeats
	l.launches, l.body = append(l.launches, pending), append(l.body, call)
}

// kernelUse adds up the calls that could use one kernel.
type kernelUse struct {
	kernel   *instr.Kernel
	calls    int
	variants int // of a shared kernel: the baked kernels that it could replace
	cycles   float64
	isUsed   bool
	isPassed bool // a call that could use it took the other form
}

// chooseKernels gives each call its baked or its shared kernel.
func (l *lowerer) chooseKernels() error {
	if l.decider.SkipKernels {
		return nil
	}
	if l.decider.ShareKernels {
		return nil // emit has done it
	}
	uses := map[string]*kernelUse{}
	count := func(kernel *instr.Kernel, pending *launch) *kernelUse {
		if uses[kernel.Name] == nil {
			uses[kernel.Name] = &kernelUse{kernel: kernel}
		}
		use := uses[kernel.Name]
		use.calls++
		use.cycles += pending.cycles * pending.repeats
		return use
	}
	forms, total := make([][2]*kernelUse, len(l.launches)), 1.0
	for i, pending := range l.launches {
		shared, params := pending.Kernel(false)
		baked, open := pending.Kernel(true)
		pending.bakedParams = open
		forms[i] = [2]*kernelUse{count(shared, pending), count(baked, pending)}
		if forms[i][1].calls == 1 {
			forms[i][0].variants++
		}
		pending.call.Kernel, pending.call.Params = forms[i][0].kernel, params
		total += pending.cycles * pending.repeats
	}
	type site struct {
		name  string
		baked *kernelUse
	}
	decided := map[site]decide.Decision{} // the bands of a layer are one site
	for i, pending := range l.launches {
		shared, baked, call := forms[i][0], forms[i][1], pending.call
		if shared == baked {
			continue
		}
		decision, ok := decided[site{pending.name, baked}]
		if !ok {
			var err error
			if decision, err = l.decider.Inline(pending.name, pending.describe(shared, baked, total)); err != nil {
				return err
			}
			decided[site{pending.name, baked}] = decision
		}
		call.Sites = append(call.Sites, decision.ID())
		forms[i][decision.Index].isUsed, forms[i][1-decision.Index].isPassed = true, true
		if decision.Index == 1 {
			call.Kernel, call.Params = baked.kernel, pending.bakedParams
		} else {
			call.Cycles *= 1 + pending.family.SharingSlowdown(pending.inner)
		}
	}
	return nil
}

func (pending *launch) describe(shared, baked *kernelUse, totalCycles float64) *decide.CallSite {
	return &decide.CallSite{
		Family: pending.family, IsKernel: true, Elements: pending.elements, Inner: pending.inner,
		Cycles: pending.cycles, Share: baked.cycles / totalCycles, SharedShare: shared.cycles / totalCycles,
		Parameters: len(pending.call.Params), SameCalls: baked.calls, Variants: shared.variants,
		BakedExists: baked.isUsed, BakedRefused: baked.isPassed, SharedExists: shared.isUsed,
		SourceBytes: len(pending.Prelude), CodeBytes: pending.codeBytes,
	}
}

// deviceCodeBytes estimates the kernels, and the statements and parameters that call them.
func (l *lowerer) deviceCodeBytes() (bytes int) {
	const plainKernel, perParameterRead, perCall, perArgument = 150, 12, 20, 7
	seen := map[string]bool{}
	for _, pending := range l.launches {
		call := pending.call
		if bytes += perCall + perArgument*min(len(call.Args), 4) + 4*len(call.Params); !seen[call.Kernel.Name] {
			seen[call.Kernel.Name] = true
			bytes += max(pending.codeBytes*2/3, plainKernel) + perParameterRead*len(call.Params)
		}
	}
	return bytes
}
