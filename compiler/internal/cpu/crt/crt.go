// Package crt is the C runtime, and the table of calls that it runs.
package crt

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"
	"sync"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

//go:embed c/*.h
var headers embed.FS

//go:embed c/nnc_runtime.c
var runtimeSource string

//go:embed c/nnc_plans.c
var chooserSource string

// Headers returns the text of the runtime's and the kernels' headers, by base name.
var Headers = sync.OnceValue(func() map[string]string {
	texts := map[string]string{}
	for _, files := range []embed.FS{headers, cgen.Headers} {
		// Embedded files cannot fail to be read.
		names, _ := fs.Glob(files, "*/*.h")
		for _, name := range names {
			text, _ := files.ReadFile(name)
			texts[path.Base(name)] = string(text)
		}
	}
	return texts
})

// HeadersFor returns Headers as a target's kernels take them. Those for a device need no flags, in anyone's project.
func HeadersFor(t *target.Target) map[string]string {
	if t.Device == nil {
		return Headers()
	}
	headers := maps.Clone(Headers())
	headers["nnc.h"] = "#define NNC_DEVICE 1\n#define NNC_PORTABLE 4\n" + headers["nnc.h"]
	return headers
}

// Chooser is the unit that takes a run through a model's plans.
func Chooser() cc.Unit { return cc.Unit{Name: "nnc_plans", Source: chooserSource, Baseline: true} }

// Runtime is the unit that executes tables and owns the threads.
func Runtime() cc.Unit { return cc.Unit{Name: "nnc_runtime", Source: runtimeSource, Baseline: true} }

// BareRuntime is Runtime with no threads, heap or clock.
func BareRuntime() cc.Unit {
	unit := Runtime()
	unit.Source = "#define NNC_HOSTED 0\n" + unit.Source
	return unit
}

// Units returns the kernels as units to compile.
func Units(kernels []*instr.Kernel) []cc.Unit {
	units := make([]cc.Unit, len(kernels))
	for i, kernel := range kernels {
		units[i] = cc.Unit{Name: kernel.Name, Source: kernel.Source}
	}
	return units
}

// ExportsSymbol names the nnc_exports of the libraries in the cache.
const ExportsSymbol = "nnc_library"

// RuntimeLibrary describes the library that holds the runtime alone. It outlives the libraries of
// kernels, which come and go.
func RuntimeLibrary() (entry string, units []cc.Unit) {
	exports := "const nnc_exports " + ExportsSymbol + " = {.functions = &nnc_runtime, .chooser = &nnc_plans};\n"
	return "#include \"nnc_plans.h\"\n" + exports, []cc.Unit{Runtime(), Chooser()}
}

// KernelLibrary describes the library that holds these kernels, in this order.
func KernelLibrary(kernels []*instr.Kernel) (entry string, units []cc.Unit) {
	exports := "const nnc_exports " + ExportsSymbol + " = {.kernels = kernels};\n"
	return "#include \"nnc_runtime.h\"\n" + KernelTable(kernels) + exports, Units(kernels)
}

// KernelTable declares the kernels, and defines the array of them, called kernels.
func KernelTable(kernels []*instr.Kernel) string {
	var declarations, rows strings.Builder
	for i, kernel := range kernels {
		fmt.Fprintf(&declarations, "NNC_HIDDEN nnc_kernel %s;\n", kernel.Name)
		fmt.Fprintf(&rows, "    [%d] = %s,\n", i, kernel.Name)
	}
	return declarations.String() + "\nstatic nnc_kernel *const kernels[] = {\n" + rows.String() + "    0,\n};\n"
}
