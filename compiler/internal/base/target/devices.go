package target

import (
	"slices"
	"strings"
)

// Device describes a microcontroller's core.
type Device struct {
	Name string // as Parse takes it
	// StepCodes is how many codes an instruction multiplies and adds: 1, 2 with the DSP extension, or 16 with Helium.
	StepCodes         int
	HasEightRegisters bool // that most instructions can use
	HasFloats         bool // in hardware
	Board             Board
}

// Board is a machine of QEMU's that runs a core's code.
type Board struct {
	Name            string
	Vectors, Memory uint32 // where the core looks for its table of vectors, and where the largest memory starts
	MemoryBytes     int
	Counters        uint32 // the address of the FPGA's registers
	Hertz           int    // of their counter
}

var (
	mps2AN385 = Board{"mps2-an385", 0, 0x21000000, 16 << 20, 0x40028000, 25e6}
	mps2AN386 = Board{"mps2-an386", 0, 0x21000000, 16 << 20, 0x40028000, 25e6}
	mps2AN500 = Board{"mps2-an500", 0, 0x60000000, 16 << 20, 0x40028000, 25e6}
	mps2AN505 = Board{"mps2-an505", 0x10000000, 0x80000000, 16 << 20, 0x50302000, 20e6}
	mps3AN547 = Board{"mps3-an547", 0, 0x60000000, 256 << 20, 0x59302000, 32e6}
)

var deviceRows = slices.Concat(
	cortexM(
		"cortex-m0plus",
		"cortex-m0+ cortex-m0",
		"",
		Device{StepCodes: 1, HasEightRegisters: true, Board: mps2AN385},
	),
	cortexM("cortex-m3", "", "", Device{StepCodes: 1, Board: mps2AN385}),
	cortexM("cortex-m4", "", "fpv4-sp-d16", Device{StepCodes: 2, Board: mps2AN386}),
	cortexM("cortex-m7", "", "fpv5-sp-d16", Device{StepCodes: 2, Board: mps2AN500}),
	cortexM("cortex-m33", "", "fpv5-sp-d16", Device{StepCodes: 2, Board: mps2AN505}),
	cortexM("cortex-m55", "", "auto", Device{StepCodes: 16, Board: mps3AN547}),
)

// cortexM returns a row for each way to pass floats. The core's own name is for the fastest that it has.
func cortexM(core, aliases, fpu string, d Device) (rows []row) {
	for _, abi := range []string{"hard", "softfp", "soft"} {
		if fpu == "" && abi != "soft" {
			continue
		}
		own, flags := d, "-mthumb -mcpu="+core+" -mfloat-abi="+abi
		own.Name, own.HasFloats = core+"-"+abi, abi != "soft"
		if own.HasFloats && fpu != "auto" {
			flags += " -mfpu=" + fpu
		} else if !own.HasFloats {
			own.StepCodes = min(own.StepCodes, 2) // Helium works in the registers of floats
		}
		names := own.Name
		if len(rows) == 0 {
			names, own.Name = strings.Join([]string{core, names, aliases}, " "), core
		}
		rows = append(rows, row{names: names, Target: Target{
			ISA: core, Arch: "arm", system: "none-eabi", Device: &own, HasNoThreads: true, Lanes: 4, Registers: 16,
			L1: Uncached, L2: Uncached, systemFlags: flags + " -ffreestanding",
		}})
	}
	return rows
}
