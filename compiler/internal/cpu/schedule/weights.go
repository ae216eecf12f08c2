package schedule

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

func (p *Planner) shipsLittle() bool { return p.Objective.Aim().Cost == decide.ShippedBytes }

// weightSize returns the bytes that a packed float takes, for weights that may be nil.
func weightSize(weights *tensor.Tensor) int {
	if cgen.IsHalf(weights) {
		return 2
	}
	return 4
}

// spareBytes is how much a layer's weights may grow in a model that is to ship little. The second term lets small
// layers have any tile.
func (p *Planner) spareBytes(weightBytes int) int {
	const ofLayer, ofModel = 0.035, 0.0002
	return int(max(ofLayer*float64(weightBytes), ofModel*float64(p.model.WeightBytes)))
}

// unpadded takes the padding out of a lone panel that has too much. That costs a kernel of its own.
func (p *Planner) unpadded(s cgen.Tiling, weights *tensor.Tensor, columns int) cgen.Tiling {
	if p.shipsLittle() && weights != nil && s.Panels(columns) == 1 {
		bytes := weightSize(weights) * weights.Count()
		s.Unpadded = bytes/columns*(s.Panel()-columns) > p.spareBytes(bytes)
	}
	return s
}

// withoutBulky leaves a model that is to ship little only the options that do, so that no advice can swell it.
func (p *Planner) withoutBulky(options []*Option) []*Option {
	if !p.shipsLittle() {
		return options
	}
	least := slices.MinFunc(options, func(a, b *Option) int { return a.PackedBytes - b.PackedBytes }).PackedBytes
	return slices.DeleteFunc(options, func(o *Option) bool { return o.PackedBytes > least+p.spareBytes(least) })
}
