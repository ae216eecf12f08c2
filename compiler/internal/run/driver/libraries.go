package driver

import (
	"context"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

// Library is a file of kernels in the cache.
type Library struct {
	Path    string `json:"path"`
	Kernels int    `json:"kernels"`
	Shared  bool   `json:"shared"` // later plans may use it, so it should stay loaded
}

// KernelPlace is an index in a plan's Libraries, and one in that library's kernels.
type KernelPlace [2]int

type sharedKernel struct {
	library   Library
	index     int
	codeBytes int // its share of the library
}

func (p *Planner) buildLibrary(ctx context.Context, kernels []*instr.Kernel) (_ Library, codeBytes int, _ error) {
	defer p.Trace.Begin("compile", "build C")()
	toolchain, err := p.Toolchain(ctx)
	if err != nil {
		return Library{}, 0, err
	}
	entry, units := crt.KernelLibrary(kernels)
	built, err := toolchain.Library(ctx, entry, units, p.Progress)
	return Library{Path: built.Path, Kernels: len(kernels)}, int(built.TextBytes), err
}

// RuntimeLibrary returns the path of the library that runs plans.
func (c *Compiler) RuntimeLibrary(ctx context.Context) (string, error) {
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return "", err
	}
	entry, units := crt.RuntimeLibrary()
	built, err := toolchain.Library(ctx, entry, units, nil)
	return built.Path, err
}

func (p *Planner) useOwnKernels(ctx context.Context, plan *Plan, kernels []*instr.Kernel) error {
	library, codeBytes, err := p.buildLibrary(ctx, kernels)
	plan.Libraries, plan.CodeBytes = []Library{library}, codeBytes
	for i := range kernels {
		plan.Kernels = append(plan.Kernels, KernelPlace{0, i})
	}
	return err
}

// useSharedKernels runs the C compiler only for kernels that no earlier plan had.
func (p *Planner) useSharedKernels(ctx context.Context, plan *Plan, kernels []*instr.Kernel) error {
	p.mu.Lock()
	missing := slices.DeleteFunc(slices.Clone(kernels), func(k *instr.Kernel) bool {
		return p.shared[k.Name].library.Shared
	})
	p.mu.Unlock()
	var library Library
	var codeBytes int
	if len(missing) > 0 {
		var err error
		if library, codeBytes, err = p.buildLibrary(ctx, missing); err != nil {
			return err
		}
		library.Shared = true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, kernel := range missing {
		p.shared[kernel.Name] = sharedKernel{library, i, codeBytes / len(missing)}
	}
	for _, kernel := range kernels {
		found := p.shared[kernel.Name]
		if !slices.Contains(plan.Libraries, found.library) {
			plan.Libraries = append(plan.Libraries, found.library)
		}
		plan.Kernels = append(plan.Kernels, KernelPlace{slices.Index(plan.Libraries, found.library), found.index})
		plan.CodeBytes += found.codeBytes
	}
	return nil
}
