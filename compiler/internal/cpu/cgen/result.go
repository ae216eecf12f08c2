package cgen

import (
	"fmt"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// matrixStrides is matrix_strides in output.h.
type matrixStrides struct {
	batch       [kind.BatchAxes]sym.Int
	row, column sym.Int
}

func (s matrixStrides) params(name string, column func(string, sym.Int) Param) []Param {
	return []Param{arrayParam(name+".batch", s.batch[:]), param(name+".row", s.row), column(name+".column", s.column)}
}

// Result describes what a tuned kernel writes: batches of matrices, through an epilogue.
type Result struct {
	Columns  int
	Epilogue graph.Expr

	columns sym.Int
	batches [kind.BatchAxes]sym.Int
	strides []matrixStrides // the result's, then those of the epilogue's operands
	arity   int             // inputs ahead of those operands
}

// Batches returns the number of matrices.
func (r *Result) Batches() int {
	return r.batches[0].Usual() * r.batches[1].Usual() * r.batches[2].Usual()
}

func (r *Result) batchCount() sym.Int { return sym.Shape(r.batches[:]).Count() }

func (r *Result) setColumns(columns sym.Int) { r.Columns, r.columns = columns.Usual(), columns }

// tasks counts those of a kernel that cuts each matrix into so many blocks of rows, and each of those by its columns.
func (r *Result) tasks(rowBlocks sym.Int, s Tiling) sym.Int {
	return sym.Mul(sym.Mul(r.batchCount(), rowBlocks), r.columnBlocks(s))
}

func (r *Result) columnBlocks(s Tiling) sym.Int {
	return sym.CeilDiv(r.columns, s.BlockPanels*s.Panel())
}

// ElementBytes implements Tuned.
func (r *Result) ElementBytes() int { return r.Epilogue.DType().Size() }

// setBatches takes the batch axes, and each operand's strides along them, from layouts of at most kind.BatchAxes axes.
func (r *Result) setBatches(layouts []sym.Layout, strides []matrixStrides) {
	first := kind.BatchAxes - len(layouts[0].Shape)
	copy(r.batches[:], sym.Ones(first))
	copy(r.batches[first:], layouts[0].Shape)
	for i, l := range layouts {
		copy(strides[i].batch[first:], l.Strides)
	}
}

// resultLayouts returns the layouts of n's result and of its epilogue's operands, all with the result's shape.
func resultLayouts(n *graph.Node) []sym.Layout {
	layouts := []sym.Layout{n.Output().Place.Layout}
	for _, operand := range n.Inputs[graph.AsFused(n).Arity:] {
		layouts = append(layouts, operand.Place.Broadcast(n.Output().Shape))
	}
	return layouts
}

// imageResult describes an image whose batches are its images and channel groups.
func imageResult(n *graph.Node, groups int) Result {
	fused, shape := graph.AsFused(n), n.Output().Shape
	r := Result{
		Epilogue: fused.Epilogue, batches: [kind.BatchAxes]sym.Int(sym.Dims(1, shape[0], groups)), arity: fused.Arity,
	}
	channels := shape[1]
	if fused.Arity > 1 {
		channels = ofWeights(channels)
	}
	r.setColumns(sym.Div(channels, groups))
	for _, l := range resultLayouts(n) {
		pixel, isMatrix := l.Merge(tensor.Axes(len(shape))[2:]...)
		if !isMatrix {
			panic("cgen: the pixels of an image's result or operand are not known to lie at one stride")
		}
		channel := unitIfSingle(l, 1)
		batch := [kind.BatchAxes]sym.Int{{}, l.Strides[0], sym.Mul(channel, r.columns)}
		r.strides = append(r.strides, matrixStrides{batch, pixel, channel})
	}
	return r
}

// ofWeights returns an extent that constant weights share as the constant that it is. Packing needs that: a guard such
// as h * w = 12 leaves the product open, and its usual value need not be 12.
func ofWeights(extent sym.Int) sym.Int { return sym.Of(extent.Fix()) }

// unitIfSingle returns an axis's stride, which for an extent of 1 is taken to be 1.
func unitIfSingle(l sym.Layout, axis int) sym.Int {
	if l.Shape[axis].Is(1) {
		return sym.Of(1)
	}
	return l.Strides[axis]
}

// Epilogues that cost more are not copied for each vector of a tile: the copies would spill registers
// and take long to compile.
const longestUnrolledEpilogue = 8

// RollsEpilogue reports whether the kernel loops over its tile to apply the epilogue.
func (r *Result) RollsEpilogue(s Tiling) bool {
	return s.Compact || r.Epilogue.Cost() > longestUnrolledEpilogue
}

func (r *Result) prelude(s Tiling) string {
	arguments := []string{"x"}
	for i := 1; i < len(r.strides); i++ {
		arguments = append(arguments, fmt.Sprintf("(operands)[%d]", i))
	}
	return vectorFunction("epilogue", r.Epilogue, len(r.strides)) +
		"#define EPILOGUE(x, operands) epilogue(" + strings.Join(arguments, ", ") + ")\n" +
		defineInt("EPILOGUE_OPERANDS", len(r.strides)-1) +
		defineInt("EPILOGUE_ARG", 1+r.arity) +
		defineInt("BYTE_OPERANDS", r.operandBits(graph.IsCode)) +
		defineInt("SIGNED_OPERANDS", r.operandBits(func(dtype tensor.DType) bool { return dtype == tensor.Int8 })) +
		defineInt("EPILOGUE_IS_ROLLED", flag(r.RollsEpilogue(s)))
}

// operandBits has bit 0 for the result and bit i for the epilogue's operand i, set where the type is a wanted one.
func (r *Result) operandBits(wanted func(tensor.DType) bool) int {
	bits := flag(wanted(r.Epilogue.DType()))
	for _, step := range r.Epilogue {
		if step.Op == graph.Operand && step.Args[0] > 0 {
			bits |= flag(wanted(step.DType)) << step.Args[0]
		}
	}
	return bits
}

func (r *Result) params(s Tiling) []Param {
	params := []Param{
		arrayParam("output.batches", r.batches[:]),
		param("output.columns", r.columns), param("output.is_far", flag(s.FarResult)),
	}
	for i, strides := range r.strides {
		params = append(params, strides.params(fmt.Sprintf("output.strides[%d]", i), fixedParam)...)
	}
	return params
}
