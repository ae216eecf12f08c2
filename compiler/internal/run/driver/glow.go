package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/internal/outfile"
)

// SaveGlow writes a bundle with Glow's ABI.
func (s *Session) SaveGlow(
	ctx context.Context, dir string, shapes Shapes, options bundle.Glow,
) (summary *Summary, err error) {
	err = s.saving(ctx, func() error {
		summary, err = s.planner.saveGlow(ctx, dir, shapes, options)
		return err
	})
	return summary, err
}

func (p *Planner) saveGlow(ctx context.Context, dir string, shapes Shapes, options bundle.Glow) (*Summary, error) {
	if err := p.checkSaves(); err != nil {
		return nil, err
	}
	if p.Machine.Arch == target.WasmArch {
		return nil, errors.New(
			"a bundle is an object to link, which WebAssembly has no use for; save a folder with nnc -o",
		)
	}
	options.Name = cmp.Or(options.Name, p.source.Name)
	options, err := options.Legal()
	if err != nil {
		return nil, err
	}
	var ledger outfile.Ledger
	if err := cmp.Or(ledger.Writes("the bundle", dir, options.Files()...),
		ledger.Reads("the model", func() []string { return Files(p.source.Label, p.WeightsFile) })); err != nil {
		return nil, err
	}
	config := p.Config
	config.Threads = cmp.Or(options.Threads, 1)
	c, err := NewCompiler(config)
	if err != nil {
		return nil, err
	}
	whole, err := p.importFixed(ctx, withAnyBatch(p.Inputs, shapes), shapes,
		"a bundle's are fixed; nnc compile takes such an input with -input")
	if err != nil {
		return nil, err
	}
	if c.Machine.Device != nil {
		return p.saveGlowForDevice(ctx, dir, whole, options)
	}
	lowered, err := c.Lower(ctx, whole.Lowering)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return nil, err
	}
	defer p.Trace.Begin("compile", "build C and write the bundle")()
	contents := bundle.Contents{
		Variants: []bundle.Variant{bundle.Whole(lowered.Program, nil)}, Threads: c.Threads, Progress: p.Progress,
		Packed: p.Evict,
	}
	manifest, err := bundle.WriteGlow(ctx, dir, toolchain, contents, options)
	if err != nil {
		return nil, err
	}
	summary := &Summary{
		Inputs: described(p.Inputs, instr.TypesOf(lowered.Inputs)), Stage: 1,
		Outputs:      described(p.Outputs, instr.TypesOf(lowered.Outputs)),
		Quantization: p.Quantization(),
	}
	summary.setProgram(lowered)
	summary.CodeBytes, summary.WeightBytes = manifest.CodeBytes, manifest.WeightBytes
	summary.setArena(manifest.Plans[0].ArenaBytes)
	return summary, nil
}

func (p *Planner) saveGlowForDevice(
	ctx context.Context,
	dir string,
	whole *Whole,
	options bundle.Glow,
) (*Summary, error) {
	b, err := p.buildForDevice(ctx, whole, options.BuildDevice)
	if err != nil {
		return nil, err
	}
	summary := b.summary()
	summary.Quantization = p.Quantization()
	return summary, b.Write(ctx, dir)
}

// withAnyBatch opens the first axis of each input whose shape is given, since Glow compiles a model for any batch.
func withAnyBatch(ports []frontend.Port, shapes Shapes) []frontend.Port {
	ports = slices.Clone(ports)
	for i, port := range ports {
		if _, isGiven := shapes.given(port); isGiven && len(port.Dims) > 0 {
			ports[i].Dims = slices.Clone(port.Dims)
			ports[i].Dims[0].Extent = -1
		}
	}
	return ports
}
