package bundle

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/target"
)

// Needs is what a folder asks of the machine that runs it.
type Needs struct {
	Arch           string
	InstructionSet string
	DotProducts    bool
	Glibc          string // the oldest release that loads the shared library; empty if that names none
}

// NeedsOf reads a folder without loading it, so it may be for any machine.
func NeedsOf(dir string) (Needs, error) {
	m, err := readManifest(dir)
	if err != nil {
		return Needs{}, err
	}
	if m.Device != nil {
		return Needs{Arch: m.Arch, InstructionSet: m.Device.Target}, nil
	}
	if m.Arch == target.WasmArch {
		return Needs{Arch: m.Arch, InstructionSet: "SIMD"}, nil
	}
	path := filepath.Join(dir, m.LibraryFile())
	versions, err := neededVersions(path)
	if err != nil {
		return Needs{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return Needs{m.Arch, m.ISA, m.DotProducts, newestGlibc(versions)}, nil
}

func neededVersions(path string) (versions []string, _ error) {
	library, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = library.Close() }() // it was only read
	symbols, err := library.ImportedSymbols()
	for _, symbol := range symbols {
		versions = append(versions, symbol.Version)
	}
	return versions, err
}

func newestGlibc(versions []string) (newest string) {
	var highest []int
	for _, version := range versions {
		release, isGlibc := strings.CutPrefix(version, "GLIBC_")
		var numbers []int
		for part := range strings.SplitSeq(release, ".") {
			if number, err := strconv.Atoi(part); err == nil {
				numbers = append(numbers, number)
			}
		}
		if isGlibc && slices.Compare(numbers, highest) > 0 {
			newest, highest = release, numbers
		}
	}
	return newest
}
