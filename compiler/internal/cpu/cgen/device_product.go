package cgen

import (
	"encoding/binary"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// DeviceProduct is a convolution or a matrix product on a microcontroller. Its tilings have Vectors filters, and
// KeepsTaps if pairs are widened as they are read.
type DeviceProduct struct {
	deviceLayer
	Channels, Groups int
}

// Depth returns the terms in each sum.
func (p *DeviceProduct) Depth() int { return p.Taps() * p.Channels }

func (p *DeviceProduct) paddedDepth() int { return 4 * tensor.CeilDiv(p.Depth(), 4) }

// Gathers reports whether windows are copied to scratch. Pairs are read a word at a time, so they must fill words.
func (p *DeviceProduct) Gathers(s Tiling) bool {
	isRow := p.X.isTrivial() && p.Y.Size == 1 && p.Y.Stride == 1 && !p.Y.isPadded() && p.input.column.Is(1)
	return !isRow || s.StepCodes == 2 && p.Depth()%4 != 0
}

// Runs returns how many pieces a window is gathered in.
func (p *DeviceProduct) Runs() int {
	if p.joinsTaps() {
		return p.Y.Size
	}
	return p.Taps()
}

func (p *DeviceProduct) joinsTaps() bool {
	return p.X.Size == 1 || p.X.Dilation == 1 && sym.Same(p.X.step, sym.Mul(p.input.column, p.Channels))
}

// HasWeightZeros reports whether the kernel must add up each window too.
func (p *DeviceProduct) HasWeightZeros() bool { return p.Codes != nil && !p.Codes.IsSymmetric() }

func (p *DeviceProduct) heldWords() int { return len(p.held) + flag(p.HasWeightZeros()) }

func (p *DeviceProduct) scratchBytes(s Tiling) int {
	window := p.InputElementBytes() * p.paddedDepth()
	if s.StepCodes == 2 && !s.KeepsTaps {
		return (2*s.Rows + flag(p.Gathers(s))) * window
	}
	return flag(p.Gathers(s)) * s.Rows * window
}

// Launch implements Tuned.
func (p *DeviceProduct) Launch(s Tiling) Launch {
	weight := tensor.Float32
	if p.Codes != nil {
		weight = tensor.Int8
	}
	launch := p.launch("device_product", typedef("weight", weight)+
		defineInt("TILE_ROWS", s.Rows)+defineInt("TILE_FILTERS", s.Vectors)+defineInt("STEP_CODES", s.StepCodes)+
		defineInt(
			"READS_CODES",
			flag(s.KeepsTaps),
		)+defineInt("DEPTH_UNROLL", s.Unroll)+defineInt("GATHERS", flag(p.Gathers(s)))+
		defineInt("JOINS_TAPS", flag(p.joinsTaps()))+defineInt("IS_RAGGED", flag(p.Columns%s.Vectors != 0))+
		defineInt("WEIGHTS_HAVE_ZEROS", flag(p.HasWeightZeros()))+defineInt("HAS_GROUPS", flag(p.Groups > 1))+
		defineInt("HAS_SHORT_VECTOR", flag(s.StepCodes == 16 && p.Depth()%16 != 0)), p.heldWords())
	launch.Params, launch.Scratch = append(launch.Params, param("channels", p.Channels)), sym.Of(p.scratchBytes(s))
	if p.Gathers(s) {
		launch.Params = slices.Concat(launch.Params, p.Y.deviceParams("y", false), p.X.deviceParams("x", false))
	} else {
		launch.Params = append(launch.Params, param("y.output", p.Y.output), param("y.step", p.Y.step),
			fixedParam("y.size", 1), fixedParam("x.size", 1), fixedParam("x.output", 1))
	}
	return launch
}

// KernelKey is equal for layers that share a kernel under a tiling.
func (p *DeviceProduct) KernelKey(s Tiling) string { return p.Launch(s).Prelude }

// PackedBytes returns the size of the weights, with all that is held among them.
func (p *DeviceProduct) PackedBytes(s Tiling) int {
	return p.Groups * s.Panels(p.Columns) * s.Vectors * (4 + p.InputElementBytes()*p.paddedDepth() + 4*p.heldWords())
}

// Pack implements Tuned.
func (p *DeviceProduct) Pack(s Tiling) *Packed {
	elementBias := 0
	if s.StepCodes == 16 && p.Codes.input == tensor.Uint8 {
		elementBias = 128
	}
	return p.packed(p.PackedBytes(s)/4, func(dst []byte) {
		dst = dst[:0]
		for panel := range p.Groups * s.Panels(p.Columns) {
			filters := make([]int, s.Vectors)
			for f := range filters {
				filters[f] = panel/s.Panels(
					p.Columns,
				)*p.Columns + min(
					panel%s.Panels(p.Columns)*s.Vectors+f,
					p.Columns-1,
				)
				dst = binary.LittleEndian.AppendUint32(dst, p.start(filters[f], p.Depth(), elementBias))
			}
			dst = p.appendWeights(dst, s, filters)
			for _, filter := range filters {
				for _, operand := range p.held {
					dst = binary.LittleEndian.AppendUint32(dst, p.operandWord(operand, filter))
				}
				if p.HasWeightZeros() {
					dst = binary.LittleEndian.AppendUint32(dst, uint32(p.Codes.zeroOf(filter)))
				}
			}
		}
	}, s.Vectors, s.StepCodes, elementBias, p.Groups, p.Channels, p.weightAt(1, 0))
}

// appendWeights lays a panel's out as device_tile.h reads them.
func (p *DeviceProduct) appendWeights(dst []byte, s Tiling, filters []int) []byte {
	depth, size := p.Depth(), p.InputElementBytes()
	end := len(dst) + size*p.paddedDepth()*len(filters)
	if s.StepCodes == 2 {
		for step := range p.paddedDepth() / 2 {
			for two := range slices.Chunk(filters, 2) {
				for i := range 4 {
					weight := 0.0
					if term := step/2*4 + step%2 + i/2*2; term < depth {
						weight = p.weight(two[i%2], term)
					}
					dst = appendWeight(dst, weight, size)
				}
			}
		}
		return dst
	}
	for first := 0; first < depth; first += s.StepCodes {
		for _, filter := range filters {
			for term := first; term < min(first+s.StepCodes, depth); term++ {
				dst = appendWeight(dst, p.weight(filter, term), size)
			}
		}
	}
	return dst[:end]
}
