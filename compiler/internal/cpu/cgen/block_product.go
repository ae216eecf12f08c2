package cgen

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// BlockProduct is a Gemm whose weights are codes in blocks. Its packing serves every tile.
type BlockProduct struct {
	Gemm
	Blocks               graph.Blocks
	codes, scales, zeros *tensor.Tensor
}

func describeBlockProduct(n *graph.Node, op graph.BlockProduct) *BlockProduct {
	fused := graph.AsFused(n)
	p := &BlockProduct{
		Gemm: Gemm{Result: Result{Epilogue: fused.Epilogue, arity: fused.Arity}}, Blocks: op.Blocks,
		codes: n.Inputs[1].Constant(), scales: n.Inputs[2].Constant(), zeros: n.Inputs[3].Constant(),
	}
	layouts := append(resultLayouts(n), n.Inputs[0].Place.Layout)
	shape := layouts[0].Shape
	rows, strides := p.splitOuterAxes(append(layouts, sym.Layout{Shape: shape, Strides: make([]sym.Int, len(shape))}))
	p.setExtents(rows, sym.Of(op.Depth), ofWeights(shape[len(shape)-1]))
	p.strides, p.a = strides[:len(layouts)-1], strides[len(layouts)-1]
	return p
}

func (p *BlockProduct) hasZeros() bool { return p.zeros.Count() > 1 }

// unsigned returns a code as the kernel has it, from 0 up.
func (p *BlockProduct) unsigned(stored byte) byte {
	if p.codes.DType == tensor.Int8 {
		stored += 1 << (p.Blocks.Bits - 1)
	}
	return stored & byte(1<<p.Blocks.Bits-1)
}

func (p *BlockProduct) blockVectors() int { return 1 + p.Blocks.Size*p.Blocks.Bits/32 }

func (p *BlockProduct) stripVectors() int {
	return p.Blocks.Count()*p.blockVectors() + flag(p.hasZeros())*tensor.CeilDiv(p.Blocks.Count(), 4)
}

// PackedBytes returns the size of the weights.
func (p *BlockProduct) PackedBytes(s Tiling) int {
	return 4 * s.Lanes * p.stripVectors() * tensor.CeilDiv(p.Columns, s.Lanes)
}

// WidensPanels reports whether the tile is used at the usual rows.
func (p *BlockProduct) WidensPanels(s Tiling) bool { return s.Rows > 1 && p.Rows > 2 }

func (p *BlockProduct) scratchBytes(s Tiling) int {
	terms := p.Blocks.Count() * p.Blocks.Size
	if s.Rows > 1 {
		return 4 * terms * s.Panel()
	}
	return 4 * (terms + p.Blocks.Count())
}

// Launch implements Tuned.
func (p *BlockProduct) Launch(s Tiling) Launch {
	launch := p.launch(s)
	for i := range launch.Params {
		launch.Params[i].Name = "gemm." + launch.Params[i].Name
	}
	launch.Family, launch.Scratch = "block_product", sym.Of(p.scratchBytes(s))
	launch.Prelude += defineInt("BLOCK_BITS", p.Blocks.Bits) + defineInt("BLOCK_SIZE", p.Blocks.Size) +
		defineInt("HAS_ZEROS", flag(p.hasZeros()))
	launch.Params = append(launch.Params, param("strip_vectors", p.stripVectors()),
		param("zero", flag(!p.hasZeros())*int(p.unsigned(p.zeros.Data[0]))))
	return launch
}

// Pack implements Tuned.
func (p *BlockProduct) Pack(s Tiling) *Packed {
	// Codes that two layers share may have other scales in each.
	others := fmt.Sprintf("%08x", crc32.Update(crc32.ChecksumIEEE(p.scales.Data), crc32.IEEETable, p.zeros.Data))
	result := packed(p.codes, p.PackedBytes(s)/4, func(dst []float32) {
		for strip := range tensor.CeilDiv(p.Columns, s.Lanes) {
			first := max(min(strip*s.Lanes, p.Columns-s.Lanes), 0)
			for lane := range min(s.Lanes, p.Columns) {
				p.packColumn(dst[strip*p.stripVectors()*s.Lanes:], s.Lanes, lane, first+lane)
			}
		}
	}, "blocks", s.Lanes, p.Blocks, others)
	result.Holds = []int{2, 3}
	return result
}

func (p *BlockProduct) packColumn(strip []float32, lanes, lane, column int) {
	k, words := p.Blocks, reinterpret[int32](strip)
	at := func(t *tensor.Tensor, along int) int {
		if k.DepthAxis == 0 {
			return along*p.Columns + column
		}
		return column*t.Shape[1] + along
	}
	zeros := reinterpret[byte](strip[k.Count()*p.blockVectors()*lanes:])
	for block := range k.Count() {
		start, wordCodes := block*p.blockVectors()*lanes+lane, 32/k.Bits
		strip[start] = float32(p.scales.Float(at(p.scales, block)))
		if p.hasZeros() {
			zeros[block*lanes+lane] = p.unsigned(p.zeros.Data[at(p.zeros, block)])
		}
		for word := range k.Size / wordCodes {
			first, bits := block*k.Size+word*wordCodes, uint32(0)
			if k.IsPacked {
				bits = binary.LittleEndian.Uint32(p.codes.Data[at(p.codes, first/2):])
			}
			for i := 0; !k.IsPacked && i < min(wordCodes, k.Depth-first); i++ {
				bits |= uint32(p.unsigned(p.codes.Data[at(p.codes, first+i)])) << (i * k.Bits)
			}
			words[start+(1+word)*lanes] = int32(bits)
		}
	}
}

// HasFixedRows reports whether every run has the usual rows.
func (p *BlockProduct) HasFixedRows() bool { return p.rows.IsConst() }
