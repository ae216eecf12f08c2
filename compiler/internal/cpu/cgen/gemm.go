package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Gemm is batches of Rows x Depth by Depth x Columns.
type Gemm struct {
	Result
	Rows, Depth int
	Weights     *tensor.Tensor // B, if it is one constant matrix

	rows, depth sym.Int
	a, b        matrixStrides
}

func (g *Gemm) setExtents(rows, depth, columns sym.Int) {
	g.Rows, g.rows, g.Depth, g.depth = rows.Usual(), rows, depth.Usual(), depth
	g.setColumns(columns)
}

func describeGemm(n *graph.Node) *Gemm {
	fused, a, b := graph.AsFused(n), n.Inputs[0].Place.Layout, n.Inputs[1]
	rank, depthAxis := len(a.Shape), len(a.Shape)-1
	g := &Gemm{Result: Result{Epilogue: fused.Epilogue, arity: fused.Arity}}
	// All operands as [outer axes..., columns]; B has stride 0 along the rows.
	layouts := append(resultLayouts(n), a)
	bOuter := make([]sym.Int, rank)
	if kind.IsImage(n) { // a pointwise convolution
		channelsLast := slices.Concat([]int{0}, tensor.Axes(rank)[2:], []int{1})
		for i, l := range layouts {
			layouts[i] = l.Transposed(channelsLast)
		}
		depthAxis = 1
		g.Weights, g.b.row, g.b.column = b.Constant(), sym.Of(1), a.Shape[1]
	} else {
		layouts[len(layouts)-1] = a.Broadcast(layouts[0].Shape.With(rank-1, a.Shape[rank-1]))
		copy(bOuter, b.Place.Broadcast(b.Shape).Strides[:rank-2])
		g.b.row, g.b.column = b.Place.Strides[rank-2], unitIfSingle(b.Place.Layout, rank-1)
		if b.Shape[:rank-2].IsSingle() && b.Place.IsRowMajor() {
			g.Weights = b.Constant()
		}
	}
	rows, strides := g.splitOuterAxes(append(layouts, sym.Layout{Shape: layouts[0].Shape, Strides: bOuter}))
	depth, columns := a.Shape[depthAxis], layouts[0].Shape[rank-1]
	if g.Weights != nil {
		depth, columns = ofWeights(depth), ofWeights(columns)
	}
	g.setExtents(rows, depth, columns)
	last := len(strides) - 1
	g.strides, g.a, g.b.batch = strides[:last-1], strides[last-1], strides[last].batch
	return g
}

// splitOuterAxes makes rows of as many outer axes as all operands allow, and batches of the rest. The
// last layout is B's.
func (g *Gemm) splitOuterAxes(layouts []sym.Layout) (rows sym.Int, _ []matrixStrides) {
	outer := make([]sym.Layout, len(layouts))
	strides := make([]matrixStrides, len(layouts))
	for i, l := range layouts {
		last := len(l.Shape) - 1
		outer[i] = sym.Layout{Shape: l.Shape[:last], Strides: l.Strides[:last]}
		strides[i].column = unitIfSingle(l, last)
	}
	outer = sym.Collapse(outer...)
	rows = sym.Of(1)
	if last := len(outer[0].Shape) - 1; outer[len(outer)-1].Strides[last].Is(0) {
		rows = outer[0].Shape[last]
		for i, l := range outer {
			strides[i].row, outer[i] = l.Strides[last], sym.Layout{Shape: l.Shape[:last], Strides: l.Strides[:last]}
		}
	}
	g.setBatches(outer, strides)
	return rows, strides
}

// TransposesB reports whether packing at run time gathers B's elements one by one.
func (g *Gemm) TransposesB() bool { return g.Weights == nil && !g.b.column.Is(1) }

// Launch implements Tuned.
func (g *Gemm) Launch(s Tiling) Launch {
	launch := g.launch(s)
	launch.Params = append(launch.Params, fixedParam("packs", flag(g.Weights == nil)))
	if g.Weights == nil {
		launch.Params = append(launch.Params, g.b.params("b", param)...)
		launch.Scratch = sym.Mul(4*s.BlockPanels*s.Panel(), g.depth)
	}
	return launch
}

// launch leaves out where the panels come from.
func (g *Gemm) launch(s Tiling) Launch {
	block := s.block(g.rows, s.Rows)
	return Launch{
		Family:  "gemm",
		Prelude: g.prelude(s) + s.prelude() + s.weightsPrelude(g.Weights, g.Columns),
		Params: append(g.params(s),
			arrayParam("a.batch", g.a.batch[:]), param("a.row", g.a.row),
			param("rows", g.rows), param("depth", g.depth),
			param("fetches_rows", flag(s.FarInput && sym.Same(g.a.row, g.depth))),
			param("block_rows", block), param("block_panels", s.BlockPanels),
			fixedParam("serves_any_rows", flag((s.ServesAnyRows || !g.rows.IsConst()) && g.Weights != nil))),
		Tasks: g.tasks(sym.CeilDiv(g.rows, block), s),
	}
}

// Pack implements Tuned.
func (g *Gemm) Pack(s Tiling) *Packed {
	if g.Weights == nil {
		return nil
	}
	rowStride, columnStride := g.b.row.Fix(), g.b.column.Fix()
	return packed(g.Weights, s.panelFloats(g.Depth, g.Columns), func(dst []float32) {
		rows := make([]int, g.Depth)
		for k := range rows {
			rows[k] = k * rowStride
		}
		packPanels(dst, tensor.Elements[float32](g.Weights), rows, g.Columns, columnStride, s)
	}, "panels", s.Lanes, s.Vectors, columnStride, s.Unpadded).narrowed(g.Weights.Half)
}

// packPanels lays out the matrix whose element (k, j) is src[rows[k] + j*columnStride] as tile.h reads it.
func packPanels(dst, src []float32, rows []int, columns, columnStride int, s Tiling) {
	for panel := range s.Panels(columns) {
		packPanel(dst[panel*len(rows)*s.Panel():], src, rows, columns, columnStride, s, panel)
	}
}

func packPanel(dst, src []float32, rows []int, columns, columnStride int, s Tiling, panel int) {
	width := s.PanelRow(columns)
	s.eachVector(panel, columns, func(offset, column, count int) {
		if s.Unpadded {
			offset = column
		}
		for k, row := range rows {
			to, from := dst[k*width+offset:][:count], row+column*columnStride
			for lane := range to {
				to[lane] = src[from+lane*columnStride]
			}
		}
	})
}
