package cgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Map evaluates e at each index of out. The operands may have any strides, and the inputs broadcast.
// With the identity it is also every copy and reorder.
func Map(t *target.Target, e graph.Expr, out Operand, in []Operand) Launch {
	loops := loopsOver(broadcastLayouts(out.Shape, out, in...), out.Order())
	types := make([]tensor.DType, len(in))
	for i, operand := range in {
		types[i] = operand.DType
	}
	if e.IsIdentity() { // copies differ only in size, and those of 4 bytes are best read as floats
		if types[0] = bitsType(out.DType); out.DType.Size() == 4 && t.Device == nil {
			types[0] = tensor.Float32
		}
		e = graph.Identity(types[0])
		if out.DType.Size() < 4 && loops[len(loops)-1].strides[1].Is(1) { // widening them would gain nothing
			return plainMap(e, types, loops)
		}
	}
	lacksWord := func(dtype tensor.DType) bool { return wordType(dtype) == "" }
	if narrowed, ok := onLanes(e); ok && !slices.ContainsFunc(types, lacksWord) && t.Device == nil {
		return vectorMap(t, narrowed, types, loops)
	}
	return plainMap(e, types, loops)
}

// wordType returns the C type of the lane that elements.h holds an element in, if there is one.
// An int64, which is what masks usually arrive as, is converted as it is read.
func wordType(dtype tensor.DType) string {
	switch {
	case dtype == tensor.Float32, dtype == tensor.Int64:
		return "float"
	case dtype.Size() <= 4:
		return "int32_t"
	}
	return ""
}

// onLanes returns e with float32 in place of its int64 operands, if that is all they are needed for
// and it then FitsLanes.
func onLanes(e graph.Expr) (graph.Expr, bool) {
	narrowed := slices.Clone(e)
	for i, step := range e {
		if step.Op == graph.Operand && step.DType == tensor.Int64 {
			narrowed[i].DType = tensor.Float32
		}
		converts := step.Op == graph.Cast && (step.DType == tensor.Float32 || step.DType == tensor.Bool)
		isWide := func(arg int) bool { return e[arg].DType == tensor.Int64 }
		if !converts && slices.ContainsFunc(step.Args[:step.Op.Arity()], isWide) {
			return nil, false
		}
	}
	return narrowed, e.DType() != tensor.Int64 && narrowed.FitsLanes()
}

func plainMap(e graph.Expr, types []tensor.DType, loops []loop) Launch {
	arguments := make([]string, len(types))
	for i, dtype := range types {
		arguments[i] = fmt.Sprintf("X(%d, %s)", i+1, ElementType(dtype))
	}
	walk, inner := inMemoryOrder(loops), len(loops)-1
	if crossing := crossingLoop(loops); isShortAxis(loops[inner].extent, 4, iterations(loops)) {
		walk = newPatchWalk(loops, inner, inner-1)
		walk.patchLines, walk.patchLength = 4, patchElements/4
	} else if crossing >= 0 {
		walk = transposingWalk(loops, crossing)
	}
	prelude := macro("PLAIN_MAP_ARGUMENTS(X)", strings.Join(arguments, ", ")) + typedef("result", e.DType())
	return walk.launch("plain_map", prelude+scalarFunction("expression", e, types), "")
}

// crossingLoop returns the loop along which an input is contiguous that is not so along the innermost, or -1.
func crossingLoop(loops []loop) int {
	for operand, step := range loops[len(loops)-1].strides {
		crossing := slices.IndexFunc(loops, func(l loop) bool { return l.strides[operand].Is(1) })
		if !step.Is(0) && !step.Is(1) && crossing >= 0 {
			return crossing
		}
	}
	return -1
}

// transposingWalk has patches that use whole cache lines in both directions.
func transposingWalk(loops []loop, crossing int) patchWalk {
	walk := newPatchWalk(loops, crossing, len(loops)-1)
	walk.patchLines, walk.patchLength = 32, 64
	return walk
}

// isShortAxis reports whether a constant extent of up to limit deserves a kernel of its own. In a small tensor it
// does not.
func isShortAxis(extent sym.Int, limit int, elements sym.Int) bool {
	length, isConst := extent.Const()
	return isConst && length > 1 && length <= limit && elements.Usual()/length >= 1024
}

// tileWalk chooses the walk of map.h, and how many lines it computes together.
func tileWalk(loops []loop, lanes int) (walk patchWalk, tile int) {
	inner, crossing := len(loops)-1, crossingLoop(loops)
	isShort := func(i int) bool { return isShortAxis(loops[i].extent, max(lanes-1, 4), iterations(loops)) }
	allLines := func(across, along int) (patchWalk, int) {
		walk := newPatchWalk(loops, across, along)
		walk.patchLines, walk.patchLength = walk.across.extent.Fix(), patchElements/4
		return walk, walk.across.extent.Fix()
	}
	switch {
	case isShort(inner) && loops[inner].strides[0].Is(1) && crossing >= 0 && loops[crossing].extent.Usual() >= lanes:
		return allLines(inner, crossing)
	case isShort(inner) && loops[inner-1].extent.Usual() >= lanes &&
		tileAccess(loops[inner], loops[inner-1], 0, loops[inner].extent.Fix()) == "interleaved":
		return allLines(inner, inner-1)
	case crossing >= 0 && isShort(crossing):
		return allLines(crossing, inner)
	case crossing >= 0:
		return transposingWalk(loops, crossing), lanes
	}
	return inMemoryOrder(loops), 1
}

// tileAccess names the way in which map.h reads or writes a tile of an operand.
func tileAccess(across, along loop, operand, tile int) string {
	switch step := along.strides[operand]; {
	case step.Is(0):
		return "once"
	case step.Is(1) || tile == 1 || !across.strides[operand].Is(1):
		return "lines"
	case sym.Same(step, tile) && tile <= 4:
		return "interleaved"
	}
	return "transposed"
}

func vectorMap(t *target.Target, e graph.Expr, types []tensor.DType, loops []loop) Launch {
	walk, tile := tileWalk(loops, t.Lanes)
	entry := func(operand int, dtype tensor.DType, access func(sym.Int) string) string {
		return fmt.Sprintf("X(%d, %s, %s, %s)", operand, ElementType(dtype),
			access(walk.along.strides[operand]), tileAccess(walk.across, walk.along, operand, tile))
	}
	var inputs []string
	for i, dtype := range types {
		inputs = append(inputs, entry(i+1, dtype, readAccess))
	}
	tileLoop := "NNC_UNROLL"
	if tile > 1 && tile*e.Cost() > 64 { // the copies would take longer to compile than they could save
		tileLoop = "NNC_ROLLED"
	}
	prelude := macro("MAP_INPUTS(X)", strings.Join(inputs, " ")) +
		macro("MAP_OUTPUT(X)", entry(0, e.DType(), writeAccess)) +
		macro("MAP_TILE", tile) + macro("MAP_TILE_LOOP", tileLoop) +
		elementHeaders(append(slices.Clone(types), e.DType()))
	return walk.launch("map", prelude+vectorFunction("expression", e, len(types)), "")
}

// elementHeaders includes elements.h for each C type but float, which access.h includes.
func elementHeaders(types []tensor.DType) string {
	text := ""
	for _, dtype := range types {
		header := macro("ELEMENT", ElementType(dtype)) + macro("WORD", wordType(dtype)) + "#include \"elements.h\"\n"
		if dtype != tensor.Float32 && !strings.Contains(text, header) {
			text += header
		}
	}
	return text
}
