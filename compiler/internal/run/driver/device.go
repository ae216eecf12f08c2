package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// DeviceUse is what a plan takes on a microcontroller.
type DeviceUse struct {
	Core                              string
	FlashBytes, RAMBytes              int
	PortBytes, StateBytes, StackBytes int
	Library                           []string
}

func useOf(m *bundle.Manifest) *DeviceUse {
	d := m.Device
	return &DeviceUse{
		Core: d.Target, FlashBytes: m.CodeBytes + m.WeightBytes,
		RAMBytes:  m.Plans[0].ArenaBytes + m.PortBytes() + d.StateBytes + d.StackBytes,
		PortBytes: m.PortBytes(), StateBytes: d.StateBytes, StackBytes: d.StackBytes, Library: d.Library,
	}
}

// A deviceBuild is a plan for a microcontroller, with its code.
type deviceBuild struct {
	*bundle.DeviceModel
	lowered *Lowered // nil for a saved folder
}

func (b *deviceBuild) summary() *Summary {
	s := &Summary{Inputs: b.Inputs, Outputs: b.Outputs, Stage: 1, Device: useOf(b.Manifest)}
	s.CodeBytes, s.WeightBytes = b.CodeBytes, b.WeightBytes
	s.count(b.Plans[0].Calls, true)
	if s.ArenaBytes = b.Plans[0].ArenaBytes; b.lowered != nil {
		s.setProgram(b.lowered)
		s.setArena(s.ArenaBytes)
	}
	return s
}

// A deviceBuilder makes the code of a program.
type deviceBuilder func(context.Context, *cc.Toolchain, bundle.Contents) (*bundle.DeviceModel, error)

// buildForDevice keeps to the limits of RAM and flash.
func (p *Planner) buildForDevice(ctx context.Context, whole *Whole, build deviceBuilder) (*deviceBuild, error) {
	b, err := p.buildWithinRAM(ctx, p.Compiler, whole, build)
	if err == nil && p.MaxFlash > 0 && useOf(b.Manifest).FlashBytes > p.MaxFlash {
		least := useOf(b.Manifest).FlashBytes
		smallest := &Compiler{Config: p.Config, Machine: p.Machine}
		smallest.Objective = decide.Size
		if b, err = p.buildWithinRAM(
			ctx,
			smallest,
			whole,
			build,
		); err == nil &&
			useOf(b.Manifest).FlashBytes > p.MaxFlash {
			err = overLimit(ErrFlashTooSmall, p.MaxFlash, min(least, useOf(b.Manifest).FlashBytes))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	return b, nil
}

// buildWithinRAM may need several tries, since only the C compiler can tell how much of the limit the stack takes.
func (p *Planner) buildWithinRAM(
	ctx context.Context,
	c *Compiler,
	whole *Whole,
	build deviceBuilder,
) (*deviceBuild, error) {
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return nil, err
	}
	for lowering := whole.Lowering; ; {
		lowering.Graph = whole.Graph.Clone()
		lowered, err := c.Lower(ctx, lowering)
		if errors.Is(err, ErrTooLarge) {
			lowering.isLeanest = true
			continue
		} else if err != nil {
			return nil, err
		}
		end := p.Trace.Begin("compile", "build C for the device")
		model, err := build(ctx, toolchain, bundle.Contents{
			Name: p.source.Name, Variants: []bundle.Variant{bundle.Whole(lowered.Program, nil)},
			Inputs: p.Inputs, Outputs: p.Outputs, Progress: p.Progress,
		})
		if end(); err != nil {
			return nil, err
		}
		used := useOf(model.Manifest).RAMBytes
		switch {
		case c.MaxRAM == 0 || used <= c.MaxRAM:
			model.Plans[0].Values = whole.Values
			return &deviceBuild{model, lowered}, nil
		case lowering.isLeanest:
			return nil, tooLarge(c.MaxRAM, used)
		}
		lowering.Reserved = max(used-lowered.WorkingBytes(), lowering.Reserved+1)
	}
}

// importFixed is importWhole for code that cannot check what it was specialised for.
func (p *Planner) importFixed(
	ctx context.Context,
	ports []frontend.Port,
	shapes Shapes,
	advice string,
) (*Whole, error) {
	whole, err := p.importWhole(ctx, ports, shapes)
	var needed contentsError
	if err == nil && len(whole.Values) > 0 {
		err = contentsError(p.Inputs[whole.Values[0].Input].Name)
	}
	if errors.As(err, &needed) {
		return nil, fmt.Errorf("%s: %w, and %s", p.source.Label, needed, advice)
	}
	return whole, err
}

func (p *Planner) saveForDevice(ctx context.Context, dir string, sets []Shapes) ([]*Summary, error) {
	if len(sets) > 1 || len(sets[0].Ranges) > 0 {
		return nil, fmt.Errorf("%s: a microcontroller's code is for one set of shapes, so give each dimension one size",
			p.source.Label)
	}
	whole, err := p.importFixed(ctx, p.Inputs, sets[0], "a microcontroller's are fixed")
	if err != nil {
		return nil, err
	}
	b, err := p.buildForDevice(ctx, whole, bundle.BuildDevice)
	if err != nil {
		return nil, err
	}
	summary := b.summary()
	summary.Quantization = p.Quantization()
	return []*Summary{summary}, b.Write(ctx, dir)
}
