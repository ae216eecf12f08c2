package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// ScratchBytes returns the Scratch of a kernel's launch, at the usual shapes.
// It is asked of every schedule, so it prints no C.
func ScratchBytes(kernel Tuned, s Tiling) int {
	switch k := kernel.(type) {
	case *Gemm:
		if k.Weights == nil {
			return 4 * s.BlockPanels * s.Panel() * k.Depth
		}
	case *BlockProduct:
		return k.scratchBytes(s)
	case *DeviceProduct:
		return k.scratchBytes(s)
	case *DeviceWindow:
		return k.scratchBytes()
	case *Attention:
		scores := &k.Scores
		packed := s.Panel() * (s.Panels(scores.Columns)*scores.Depth + s.Panels(k.Width)*scores.Columns)
		if s.Streams {
			packed = 0
		}
		return 4 * (packed + min(s.BlockRows, scores.Rows)*(pointStride(scores.Columns).Fix()+1))
	case *Convolution:
		switch {
		case k.TransformsWeights(s):
			point := pointStride(k.TransformedChannels() * s.Panel()).Fix()
			return k.winogradScratch(s) + 4*k.Patch(s.Winograd).PointsX*point
		case s.Winograd > 0:
			return k.winogradScratch(s)
		case k.Stages():
			return k.BandBytes(s.BlockRows)
		}
	case *IntegerProduct:
		switch {
		case s.Winograd > 0:
			return k.winogradScratch(s)
		case s.StepCodes == 2:
			return instr.Align(4*k.Steps(s)*s.Panel()) + k.StagedBytes(s.BlockRows, s) + 4
		}
		return k.StagedBytes(s.BlockRows, s) + 4
	}
	return 0
}

func (c *Convolution) winogradScratch(s Tiling) int {
	steps := c.ChannelSteps(s)
	point := pointStride(s.BlockRows*steps).Fix() + pointStride(s.BlockRows*s.Panel()).Fix()
	return 4 * (c.Patch(s.Winograd).Points()*point + steps + tensor.CeilDiv(s.BlockRows, 4))
}
