package cgen

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
)

// integerTransform is the weights' transform along one axis, scaled to whole numbers as winograd_integer.h expects.
type integerTransform struct {
	rows     [][]float32
	multiple int // of the sums, that the output's transform gives
	gain     int // the most by which a weight can grow
}

var integerTransforms = map[int]integerTransform{
	1: {[][]float32{{1}}, 1, 1},
	4: {[][]float32{{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}, 2, 3},
	6: {[][]float32{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 12}}, 24, 12},
}

func (p *IntegerProduct) transforms(points int) (down, across integerTransform) {
	patch := p.Patch(points)
	return integerTransforms[patch.PointsY], integerTransforms[patch.PointsX]
}

// WinogradPoints lists the numbers of points with which Winograd's algorithm gives p's sums exactly,
// whatever the input.
func (p *IntegerProduct) WinogradPoints(lanes int) []int {
	fits := func(a WindowAxis) bool { return a.Size == 1 || a.Size == 3 }
	if !p.AllowsWinograd(4, lanes) || !fits(p.Y) || !fits(p.X) || p.Channels%2 != 0 || p.Channels < 2*lanes {
		return nil
	}
	largest := remembered(p.Weights, p.bounds, "bounds", p.Codes.zeros)
	return slices.DeleteFunc([]int{6, 4}, func(points int) bool {
		down, across := p.transforms(points)
		shift := bits.TrailingZeros(uint(down.multiple * across.multiple))
		return largest.weight*down.gain*across.gain > math.MaxInt16 || largest.sum > math.MaxInt32>>shift
	})
}

// bounds are the largest sizes of a centred weight, and of a sum.
type bounds struct{ weight, sum int }

// Centred inputs span 255 and include 0, so a sum is at most 255 times that of a filter's weights of one sign.
func (p *IntegerProduct) bounds() bounds {
	weight, sum, filter, flip := 0, 0, 0, p.Codes.flip
	for codes := range slices.Chunk(p.Weights.Data, p.Depth()) {
		zero, positive, all := int(p.Codes.zeroOf(filter)), 0, 0
		for _, code := range codes {
			w := int(int8(code^flip)) - zero
			weight, positive, all = max(weight, w, -w), positive+max(w, 0), all+w
		}
		sum = max(sum, math.MaxUint8*max(positive, positive-all))
		filter++
	}
	return bounds{weight, sum}
}

func (p *IntegerProduct) winogradPrelude(points int) string {
	down, across := p.transforms(points)
	multiple := down.multiple * across.multiple
	shift := bits.TrailingZeros(uint(multiple))
	inverse := new(big.Int).ModInverse(big.NewInt(int64(multiple>>shift)), big.NewInt(1<<32))
	return defineInt("WINOGRAD_SHIFT", shift) + macro("WINOGRAD_INVERSE", fmt.Sprint(inverse, "u"))
}

func (p *IntegerProduct) winogradPack(s Tiling) *Packed {
	down, across := p.transforms(s.Winograd)
	width, point := s.Panel(), p.Channels*s.Panel()
	return packed(p.Weights, s.Panels(p.Columns)*p.Patch(s.Winograd).Points()*point/2, func(dst []float32) {
		src, rows, pairs := p.Codes.centeredFilters(p.Weights), p.channelsInnermost(), reinterpret[int16](dst)
		taps, half, whole := make([]float32, p.Taps()*point), make([]float32, p.X.Size*point), make([]float32, point)
		for panel := range s.Panels(p.Columns) {
			packPanel(taps, src, rows, p.Columns, p.Depth(), s, panel)
			for _, row := range down.rows {
				combineParts(half, taps, row)
				for _, column := range across.rows {
					combineParts(whole, half, column)
					for two := range slices.Chunk(whole, 2*width) {
						for i := range width {
							pairs[2*i], pairs[2*i+1] = int16(two[i]), int16(two[width+i])
						}
						pairs = pairs[2*width:]
					}
				}
			}
		}
	}, "integer winograd", s.Winograd, s.Lanes, s.Vectors, p.Codes.zeros)
}
