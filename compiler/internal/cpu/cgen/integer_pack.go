package cgen

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// packedTerms returns where each term of a sum lies within a filter, with -1 for those that pad a run to whole steps.
func (p *IntegerProduct) packedTerms(stepCodes int) (terms []int) {
	for run := range slices.Chunk(p.channelsInnermost(), p.Run()) {
		for _, position := range run {
			terms = append(terms, position*p.depthStride)
		}
		for len(terms)%stepCodes != 0 {
			terms = append(terms, -1)
		}
	}
	return terms
}

// readFilter sets codes to a filter's terms, as int8.
func (p *IntegerProduct) readFilter(codes []int8, filter int, terms []int) {
	from, zero, flip := p.Weights.Data[filter*p.filterStride:], p.Codes.zeroOf(filter), p.Codes.flip
	for k, term := range terms {
		if codes[k] = zero; term >= 0 {
			codes[k] = int8(from[term] ^ flip)
		}
	}
}

// canSaturate reports whether some two unsigned bytes, times these weights, add up to more than 16 bits hold.
func canSaturate(first, second int8) bool {
	const largest = math.MaxInt16 / math.MaxUint8
	sum := int(first) + int(second)
	return sum > largest || sum < -largest
}

// extraSteps lists, for each vector of filters in each group, the steps at which some pair of its weights can saturate.
// The second weight of such a pair is moved to an extra step. Trained weights have few, since large ones are rare.
func (p *IntegerProduct) extraSteps(lanes int) [][]int {
	return remembered(p.Weights, func() (extras [][]int) {
		terms, s := p.packedTerms(4), Tiling{Lanes: lanes, Vectors: 1}
		codes, vectors := make([]int8, len(terms)), s.Panels(p.Columns)
		for i := range p.Groups * vectors {
			var steps []int
			s.eachVector(i%vectors, p.Columns, func(_, column, count int) {
				for lane := range count {
					p.readFilter(codes, i/vectors*p.Columns+column+lane, terms)
					for k := 0; k < len(codes); k += 2 {
						if canSaturate(codes[k], codes[k+1]) {
							steps = append(steps, k/4)
						}
					}
				}
			})
			slices.Sort(steps)
			extras = append(extras, slices.Compact(steps))
		}
		return extras
	}, "extra steps", lanes, p.Groups, p.Run(), p.filterStride)
}

// ExtraSteps returns how many steps of one vector a tiling adds to keep its sums from saturating, over all the weights.
func (p *IntegerProduct) ExtraSteps(s Tiling) (count int) {
	if s.StepCodes == 4 && !s.HasDotProducts {
		extras := p.extraSteps(s.Lanes)
		for panel := range p.Groups * s.Panels(p.Columns) {
			for vector := range s.Vectors {
				count += len(extras[p.vectorIndex(s, panel, vector)])
			}
		}
	}
	return count
}

// vectorIndex finds a panel's vector in the list of extraSteps. One past the last column repeats the last.
func (p *IntegerProduct) vectorIndex(s Tiling, panel, vector int) int {
	panels, vectors := s.Panels(p.Columns), tensor.CeilDiv(p.Columns, s.Lanes)
	return panel/panels*vectors + min(panel%panels*s.Vectors+vector, vectors-1)
}

// extraHeader is the words of an extra_step in integer_conv.h that come ahead of its weights.
const extraHeader = 3

// Pack implements Tuned.
func (p *IntegerProduct) Pack(s Tiling) *Packed {
	if s.Winograd > 0 {
		return p.winogradPack(s)
	}
	panels, panelWords := p.Groups*s.Panels(p.Columns), s.Panel()+p.Steps(s)*s.Panel()*s.StepCodes/4
	words, extras := panels*panelWords, p.ExtraSteps(s)
	if extras > 0 {
		words += panels*s.Vectors + 1 + extras*(extraHeader+s.Lanes)
	}
	return packed(p.Weights, words, func(dst []float32) {
		packer := integerPacker{IntegerProduct: p, tiling: s, terms: p.packedTerms(s.StepCodes)}
		if extras > 0 {
			packer.steps = p.extraSteps(s.Lanes)
			rest := reinterpret[int32](dst[panels*panelWords:])
			packer.starts, packer.extras = rest[:panels*s.Vectors+1], rest[panels*s.Vectors+1:]
		}
		for i := range panels {
			packer.packPanel(reinterpret[byte](dst[i*panelWords:]), i)
		}
	}, "codes", s.Lanes, s.Vectors, s.StepCodes, extras, p.Groups, p.Run(), p.filterStride, p.Codes.zeros)
}

// integerPacker lays weights out as integer_conv.h reads them.
type integerPacker struct {
	*IntegerProduct
	tiling Tiling
	terms  []int

	// These are nil without extra steps.
	steps          [][]int
	starts, extras []int32
}

// packPanel counts panels through all the groups.
func (p *integerPacker) packPanel(dst []byte, index int) {
	s, codes := p.tiling, make([]int8, len(p.terms))
	group, panel := index/s.Panels(p.Columns), index%s.Panels(p.Columns)
	s.eachVector(panel, p.Columns, func(offset, column, count int) {
		steps, extras := p.reserveExtras(index, offset/s.Lanes)
		for lane := range count {
			filter, header := group*p.Columns+column+lane, int32(0)
			p.readFilter(codes, filter, p.terms)
			for _, code := range codes {
				header += int32(code)
			}
			if zero := p.Codes.zeroOf(filter); s.StepCodes == 2 {
				header = int32(zero)<<16 | int32(uint16(zero))
			}
			binary.NativeEndian.PutUint32(dst[4*(offset+lane):], uint32(header))
			for i, step := range steps {
				moveSaturating(reinterpret[int8](extras[i*(extraHeader+s.Lanes)+extraHeader+lane:]), codes[4*step:])
			}
			to := dst[4*s.Panel()+(offset+lane)*s.StepCodes:]
			for k := 0; k < len(codes); k += s.StepCodes {
				for i := range s.StepCodes {
					to[k*s.Panel()+i] = byte(codes[k+i])
				}
			}
		}
	})
}

// reserveExtras returns the extra steps of a panel's vector, and their room, in which it has filled the headers.
func (p *integerPacker) reserveExtras(index, vector int) (steps []int, room []int32) {
	if p.starts == nil {
		return nil, nil
	}
	s := p.tiling
	steps = p.steps[p.vectorIndex(s, index, vector)]
	starts := p.starts[index*s.Vectors+vector:]
	starts[1] = starts[0] + int32(len(steps))
	room = p.extras[int(starts[0])*(extraHeader+s.Lanes):]
	runSteps, innerRuns := tensor.CeilDiv(p.Run(), 4), p.grid.inner
	for i, step := range steps {
		run := step / runSteps
		header := []int32{int32(run / innerRuns), int32(run % innerRuns), int32(step % runSteps * 4)}
		copy(room[i*(extraHeader+s.Lanes):], header)
	}
	return steps, room
}

// moveSaturating splits one lane of a step in two, neither of which can saturate.
func moveSaturating(extra, step []int8) {
	for second := 1; second < 4; second += 2 {
		if canSaturate(step[second-1], step[second]) {
			extra[second], step[second] = step[second], 0
		}
	}
}

// reinterpret returns the memory of packed weights as other elements.
func reinterpret[T byte | int8 | int16 | int32, W float32 | int32](words []W) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words)/int(unsafe.Sizeof(T(0))))
}
