// Package board runs a microcontroller's code under QEMU, and counts its instructions exactly. It knows nothing of
// cycles: a real core takes more than one for loads, branches and slow flash.
package board

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/units"
)

//go:embed c/firmware.c
var firmwareTemplate string

const (
	emulator = "qemu-system-arm"
	// The emulator's clock goes on by 2 to this power of nanoseconds for each instruction. That is several ticks of
	// every board's counter, so rounding gives the exact count.
	clockShift  = 7
	faultStatus = 70
	// What the firmware needs beside the model.
	spareBytes = 256 << 10
)

const linkerScript = `ENTRY(on_reset)
SECTIONS {
  .vectors %#x : { KEEP(*(.vectors)) }
  .text %#x : { *(.text*) *(.rodata*) }
  .ARM.exidx : { *(.ARM.exidx*) }
  .tdata : { *(.tdata*) *(.tbss*) }
  .data : { *(.data*) *(.bss*) *(COMMON) }
  free_memory = .;
  stack_top = %#x;
}
`

// Image is a model linked into a program for its core's board.
type Image struct {
	model   *bundle.DeviceModel
	board   target.Board
	cache   *cache.Cache
	program []byte
}

// Result is what a run gave, and what it took.
type Result struct {
	Outputs      []*tensor.Tensor
	Status       int // of the model's function
	Instructions int
	StackBytes   int // that it touched

	// Only an image that profiles gives these.
	CallInstructions []int
	LastCall         int // that ran
}

// Link makes an image. One that profiles has the model's calls compiled again, with a reading of the clock after each.
func Link(ctx context.Context, toolchain *cc.Toolchain, model *bundle.DeviceModel, profiles bool) (*Image, error) {
	board, plan := toolchain.Target.Device.Board, model.Plans[0]
	needed := model.CodeBytes + model.WeightBytes + plan.ArenaBytes + model.PortBytes() + model.Device.StateBytes
	if needed+spareBytes > board.MemoryBytes {
		return nil, fmt.Errorf("the model takes %s of flash and RAM, and the emulated board %s has %s",
			units.Bytes(needed), board.Name, units.Bytes(board.MemoryBytes-spareBytes))
	}
	sizes, arguments := []string{strconv.Itoa(plan.ArenaBytes), strconv.Itoa(model.Device.StateBytes)}, "buffers[0]"
	if model.Device.StateBytes > 0 {
		arguments += ", buffers[1]"
	}
	for _, port := range bundle.Types(slices.Concat(plan.Inputs, plan.Outputs)) {
		arguments += fmt.Sprintf(", (void *)buffers[%d]", len(sizes))
		sizes = append(sizes, strconv.Itoa(port.Bytes()))
	}
	sources := []string{strings.NewReplacer(
		"@header", model.Header, "@name", model.Name, "@calls", strconv.Itoa(len(plan.Calls)),
		"@sizes", strings.Join(sizes, ", "), "@inputs", strconv.Itoa(len(plan.Inputs)), "@arguments", arguments,
		"@fault_status", strconv.Itoa(faultStatus), "@counters", fmt.Sprintf("%#x", board.Counters),
		"@hertz", strconv.Itoa(board.Hertz), "@entropy", "0x9e3779b97f4a7c15",
	).Replace(firmwareTemplate)}
	if profiles {
		sources = append(sources, "void nnc_after_call(int);\n#define NNC_AFTER_CALL nnc_after_call\n"+model.Whole())
	}
	script := fmt.Sprintf(linkerScript, board.Vectors, board.Memory, int64(board.Memory)+int64(board.MemoryBytes))
	program, err := toolchain.Firmware(ctx, sources, script, model.Archive)
	return &Image{model, board, toolchain.Cache, program}, err
}

// Run starts the board, runs the model once, and brings the state up to date. The inputs must have the model's types.
func (m *Image) Run(ctx context.Context, state []byte, inputs []*tensor.Tensor) (*Result, error) {
	dir, remove, err := m.cache.TempDir()
	if err != nil {
		return nil, err
	}
	defer remove()
	given := slices.Clone(state)
	for _, input := range inputs {
		given = append(given, input.Data...)
	}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "in"), given, 0o666),
		os.WriteFile(filepath.Join(dir, "program"), m.program, 0o666)); err != nil {
		return nil, err
	}
	if err := m.emulate(ctx, dir); err != nil {
		return nil, err
	}
	answer, err := os.ReadFile(filepath.Join(dir, "out"))
	if err != nil {
		return nil, err
	}
	return m.read(bytes.NewReader(answer), state)
}

func (m *Image) emulate(ctx context.Context, dir string) error {
	cmd := exec.CommandContext(ctx, emulator, "-machine", m.board.Name, "-kernel", "program",
		"-nodefaults", "-display", "none", "-nic", "none", "-semihosting-config", "enable=on,target=native",
		"-icount", fmt.Sprintf("shift=%d,sleep=off", clockShift))
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	exit, _ := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("running code for %s needs %s on the PATH; -o saves it without", m.model.ISA, emulator)
	case exit != nil && exit.ExitCode() == faultStatus:
		return fmt.Errorf("internal error, which is a bug in nnc: the emulated %s took a fault", m.model.ISA)
	case err != nil:
		return fmt.Errorf("%s failed for the board %s: %w\n%s", emulator, m.board.Name, err, bytes.TrimSpace(printed))
	}
	return nil
}

func (m *Image) read(answer io.Reader, state []byte) (*Result, error) {
	var report struct {
		Status, StackBytes, Overrun, LastCall int32
		Ticks, IdleTicks                      uint64
	}
	plan := m.model.Plans[0]
	callTicks, result := make([]uint64, len(plan.Calls)+1), new(Result)
	parts := []any{&report, callTicks, state}
	for _, typ := range bundle.Types(plan.Outputs) {
		output := tensor.New(typ.DType, typ.Shape)
		result.Outputs, parts = append(result.Outputs, output), append(parts, output.Data)
	}
	for _, part := range parts {
		if err := binary.Read(answer, binary.LittleEndian, part); err != nil {
			return nil, fmt.Errorf("the emulated board's answer: %w", err)
		}
	}
	if report.Overrun != 0 {
		return nil, errors.New("internal error, which is a bug in nnc: the model wrote past the end of a buffer")
	}
	instructions := func(ticks uint64) int {
		return int(math.Round(float64(int64(ticks)) * 1e9 / float64(m.board.Hertz) / (1 << clockShift)))
	}
	result.Status, result.StackBytes, result.LastCall = int(report.Status), int(report.StackBytes), int(report.LastCall)
	result.Instructions = instructions(report.Ticks)
	for _, ticks := range callTicks[:len(plan.Calls)] {
		result.CallInstructions = append(result.CallInstructions, instructions(ticks))
	}
	return result, nil
}
