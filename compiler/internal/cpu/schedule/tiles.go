package schedule

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// tilings returns the register tiles to try for so many columns, without their blocks.
func (p *Planner) tilings(tiles []kind.Tile, columns int) []cgen.Tiling {
	var tilings []cgen.Tiling
	for _, tile := range tiles {
		if tile.Vectors <= tensor.CeilDiv(columns, p.Target.Lanes) || p.ShareKernels {
			tilings = append(tilings, cgen.Tiling{
				Lanes: p.Target.Lanes, Rows: tile.Rows, Vectors: tile.Vectors, ServesAnyRows: p.ShareKernels,
				KeepsTaps: p.shipsLittle(),
			})
		}
	}
	if p.ShareKernels {
		// One tile must serve every shape, so one that was picked for a row or two will not do.
		alike := slices.IndexFunc(tilings, func(s cgen.Tiling) bool {
			return s.Vectors == p.packed.Vectors && s.Rows > 2
		})
		return tilings[max(alike, 0):][:1]
	}
	return p.withCompact(tilings)
}

// The most vectors across a tile that still leave it enough rows to be fast on many.
const widestGeneralTile = 4

// tilesForFewRows lets a plan for a row or two, as a decoder has, share its packed weights with one for many rows,
// whichever comes first.
func (p *Planner) tilesForFewRows(tiles []kind.Tile, rows int) []kind.Tile {
	switch {
	case p.Packings == nil || p.ShareKernels:
	case p.packed.Vectors == 0 && rows <= 2:
		return slices.DeleteFunc(slices.Clone(tiles), func(t kind.Tile) bool { return t.Vectors > widestGeneralTile })
	case p.packed.Vectors > 0:
		isAlike := func(t kind.Tile) bool { return t.Vectors == p.packed.Vectors }
		at := slices.IndexFunc(tiles, isAlike)
		if at >= 0 && !slices.ContainsFunc(tiles, func(t kind.Tile) bool { return isAlike(t) && t.Rows <= rows }) {
			return append(slices.Clip(tiles), kind.Tile{Rows: rows, Vectors: p.packed.Vectors})
		}
	}
	return tiles
}

// withCompact adds the variants with little code, where that is wanted.
func (p *Planner) withCompact(tilings []cgen.Tiling) []cgen.Tiling {
	if p.Aim().CompactKernels && !p.ShareKernels {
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
		pieces := tensor.CeilDiv(count, max(size/unitBytes, 1))
		blocks = append(blocks, tensor.CeilDiv(count, pieces))
		if pieces > 1 {
			blocks = append(blocks, tensor.CeilDiv(count, tensor.CeilDiv(pieces, p.Threads)*p.Threads))
		}
	}
	if p.Threads > 1 {
		blocks = append(blocks, tensor.CeilDiv(count, p.Threads), tensor.CeilDiv(count, tasksPerThread*p.Threads))
	}
	if p.SavesMemory() {
		blocks = append(blocks, 1, min(2, count), min(4, count))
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
