package cgen

import (
	"encoding/binary"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// DeviceWindow is a depthwise convolution or a pool on a microcontroller. Its tilings have Vectors channels in a group.
type DeviceWindow struct {
	deviceLayer
	operation string
}

func (w *DeviceWindow) weightType(s Tiling) tensor.DType {
	switch {
	case w.Codes == nil:
		return tensor.Float32
	case s.KeepsTaps && w.Codes.IsSymmetric():
		return tensor.Int8
	}
	return tensor.Int16
}

func (w *DeviceWindow) scratchBytes() int { return 8*w.Taps() + w.InputElementBytes()*w.Columns }

// Launch implements Tuned.
func (w *DeviceWindow) Launch(s Tiling) Launch {
	weights := "0"
	if w.Weights != nil {
		weights = "args[2]"
	}
	launch := w.launch("device_window", typedef("weight", w.weightType(s))+defineInt(w.operation, 1)+
		defineInt("TAPS", w.Taps())+defineInt("GROUP", s.Vectors)+macro("WEIGHTS", weights), len(w.held))
	launch.Params = slices.Concat(launch.Params, w.Y.deviceParams("y", true), w.X.deviceParams("x", true))
	launch.Scratch = sym.Of(w.scratchBytes())
	return launch
}

// KernelKey is equal for layers that share a kernel under a tiling.
func (w *DeviceWindow) KernelKey(s Tiling) string { return w.Launch(s).Prelude }

func (w *DeviceWindow) tapBytes(s Tiling) int {
	return 4 * tensor.CeilDiv(w.Taps()*s.Vectors*w.weightType(s).Size(), 4)
}

// PackedBytes returns the size of the weights, with all that is held among them.
func (w *DeviceWindow) PackedBytes(s Tiling) int {
	return flag(w.Weights != nil) * w.Columns / s.Vectors * (w.tapBytes(s) + 4*s.Vectors*(1+len(w.held)))
}

// Pack implements Tuned.
func (w *DeviceWindow) Pack(s Tiling) *Packed {
	if w.Weights == nil {
		return nil
	}
	order := tensor.Axes(s.Vectors)
	if s.Vectors == 4 && w.weightType(s) == tensor.Int16 {
		order = []int{0, 2, 1, 3}
	}
	return w.packed(w.PackedBytes(s)/4, func(dst []byte) {
		dst = dst[:0]
		for group := range slices.Chunk(tensor.Axes(w.Columns), s.Vectors) {
			for _, channel := range group {
				dst = binary.LittleEndian.AppendUint32(dst, w.start(channel, w.Taps(), 0))
			}
			end := len(dst) + w.tapBytes(s)
			for tap := range w.Taps() {
				for _, channel := range tensor.Permute(group, order) {
					weight := w.weight(channel, tap)
					if w.Codes != nil {
						weight -= float64(w.Codes.zeroOf(channel))
					}
					dst = appendWeight(dst, weight, w.weightType(s).Size())
				}
			}
			dst = dst[:end]
			for _, channel := range group {
				for _, operand := range w.held {
					dst = binary.LittleEndian.AppendUint32(dst, w.operandWord(operand, channel))
				}
			}
		}
	}, "window", s.Vectors, w.weightType(s))
}
