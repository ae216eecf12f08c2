// Package cgen describes kernels in C. The loops are in kernels/*.h; Go prints only constants, fused
// expressions and calls.
package cgen

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Headers holds the files, under kernels/, that kernel sources include by their base names.
//
//go:embed kernels/*.h
var Headers embed.FS

// Operand is a tensor as a kernel sees it. The kernel's pointer is to the element at index 0, so Offset is not used.
type Operand struct {
	DType tensor.DType
	sym.Layout
}

// Launch is one use of a kernel family. The family FAMILY is the header FAMILY.h, which defines
//
//	typedef struct { int64_t ...; } FAMILY_params;
//	NNC_INLINE int FAMILY_tasks(const FAMILY_params *p, void *const *args, int64_t begin, int64_t end, void *scratch)
//
// The output is args[0], and the inputs follow in order. The output overlaps no input.
type Launch struct {
	Family string
	// Prelude is C that the header builds on: #defines and fused expressions. It comes after nnc.h,
	// and holds no extents.
	Prelude string
	Params  []Param
	Tasks   sym.Int
	Scratch sym.Int // bytes for each thread
}

// Param is a field of the family's parameters.
type Param struct {
	Name   string // as in a designator, so "window.rows" and "operands[1].stride" will do
	Values []sym.Int
	Array  bool
	Fixed  bool // a constant even in a shared kernel
	varies bool // it is passed even to an inlined one
}

// Generalize makes launches that differ only in their parameters use one kernel even when they are inlined, which
// then has baked in what they agree on. The bands of a layer differ so at the image's edges.
func Generalize(launches []*Launch) {
	for i, l := range launches {
		for _, other := range launches[:i] {
			if l.Family != other.Family || l.Prelude != other.Prelude || len(l.Params) != len(other.Params) {
				continue
			}
			for at, p := range l.Params {
				if !sym.Shape(p.Values).Same(other.Params[at].Values) {
					l.Params[at].varies, other.Params[at].varies = true, true
				}
			}
		}
	}
}

func param[N sym.Number](name string, value N) Param {
	return Param{Name: name, Values: []sym.Int{sym.Of(value)}}
}

func fixedParam[N sym.Number](name string, value N) Param {
	return Param{Name: name, Values: []sym.Int{sym.Of(value)}, Fixed: true}
}

func arrayParam(name string, values []sym.Int) Param {
	return Param{Name: name, Values: values, Array: true}
}

// Kernel returns the launch's C and the parameters to pass at run time. An inlined kernel has all baked in that are
// not open; a shared one serves every launch that differs only in its parameters.
func (l Launch) Kernel(inline bool) (_ *instr.Kernel, passed []sym.Int) {
	var fields strings.Builder
	for _, p := range l.Params {
		texts := make([]string, len(p.Values))
		for i, value := range p.Values {
			if inline && value.IsConst() && !p.varies || p.Fixed {
				texts[i] = strconv.Itoa(value.Fix())
				continue
			}
			texts[i] = "params[" + strconv.Itoa(len(passed)) + "]"
			passed = append(passed, value)
		}
		text := strings.Join(texts, ", ")
		if p.Array {
			text = "{" + text + "}"
		}
		if len(texts) > 0 {
			fields.WriteString("      ." + p.Name + " = " + text + ",\n")
		}
	}
	head := "#include \"nnc.h\"\n\n" + l.Prelude + "\n#include \"" + l.Family + ".h\"\n\n"
	body := fmt.Sprintf("  const %s_params p = {\n%s  };\n  return %[1]s_tasks(&p, args, begin, end, scratch);\n",
		l.Family, &fields)
	hash := sha256.Sum256([]byte(head + body))
	name := fmt.Sprintf("nnc_%s_%x", l.Family, hash[:8])
	return &instr.Kernel{Name: name, Source: head + "NNC_KERNEL(" + name + ") {\n" + body + "}\n"}, passed
}
