package cc

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
)

// oldest holds the first major versions that nnc supports.
var oldest = map[string]int{"gcc": 9, "clang": 12}

var (
	majorVersion = regexp.MustCompile(`\b(gcc|clang) version (\d+)`)
	// The dot products are written as instructions, which gcc leaves to an assembler of any age.
	unknownInstruction = regexp.MustCompile(
		`Error: ((no such|unsupported) instruction|invalid character '\{'|unknown mnemonic).*`)
)

// blameAge replaces the errors of a failed build, if the tools are too old. Old tools are not refused beforehand,
// since they can build some kernels.
func (t *Toolchain) blameAge(failure error) error {
	if !errors.As(failure, new(*exec.ExitError)) {
		return failure
	}
	if found := majorVersion.FindStringSubmatch(t.Version); found != nil {
		if major, _ := strconv.Atoi(found[2]); major < oldest[found[1]] {
			return fmt.Errorf("the C compiler %s (%s) failed, and is too old for nnc's kernels: "+
				"install gcc %d or clang %d or later, and name it with -cc",
				t.path, t.Version, oldest["gcc"], oldest["clang"])
		}
	}
	if complaint := unknownInstruction.FindString(failure.Error()); complaint != "" {
		return fmt.Errorf("the assembler of %s is too old for this processor's kernels (%s): "+
			"install binutils 2.36 or later, or use -cc=clang or -target=%s", t.path, complaint, t.Target.ISA)
	}
	return failure
}
