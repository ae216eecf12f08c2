package schedule

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Register tiles, as rows and vectors. Each leaves room for its shorter side and one more register.
var (
	tilesFor16Registers = [][2]int{{4, 3}, {6, 2}, {5, 2}, {3, 4}, {8, 1}, {2, 5}, {2, 4}, {1, 8}, {1, 4}}
	tilesFor32Registers = [][2]int{{8, 3}, {6, 4}, {7, 3}, {5, 4}, {4, 4}, {8, 2}, {8, 1}, {2, 8}, {1, 8}, {1, 4}}
	// Few layers have a round number of 16-lane vectors, so it takes more shapes to waste little.
	tilesFor16Lanes = slices.Concat(tilesFor32Registers, [][2]int{{5, 5}, {4, 6}, {7, 2}})
)

// tilings returns the register tiles to try for so many columns, without their blocks.
func (p *Planner) tilings(columns int) []cgen.Tiling { return p.tilingsAmong(p.tiles(), columns) }

func (p *Planner) tiles() [][2]int {
	switch {
	case p.Target.Lanes >= 16:
		return tilesFor16Lanes
	case p.Target.Registers >= 32:
		return tilesFor32Registers
	}
	return tilesFor16Registers
}

func (p *Planner) tilingsAmong(tiles [][2]int, columns int) []cgen.Tiling {
	var tilings []cgen.Tiling
	for _, tile := range tiles {
		if tile[1] <= cgen.CeilDiv(columns, p.Target.Lanes) || p.ShareKernels {
			tilings = append(tilings, cgen.Tiling{Lanes: p.Target.Lanes, Rows: tile[0], Vectors: tile[1], ServesAnyRows: p.ShareKernels})
		}
	}
	if p.ShareKernels {
		// One tile must serve every shape, so one that was picked for a row or two will not do.
		alike := slices.IndexFunc(tilings, func(s cgen.Tiling) bool { return s.Vectors == p.Packed.Vectors && s.Rows > 2 })
		return tilings[max(alike, 0):][:1]
	}
	return p.withCompact(tilings)
}

// withCompact adds the variants with little code, where that is wanted.
func (p *Planner) withCompact(tilings []cgen.Tiling) []cgen.Tiling {
	if p.Objective == decide.Size && !p.ShareKernels {
		for _, s := range tilings {
			s.Compact = true
			tilings = append(tilings, s)
		}
	}
	return tilings
}

// blockSizes returns ways to cut count units into even blocks, with each block near one of the sizes in bytes.
// With threads, it adds the nearest cuts that they can share evenly.
func (p *Planner) blockSizes(count, unitBytes int, sizes ...int) []int {
	var blocks []int
	for _, size := range sizes {
		pieces := cgen.CeilDiv(count, max(size/unitBytes, 1))
		blocks = append(blocks, cgen.CeilDiv(count, pieces))
		if pieces > 1 {
			blocks = append(blocks, cgen.CeilDiv(count, cgen.CeilDiv(pieces, p.Threads)*p.Threads))
		}
	}
	if p.Threads > 1 {
		blocks = append(blocks, cgen.CeilDiv(count, p.Threads), cgen.CeilDiv(count, tasksPerThread*p.Threads))
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

// With fewer tasks than this, threads cannot even out their differences.
const tasksPerThread = 4

// splits returns the panels for each task: all of them, and one where blocks of rows alone make too few tasks.
func (p *Planner) splits(rowTasks, panels int) []int {
	if p.Threads > 1 && rowTasks < tasksPerThread*p.Threads && panels > 1 {
		return []int{1, panels}
	}
	return []int{panels}
}
