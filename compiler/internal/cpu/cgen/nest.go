package cgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// loop is one axis of a walk through several operands, of which the first is the output.
type loop struct {
	extent  sym.Int
	strides []sym.Int
}

func unitLoop(operands int) loop { return loop{sym.Of(1), make([]sym.Int, operands)} }

// broadcastLayouts returns each operand's layout over shape, with stride 0 along its axes of extent 1.
func broadcastLayouts(shape sym.Shape, out Operand, in ...Operand) []sym.Layout {
	layouts := []sym.Layout{out.Broadcast(shape)}
	for _, operand := range in {
		layouts = append(layouts, operand.Broadcast(shape))
	}
	return layouts
}

// loopsOver returns as few loops as walk the given axes, outermost first. A single element has one loop with strides of
// 1, so that it can share the kernel of a contiguous line.
func loopsOver(layouts []sym.Layout, axes []int) []loop {
	picked := make([]sym.Layout, len(layouts))
	for i, layout := range layouts {
		picked[i] = layout.Transposed(axes)
	}
	picked = sym.Collapse(picked...)
	loops := make([]loop, len(picked[0].Shape))
	for axis := range loops {
		loops[axis].extent = picked[0].Shape[axis]
		for _, layout := range picked {
			loops[axis].strides = append(loops[axis].strides, layout.Strides[axis])
		}
	}
	return loops
}

func iterations(loops []loop) sym.Int {
	count := sym.Of(1)
	for _, l := range loops {
		count = sym.Mul(count, l.extent)
	}
	return count
}

// nestPrelude sizes the types of nest.h.
func nestPrelude(rank, operands int) string {
	return macro("NEST_RANK", rank) + macro("NEST_OPERANDS", operands)
}

// nestParams fills a nest, putting loops of one iteration first up to its rank.
func nestParams(name string, loops []loop, rank, operands int) []Param {
	var params []Param
	var extents []sym.Int
	for axis, l := range append(slices.Repeat([]loop{unitLoop(operands)}, rank-len(loops)), loops...) {
		extents = append(extents, l.extent)
		params = append(params, arrayParam(fmt.Sprintf("%s.strides[%d]", name, axis), l.strides))
	}
	return append(params, arrayParam(name+".extents", extents))
}

// stepParams fills an array of innermost strides. Those of 0 and 1 belong to the pattern and not to its extents,
// so they are constants even in a shared kernel.
func stepParams(name string, steps []sym.Int) []Param {
	params := make([]Param, len(steps))
	for i, step := range steps {
		params[i] = param(fmt.Sprintf("%s[%d]", name, i), step)
		params[i].Fixed = step.Is(0) || step.Is(1)
	}
	return params
}

// readAccess names the way in which elements.h reads a line with that step.
func readAccess(step sym.Int) string {
	switch {
	case step.Is(0):
		return "repeated"
	case step.Is(1):
		return "adjacent"
	case sym.Same(step, 2):
		return "alternate"
	}
	return "strided"
}

// writeAccess names the way in which elements.h writes a line with that step.
func writeAccess(step sym.Int) string {
	if step.Is(1) {
		return "adjacent"
	}
	return "strided"
}

// macro defines a name, with a bool as 0 or 1.
func macro(name string, value any) string {
	if set, ok := value.(bool); ok {
		value = flag(set)
	}
	return strings.TrimSpace(fmt.Sprintf("#define %s %v", name, value)) + "\n"
}

func typedef(name string, dtype tensor.DType) string {
	return "typedef " + ElementType(dtype) + " " + name + ";\n"
}

// bitsType returns the unsigned integer type of an element's size.
func bitsType(dtype tensor.DType) tensor.DType {
	return map[int]tensor.DType{1: tensor.Uint8, 2: tensor.Uint16, 4: tensor.Uint32, 8: tensor.Uint64}[dtype.Size()]
}
