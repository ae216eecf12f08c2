package env

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// A machine is this processor, running code for one target, or an emulated microcontroller.
type machine struct {
	targetName     string
	instructionSet string
	isDevice       bool
	// These are unset if nothing is to be timed.
	toolchain *cc.Toolchain
	key       string // all that a measured ratio depends on, besides the programs
}

func openMachine(ctx context.Context, config driver.Config) (*machine, error) {
	c, err := driver.NewCompiler(config)
	if err != nil {
		return nil, err
	}
	isDevice := c.Machine.Device != nil
	if c.Objective.Aim().Cost.IsPlanned() && !isDevice {
		return &machine{targetName: config.Target, instructionSet: c.Machine.ISA}, nil
	}
	if !c.Machine.RunsHere() && !isDevice {
		return nil, fmt.Errorf("code for the target %s cannot be timed, because this processor lacks its instructions",
			config.Target)
	}
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return nil, err
	}
	toolchain.KeepApart = true // the programs that are compared differ in a few kernels
	parts := append([]string{processor(), fmt.Sprint(cpuid.CPU.Cache), toolchain.Version}, toolchain.CommandLine()...)
	for _, name := range slices.Sorted(maps.Keys(toolchain.Headers)) {
		parts = append(parts, toolchain.Headers[name])
	}
	return &machine{config.Target, c.Machine.ISA, isDevice, toolchain, cache.Key(parts...)}, nil
}

// processor includes the instruction set, since a virtual machine may hide the widest.
func processor() string {
	return fmt.Sprintf("%s (%d/%d) %s", cpuid.CPU.BrandName, cpuid.CPU.Family, cpuid.CPU.Model, target.Host().ISA)
}

func instructionSets(machines []*machine) string {
	var sets []string
	for _, m := range machines {
		sets = append(sets, m.instructionSet)
	}
	slices.Sort(sets)
	return strings.Join(slices.Compact(sets), ",")
}

// machineFor goes by a hash of the name, so that targets fall in step with neither the families nor the thread counts.
func (e *Environment) machineFor(module string) *machine {
	return e.machines[crc32.ChecksumIEEE([]byte(module))%uint32(len(e.machines))]
}
