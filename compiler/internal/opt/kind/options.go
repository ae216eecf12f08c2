package kind

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/target"
)

// Tile is the part of a result that a kernel holds in registers. A strip has Rows pixels and one vector.
type Tile struct{ Rows, Vectors int }

// Tiles lists the register tiles that a tuned family can use on a target. The caller must not change the list.
func (f Family) Tiles(t *target.Target, isInteger bool) []Tile {
	return families[f].tiles(t, isInteger)
}

// CanFetch reports whether the family's tiles can ask for the lines of their images ahead.
func (f Family) CanFetch() bool { return families[f].canFetch }

// Each tile of a product leaves room for its shorter side and one more register.
var (
	tilesFor16Registers = []Tile{{4, 3}, {6, 2}, {5, 2}, {3, 4}, {8, 1}, {2, 5}, {2, 4}, {1, 8}, {1, 4}}
	tilesFor14Registers = []Tile{{5, 2}, {4, 2}, {3, 3}, {8, 1}, {2, 4}, {1, 8}, {1, 4}}
	tilesFor32Registers = []Tile{{8, 3}, {6, 4}, {7, 3}, {5, 4}, {4, 4}, {8, 2}, {8, 1}, {2, 8}, {1, 8}, {1, 4}}
	// Few layers have a round number of 16-lane vectors, so it takes more shapes to waste little.
	tilesFor16Lanes = slices.Concat(tilesFor32Registers, []Tile{{5, 5}, {4, 6}, {7, 2}})
	// Without dot products, a tile of 16 registers needs one more, for the products on their way to a sum.
	pairTilesFor16Registers = []Tile{{6, 2}, {5, 2}, {3, 3}, {4, 2}, {8, 1}, {2, 5}, {2, 4}, {1, 8}, {1, 4}}
)

func productTiles(t *target.Target, isInteger bool) []Tile {
	switch {
	case t.Registers < 16:
		return tilesFor14Registers
	case isInteger && t.Registers < 32 && !t.HasDotProducts:
		return pairTilesFor16Registers
	case t.Lanes >= 16:
		return tilesFor16Lanes
	case t.Registers >= 32:
		return tilesFor32Registers
	}
	return tilesFor16Registers
}

func strips(*target.Target, bool) []Tile {
	return []Tile{{4, 1}, {5, 1}, {6, 1}, {7, 1}, {8, 1}, {10, 1}, {14, 1}}
}
