package schedule

import (
	"fmt"
	"math"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// On a microcontroller a cycle stands for an instruction. The counts here were fitted to arm-none-eabi-gcc 12.

// A deviceForm is a way to multiply on a microcontroller, with the tiles that its registers have room for.
type deviceForm struct {
	name           string
	stepCodes      int
	readsCodes     bool
	depthInARound  int // before unrolling
	tiles          []kind.Tile
	roundOf        func(rows, filters float64) float64
	loop, perPanel float64
}

var (
	pairs = deviceForm{
		name: "pairs", stepCodes: 2, depthInARound: 4, loop: 3, perPanel: 13,
		tiles:   []kind.Tile{{Rows: 3, Vectors: 2}, {Rows: 2, Vectors: 2}},
		roundOf: func(rows, filters float64) float64 { return 2 * (rows*filters + 1.5*filters + math.Ceil(rows/2)) },
	}
	pairsOfARow = deviceForm{
		name: "row", stepCodes: 2, readsCodes: true, depthInARound: 4, loop: 3, perPanel: 13,
		tiles:   []kind.Tile{{Rows: 1, Vectors: 6}, {Rows: 1, Vectors: 4}, {Rows: 1, Vectors: 2}},
		roundOf: func(_, filters float64) float64 { return 3 + 2*(2*filters+math.Ceil(filters/4)) },
	}
	helium = deviceForm{
		name:          "helium",
		stepCodes:     16,
		depthInARound: 16,
		loop:          2,
		perPanel:      20,
		tiles: []kind.Tile{
			{Rows: 3, Vectors: 2},
			{Rows: 2, Vectors: 2},
			{Rows: 1, Vectors: 4},
			{Rows: 1, Vectors: 2},
		},
		roundOf: productsAndLoads,
	}
	scalars = deviceForm{
		name: "scalars", stepCodes: 1, depthInARound: 1, loop: 3, perPanel: 18,
		tiles:   []kind.Tile{{Rows: 2, Vectors: 2}, {Rows: 1, Vectors: 4}, {Rows: 1, Vectors: 2}},
		roundOf: productsAndLoads,
	}
	// A Cortex-M0+ takes two instructions to load a signed byte, and two to multiply and add.
	crowdedScalars = deviceForm{
		name: "scalars", stepCodes: 1, depthInARound: 1, loop: 12, perPanel: 30,
		tiles:   []kind.Tile{{Rows: 1, Vectors: 4}, {Rows: 1, Vectors: 2}},
		roundOf: func(_, filters float64) float64 { return 4.5*filters + 2 },
	}
	floats = deviceForm{
		name:          "floats",
		stepCodes:     1,
		depthInARound: 1,
		loop:          3,
		perPanel:      20,
		tiles: []kind.Tile{
			{Rows: 4, Vectors: 4},
			{Rows: 3, Vectors: 4},
			{Rows: 2, Vectors: 4},
			{Rows: 1, Vectors: 4},
			{Rows: 2, Vectors: 1},
		},
		roundOf: productsAndLoads,
	}
)

// productsAndLoads counts a round with one instruction for each product, and one to load each of its factors.
func productsAndLoads(rows, filters float64) float64 { return rows*filters + rows + filters }

func (p *Planner) deviceForms(c *cgen.DeviceProduct) []deviceForm {
	switch {
	case c.Codes == nil:
		return []deviceForm{floats}
	case p.Target.Device.StepCodes == helium.stepCodes:
		return []deviceForm{helium, pairs}
	case p.Target.Device.StepCodes == pairs.stepCodes:
		return []deviceForm{pairs, pairsOfARow}
	case p.Target.Device.HasEightRegisters:
		return []deviceForm{crowdedScalars}
	}
	return []deviceForm{scalars}
}

func (p *Planner) deviceProduct(c *cgen.DeviceProduct) (decide.Loops, []*Option) {
	var options []*Option
	for _, form := range p.deviceForms(c) {
		rounds := tensor.CeilDiv(c.Depth(), form.depthInARound)
		for _, tile := range form.tiles {
			for _, unroll := range []int{1, 2, 4} {
				isWhole := form.stepCodes != helium.stepCodes || c.Depth()%form.depthInARound == 0
				if unroll > 1 && (rounds%unroll != 0 || !isWhole) {
					continue
				}
				s := cgen.Tiling{
					Lanes:     1,
					Rows:      tile.Rows,
					Vectors:   tile.Vectors,
					StepCodes: form.stepCodes,
					Unroll:    unroll,
					KeepsTaps: form.readsCodes,
				}
				options = append(options, p.deviceOption(s, form.work(c, s, rounds), c.KernelKey(s)))
			}
		}
	}
	loops := imageLoops(&c.Image, c.Channels)
	loops.Depth = c.Depth()
	return loops, options
}

func (f deviceForm) work(c *cgen.DeviceProduct, s cgen.Tiling, rounds int) work {
	const perCall, perTile, perPixel, perRun = 70, 12, 22, 30
	rows, filters, depth := float64(s.Rows), float64(s.Vectors), float64(c.Depth())
	tiles, round := tensor.CeilDiv(c.Pixels(), s.Rows), f.roundOf(rows, filters)
	finish := rows * filters * (c.EpilogueInstructions() + 1)
	panel := float64(rounds)*(round+f.loop/float64(s.Unroll)) + f.perPanel + finish
	pixel, code := float64(perPixel), 250+4*(round*float64(s.Unroll)+finish)
	if c.Gathers(s) {
		pixel, code = pixel+float64(perRun*c.Runs())+depth*float64(c.InputElementBytes()), code+400
	}
	if s.StepCodes == pairs.stepCodes && !f.readsCodes {
		pixel += float64(rounds) * (5 + 3/float64(s.Unroll))
	}
	if c.HasWeightZeros() {
		pixel += 4 * depth
	}
	each := perTile + rows*pixel + float64(s.Panels(c.Columns))*panel
	return work{
		Work:      kind.Work{Compute: perCall + float64(c.Batches()*tiles)*each},
		algorithm: fmt.Sprint(f.name, s.Unroll), packed: c.PackedBytes(s), code: int(code),
		useful: float64(c.Pixels()*c.Columns) / float64(tiles*s.Rows*s.Panels(c.Columns)*s.Vectors),
	}
}

func (p *Planner) deviceWindow(w *cgen.DeviceWindow) (decide.Loops, []*Option) {
	const perCall, perPixel, perGroup = 70, 35, 10
	var options []*Option
	for _, s := range []cgen.Tiling{{Vectors: 1}, {Vectors: 2}, {Vectors: 4}, {Vectors: 4, KeepsTaps: true}} {
		takesPairs := w.Codes != nil && w.Weights != nil && p.Target.Device.StepCodes > 1
		if s.Lanes, s.Rows = 1, 1; w.Columns%s.Vectors != 0 || s.Vectors == 4 && !takesPairs {
			continue
		}
		channels, tap, algorithm := float64(s.Vectors), 1+3*float64(s.Vectors), "taps"
		if s.KeepsTaps && p.Target.Device.StepCodes == helium.stepCodes && w.Codes.IsSymmetric() {
			tap, algorithm = 6.5, "helium-taps"
		} else if s.KeepsTaps {
			tap, algorithm = 11, "narrow-taps"
		} else if s.Vectors == 4 {
			tap = 9
		}
		if p.Target.Device.HasEightRegisters {
			tap *= 2.5
		}
		s.KeepsTaps = s.KeepsTaps || s.Vectors < 4
		group := perGroup + tap*float64(w.Taps()) + channels*(w.EpilogueInstructions()+1)
		edges := min(w.Pixels(), 3*w.Y.Output+w.X.Output)
		instructions := float64(w.Pixels())*(perPixel+float64(w.Columns)/channels*group) + float64(9*w.Taps()*edges)
		options = append(options, p.deviceOption(s, work{
			Work:      kind.Work{Compute: perCall + 3*float64(w.Columns) + float64(w.Batches())*instructions},
			algorithm: algorithm, packed: w.PackedBytes(s), code: 500 + int(3.5*min(group, 400)), useful: 1,
		}, w.KernelKey(s)))
	}
	return imageLoops(&w.Image, w.Columns), options
}

func (p *Planner) deviceOption(s cgen.Tiling, w work, kernelKey string) *Option {
	w.Tasks, w.RowTasks = 1, 1
	option := p.options(s, w)[0]
	option.KernelKey = kernelKey
	return option
}
