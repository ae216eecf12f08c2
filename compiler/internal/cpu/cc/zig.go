package cc

import (
	"path/filepath"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
)

// zig carries clang, a linker and the C library's headers in one program, which pip can install. It differs from
// clang in its defaults and in how it spells processors.

func (t *Toolchain) isZig() bool { return filepath.Base(t.path) == "zig" }

// zigFlags name the system, or else even a baseline unit would get all of this processor's instructions. The glibc is
// that of the manylinux_2_28 wheels. Kernels call no support routines, which zig would take seconds to build.
func (t *Toolchain) zigFlags() []string {
	flags := []string{"--target=" + t.Target.Triple() + ".2.28", "-rtlib=none"}
	if !t.Debug {
		flags = append(flags, "-g0", "-fomit-frame-pointer")
	}
	return flags
}

func zigSpelling(flag string) string {
	processor, isProcessor := strings.CutPrefix(flag, "-march=")
	switch {
	case !isProcessor:
		return flag
	case processor == "armv8-a":
		return "-march=baseline"
	}
	return "-march=" + strings.ReplaceAll(processor, "-", "_") // to zig, a dash takes a feature away
}

// zigFolders keep the C library's stubs that zig builds in nnc's cache, and its copies of objects out of it.
func (t *Toolchain) zigFolders(scratch string) []string {
	lasting := t.Cache.Path("zig")
	cache.Touch(lasting)
	return []string{"ZIG_GLOBAL_CACHE_DIR=" + lasting, "ZIG_LOCAL_CACHE_DIR=" + scratch}
}
