// Package debuginfo rewrites a program's kernels so that a debugger, with no plug-in, speaks of the model.
//
// Each call gets a copy of its kernel, inside a function for each of its nodes. The outermost, nnc_step, has the call's
// line in the printed program as its source. All of them see the call's tensors as variables.
package debuginfo

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/internal/cname"
)

// Add changes the program's kernels, and keeps the printed program in the cache for them to refer to.
func Add(p *instr.Program, store *cache.Cache) error {
	listing, lines := p.Listing()
	path, err := store.PutText(cache.Key(listing)+".ir", listing)
	if err != nil {
		return err
	}
	computed := map[string]bool{}
	for _, call := range p.Calls() {
		for _, node := range call.Sources {
			computed[node] = computed[node] || !call.IsCopy
		}
	}
	distinct := cname.Distinct(slices.Collect(maps.Keys(computed)))
	for i, call := range p.Calls() {
		// A breakpoint on a node is meant for its arithmetic, not for a copy that prepares its operand.
		nodes := slices.DeleteFunc(slices.Clone(call.Sources), func(node string) bool {
			return call.IsCopy && computed[node]
		})
		call.Kernel = wrap(call, nodes, distinct, fmt.Sprintf("#line %d %s\n", lines[i], quote(path)))
	}
	return nil
}

// quote writes a C string. Octal escapes have a fixed length, so none runs into the text after it.
func quote(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(`"\?`, b) >= 0 {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

const (
	parameters = "(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch)"
	arguments  = "(params, args, begin, end, scratch)"

	preamble = `#include <stdint.h>

// These functions keep their names and signatures, and a statement after the call keeps their frames.
#if defined(__clang__)
#define NNC_NAMED static __attribute__((noinline, used))
#else
#define NNC_NAMED static __attribute__((noipa))
#endif
#define NNC_RETURN(status) __asm__ volatile(""); return status

`
)

func wrap(call *instr.Call, sources []string, distinct map[string]string, position string) *instr.Kernel {
	var nodes []string
	for _, source := range sources {
		for _, name := range []string{cname.Node(source), distinct[source]} {
			if !slices.Contains(nodes, name) {
				nodes = append(nodes, name)
			}
		}
	}
	inner := call.Kernel.Name
	if len(nodes) > 0 {
		inner = "kernel_of_" + nodes[0]
	}
	// The variables belong to the file, so that no optimiser loses them in any frame. Only a debugger reads them.
	var source, setting strings.Builder
	source.WriteString(preamble)
	for _, v := range variablesOf(call.Tensors) {
		fmt.Fprintf(&source, "static %s;\n%s\n", v.declaration(), v.macro())
		fmt.Fprintf(&setting, "%s = args[%d]; ", v.name, v.Arg)
	}
	head := "NNC_KERNEL(" + call.Kernel.Name + ")"
	source.WriteString(strings.Replace(call.Kernel.Source, head, "NNC_NAMED int "+inner+parameters, 1))
	for _, node := range nodes {
		// A breakpoint lands on a function's first line, so the call is there, and one next runs it.
		fmt.Fprintf(&source, "\nNNC_NAMED int %s%s { int status = %s%s;\n"+
			"  NNC_RETURN(status); } // the kernel has run\n", node, parameters, inner, arguments)
		inner = node
	}
	fmt.Fprintf(&source, "\n%sNNC_NAMED int nnc_step%s { int status = %s%s; NNC_RETURN(status); }\n",
		position, parameters, inner, arguments)
	name := call.Kernel.Name + "_" + cache.Key(source.String())[:8]
	fmt.Fprintf(&source, "%sNNC_KERNEL(%s) { %sreturn nnc_step%s; }\n", position, name, &setting, arguments)
	return &instr.Kernel{Name: name, Source: source.String()}
}
