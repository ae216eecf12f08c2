package cgen

import (
	"fmt"
	"strconv"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Tiling is a schedule, as the tuned kernels take it.
type Tiling struct {
	Winograd      int // the points along each axis that has several taps, or 0
	Lanes         int
	Rows, Vectors int  // the register tile; a depthwise strip has Rows pixels and one vector
	BlockRows     int  // in a task: matrix rows, image rows of a direct convolution, or Winograd patches
	Unroll        int  // on a microcontroller, the steps of depth in a round of the tile's loop
	BlockPanels   int  // in a task
	FarResult     bool // the result is too large for a near cache, so tiles fetch its lines ahead
	FarInput      bool // likewise the input, while the weights stay near
	Compact       bool // unrolls as little as it can
	Streams       bool // attention packs nothing; a block is then one tile, which is no larger than the result
	KeepsTaps     bool // a window's weights are packed at their own size, and transformed or widened in each run
	Unpadded      bool // the weights are one panel, whose rows are only as long as there are columns
	ServesAnyRows bool // it was chosen without knowing how many rows there will be

	// RowThreads is how many threads divide the rows. It matters only if those are open: see block.
	RowThreads int

	StepCodes      int  // that each lane of an integer tile multiplies in a step: 2 or 4. It is 0 for floats.
	HasDotProducts bool // an integer tile may use the target's instructions for those
}

// Panel returns the columns of a register tile.
func (s Tiling) Panel() int { return s.Vectors * s.Lanes }

// Panels returns how many panels cover the columns.
func (s Tiling) Panels(columns int) int { return tensor.CeilDiv(columns, s.Panel()) }

// PanelRow returns the weights that a panel holds for each step of depth.
func (s Tiling) PanelRow(columns int) int {
	if s.Unpadded {
		return columns
	}
	return s.Panel()
}

// panelFloats is the size of packed panels with so many rows between them. The last vector that is loaded lies within.
func (s Tiling) panelFloats(rows, columns int) int {
	return s.Panels(columns)*s.PanelRow(columns)*rows + max(s.Lanes-s.PanelRow(columns), 0)
}

// weightsPrelude tells the register tile how panels of those weights, which may be nil, are packed.
func (s Tiling) weightsPrelude(weights *tensor.Tensor, columns int) (text string) {
	if IsHalf(weights) {
		text = halfType(weights.Half) + defineInt("HALF_PANELS", 1)
	}
	if s.Unpadded {
		text += defineInt("PANEL_ROW", columns)
	}
	return text
}

// block returns the rows in a task, as a multiple of unit. BlockRows was cut to fit the usual rows, so open ones are
// cut again in each run, into even blocks that are no larger and that the threads can share.
func (s Tiling) block(rows sym.Int, unit int) sym.Int {
	if rows.IsConst() {
		return sym.Of(s.BlockRows)
	}
	units := sym.CeilDiv(rows, unit)
	blocks := sym.RoundUp(sym.CeilDiv(units, tensor.CeilDiv(s.BlockRows, unit)), max(s.RowThreads, 1))
	return sym.Mul(sym.CeilDiv(units, blocks), unit)
}

func (s Tiling) prelude() string {
	unroll := 4
	if s.Compact {
		unroll = 1
	}
	text := defineInt("TILE_ROWS", s.Rows) + defineInt("TILE_VECTORS", s.Vectors) + defineInt("DEPTH_UNROLL", unroll)
	if s.StepCodes > 0 {
		text += defineInt("STEP_ELEMENTS", s.StepCodes) + defineInt("HAS_DOT_PRODUCTS", flag(s.HasDotProducts))
	}
	return text
}

// eachVector visits the vectors of a panel with the columns that they hold, as panel_column in tile.h places them.
func (s Tiling) eachVector(panel, columns int, visit func(offset, column, count int)) {
	for v := range s.Vectors {
		visit(v*s.Lanes, max(min(panel*s.Panel()+v*s.Lanes, columns-s.Lanes), 0), min(columns, s.Lanes))
	}
}

// Tuned is a node, described for a kernel that takes a schedule. A description's exported extents are the usual ones,
// by which schedules are priced; a launch must use their unexported twins, which may be open. Weights have no open
// extent, and packing them reads no sym.Int, since it runs later and on many threads.
type Tuned interface {
	ElementBytes() int // of the result
	Launch(s Tiling) Launch
	// Pack describes the second input as the kernel wants it, or returns nil if the kernel takes it as it is.
	Pack(s Tiling) *Packed
}

// Packed is a rearranged constant.
type Packed struct {
	Source *tensor.Tensor
	Name   string // tells the arrangements of one source apart
	Floats int
	Fill   func(zeroed []float32)
	Holds  []int // the further inputs whose contents lie within it, and which the kernel does not read
}

func packed(source *tensor.Tensor, floats int, fill func([]float32), arrangement ...any) *Packed {
	return &Packed{Source: source, Name: fmt.Sprintf("%v", arrangement), Floats: floats, Fill: fill}
}

// Describe returns the description of a node that has its layouts, or nil if its family is not tuned.
func Describe(n *graph.Node) Tuned {
	if op, ok := graph.CoreOf(n).(graph.BlockProduct); ok && kind.IsTuned(n) {
		return describeBlockProduct(n, op)
	}
	if describe := describers[kind.Of(n)]; describe != nil {
		return describe(n)
	}
	return nil
}

var describers = map[kind.Family]func(*graph.Node) Tuned{
	kind.MatrixProduct: orInteger(describeGemm),
	kind.Convolution:   orInteger(describeConvolution),
	kind.Depthwise:     func(n *graph.Node) Tuned { return describeDepthwise(n) },
	kind.Pooling:       func(n *graph.Node) Tuned { return describeDepthwise(n) },
	kind.Attention:     func(n *graph.Node) Tuned { return describeAttention(n) },
}

// orInteger adds the one kernel that multiplies codes to a family of products.
func orInteger[T Tuned](describeFloats func(*graph.Node) T) func(*graph.Node) Tuned {
	return func(n *graph.Node) Tuned {
		if kind.IsInteger(n) {
			return describeProduct(n)
		}
		return describeFloats(n)
	}
}

func defineInt(name string, value int) string {
	return "#define " + name + " " + strconv.Itoa(value) + "\n"
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}
