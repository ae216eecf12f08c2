package randgraph

import (
	"context"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// OpenCase is a graph with open extents. Its own inputs and outputs are those of the scope's example.
type OpenCase struct {
	*Case
	Scope *sym.Scope
	// Points are other values of the symbols that the graph takes, with 0 and 1 among them where it takes those.
	Points [][]int

	source    *graph.Graph // Graph as it was made
	generator *generator
	recipes   []recipe
}

// GenerateOpen returns the same case for the same seed. It has at most so many points.
func (f Family) GenerateOpen(seed uint64, points int) *OpenCase {
	g := f.generator(seed)
	g.scope = sym.NewScope()
	c := &OpenCase{Case: f.generate(g), Scope: g.scope, generator: g}
	c.source = c.Graph.Clone()
	for _, v := range c.Graph.Inputs {
		c.recipes = append(c.recipes, g.recipes[v])
	}
	example := c.Scope.Example()
	mostElements := 3 * max(c.elementsAt(example), 20_000)
	for try := 0; try < 8*points && len(c.Points) < points; try++ {
		point := g.point(example, try)
		isNew := !slices.ContainsFunc(c.Points, func(other []int) bool { return slices.Equal(other, point) })
		if isNew && !slices.Equal(point, example) && c.Allows(point) && c.elementsAt(point) <= mostElements {
			c.Points = append(c.Points, point)
		}
	}
	return c
}

// point returns all ones first, then a zero among other values, and then values near the example and far from it.
func (g *generator) point(example []int, try int) []int {
	point := make([]int, len(example))
	for i, value := range example {
		point[i] = pick(g, 1, g.between(2, 4), value+pick(g, -1, 0, 1), g.extent(2*value), g.extent(2*value), g.extent(70))
		if try == 0 {
			point[i] = 1
		}
	}
	if try%8 == 1 && len(point) > 0 {
		point[g.random.IntN(len(point))] = 0
	}
	return point
}

func (c *OpenCase) elementsAt(point []int) (elements int) {
	for _, n := range c.source.Nodes {
		for _, v := range slices.Concat(n.Inputs, n.Outputs) {
			elements += v.Count().At(point)
		}
	}
	return elements
}

// Allows reports whether a point passes the guards that the scope has by now.
func (c *OpenCase) Allows(point []int) bool {
	return !slices.ContainsFunc(c.Scope.Guards(), func(g sym.Guard) bool { return !g.Holds(point) })
}

// At returns the graph as it was made, at a point that the scope allows, with new inputs. It returns nil if that has no
// outputs to compare with, because an index is out of range there.
func (c *OpenCase) At(ctx context.Context, point []int) (*Case, error) {
	g, err := c.source.At(point)
	if err != nil {
		return nil, err
	}
	fixed := &Case{Graph: g, tolerances: c.tolerances}
	for i, v := range g.Inputs {
		fixed.Inputs = append(fixed.Inputs, c.recipes[i](v.Shape.Fix(), func(x sym.Int) int { return x.At(point) }))
	}
	if fixed.Want, err = interp.Run(ctx, g, fixed.Inputs); err != nil && strings.Contains(err.Error(), "out of range") {
		return nil, nil
	}
	return fixed, err
}
