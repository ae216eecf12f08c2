package cgen

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/instr"
)

// IntegerProduct is a convolution of 8-bit codes, or a matrix product seen as one with a single tap.
type IntegerProduct struct {
	Convolution
	IsMatrix bool

	depthStride, filterStride int // in the weights
}

func describeIntegerProduct(n *graph.Node, kind Kind) *IntegerProduct {
	if kind == Windowed {
		c := describeConvolution(n)
		c.Y.skipUnread()
		c.X.skipUnread()
		return &IntegerProduct{Convolution: *c, depthStride: 1, filterStride: c.Depth()}
	}
	g := describeGemm(n, kind)
	axis := func(extent, step int) WindowAxis {
		return WindowAxis{Input: extent, Output: extent, Size: 1, Stride: 1, Dilation: 1, step: step}
	}
	image := Image{Result: g.Result, Y: axis(g.Rows, g.a.row), X: axis(1, g.Depth), Weights: g.Weights, Codes: codesOf(n), input: g.a}
	return &IntegerProduct{Convolution{image, 1, g.Depth}, true, g.b.row, g.b.column}
}

// skipUnread makes the stride of a single tap part of the input's layout, so that what it skips is not staged.
func (a *WindowAxis) skipUnread() {
	if a.Size == 1 && !a.isPadded() {
		a.Input, a.Stride, a.step = a.Output, 1, a.step*a.Stride
	}
}

// Steps returns those that a register tile takes for each sum.
func (p *IntegerProduct) Steps(s Tiling) int {
	return p.Depth() / p.Run() * CeilDiv(p.Run(), s.StepCodes)
}

// PairsFit reports whether, in steps of four bytes, the first two products and the last two each fit 16 bits,
// whatever the input. The weights must be symmetric.
func (p *IntegerProduct) PairsFit() bool {
	const largestPair = math.MaxInt16 / math.MaxUint8
	return remembered(p.Weights, func() bool {
		terms := p.packedTerms(Tiling{StepCodes: 2})
		for filter := range p.Groups * p.Columns {
			codes, flip := p.Weights.Data[filter*p.filterStride:], p.Codes.flip
			for pair := range slices.Chunk(terms, 2) {
				if pair[1].from < 0 {
					continue
				}
				// Weights of opposite signs always pass, and their products cannot add up.
				if sum := int(int8(codes[pair[0].from]^flip)) + int(int8(codes[pair[1].from]^flip)); sum > largestPair || sum < -largestPair {
					return false
				}
			}
		}
		return true
	}, "pairs", p.Run(), p.filterStride)
}

// StagedBytes returns the size of the band that so many output rows read.
func (p *IntegerProduct) StagedBytes(rows int, s Tiling) int { return p.BandBytes(rows) / s.StepCodes }

// Launch implements Tuned.
func (p *IntegerProduct) Launch(s Tiling) Launch {
	if s.Winograd > 0 {
		launch := p.winogradLaunch(s)
		launch.Prelude += p.winogradPrelude(s.Winograd)
		return launch
	}
	r, widened := p.runs(s.BlockRows), 0
	if s.StepCodes == 2 {
		widened = instr.Align(4 * p.Steps(s) * s.Panel())
	}
	return Launch{
		Family:  "integer_conv",
		Prelude: p.prelude(s) + s.prelude(),
		Params: append(p.imageParams(s),
			param("groups", p.Groups), param("channels", p.Channels), param("line", r.line),
			param("outer_runs", r.outer), param("outer_step", r.outerStep), param("inner_runs", r.inner), param("inner_step", r.innerStep),
			param("run_steps", CeilDiv(r.runLength, s.StepCodes)),
			param("band_rows", s.BlockRows), param("block_panels", s.BlockPanels), param("band_offset", widened)),
		Tasks: p.Batches() * CeilDiv(p.Y.Output, s.BlockRows) * s.columnBlocks(p.Columns),
		// The last step of the last run may read past the band.
		Scratch: widened + p.StagedBytes(s.BlockRows, s) + 4,
	}
}

// Pack implements Tuned.
func (p *IntegerProduct) Pack(s Tiling) *Packed {
	if s.Winograd > 0 {
		return p.winogradPack(s)
	}
	panels, panelBytes := s.Panels(p.Columns), (4+p.Steps(s)*s.StepCodes)*s.Panel()
	return packed(p.Weights, p.Groups*panels*panelBytes/4, func(dst []float32) {
		bytes, terms := reinterpret[byte](dst), p.packedTerms(s)
		for i := range p.Groups * panels {
			s.eachVector(i%panels, p.Columns, func(offset, column, count int) {
				for lane := range count {
					p.packFilter(bytes[i*panelBytes:], offset+lane, i/panels*p.Columns+column+lane, terms, s)
				}
			})
		}
	}, "codes", s.Lanes, s.Vectors, s.StepCodes, p.Groups, p.Run(), p.filterStride, p.Codes.zeros)
}

// packedTerm says where a term of a sum lies within a filter, and within a column of a panel. From is -1 for padding.
type packedTerm struct{ from, to int }

func (p *IntegerProduct) packedTerms(s Tiling) (terms []packedTerm) {
	add := func(from int) {
		terms = append(terms, packedTerm{from, len(terms)/s.StepCodes*s.StepCodes*s.Panel() + len(terms)%s.StepCodes})
	}
	run := p.Run()
	for k, position := range p.channelsInnermost() {
		add(position * p.depthStride)
		for (k+1)%run == 0 && len(terms)%s.StepCodes != 0 {
			add(-1)
		}
	}
	return terms
}

// packFilter fills one column of a panel as integer_conv.h reads it.
func (p *IntegerProduct) packFilter(panel []byte, column, filter int, terms []packedTerm, s Tiling) {
	from, to := p.Weights.Data[filter*p.filterStride:], panel[4*s.Panel()+column*s.StepCodes:]
	zero, flip, word := p.Codes.zeroOf(filter), p.Codes.flip, int32(0)
	for _, term := range terms {
		code := byte(zero)
		if term.from >= 0 {
			code = from[term.from] ^ flip
		}
		to[term.to] = code
		word += int32(int8(code))
	}
	if s.StepCodes == 2 {
		word = int32(zero)<<16 | int32(uint16(zero))
	}
	binary.NativeEndian.PutUint32(panel[4*column:], uint32(word))
}

// reinterpret returns the memory of packed weights as narrower elements.
func reinterpret[T byte | int16](words []float32) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words)/int(unsafe.Sizeof(T(0))))
}
