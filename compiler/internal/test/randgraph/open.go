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

	source    *graph.Graph // Graph as it was made, with more outputs
	generator *generator
	recipes   []recipe
}

// GenerateOpen returns the same case for the same seed. It has at most so many points near the example, and then some
// that are far from it.
func (f Family) GenerateOpen(seed uint64, points int) *OpenCase {
	g := f.generator(seed)
	g.scope = sym.NewScope()
	c := &OpenCase{Case: f.generate(g), Scope: g.scope, generator: g}
	c.source = c.Graph.Clone()
	for _, n := range c.source.Nodes {
		// A program may report a bad index even where no output needs the element, so the interpreter must look too.
		switch n.Op.(type) {
		case graph.Gather, graph.Scatter:
			c.source.Outputs = append(c.source.Outputs, n.Output())
			c.source.OutputNames = append(c.source.OutputNames, "")
		}
	}
	for _, v := range c.Graph.Inputs {
		c.recipes = append(c.recipes, g.recipes[v])
	}
	example := c.Scope.Example()
	mostElements := 3 * max(c.workAt(example).elements, 20_000)
	for try := 0; try < 8*points && len(c.Points) < points; try++ {
		if point := g.point(example, try); c.isNew(point) && c.workAt(point).elements <= mostElements {
			c.Points = append(c.Points, point)
		}
	}
	for _, symbol := range g.random.Perm(len(example))[:min(len(example), farPoints)] {
		c.addFarPoint(symbol)
	}
	return c
}

func (c *OpenCase) isNew(point []int) bool {
	isSame := func(other []int) bool { return slices.Equal(other, point) }
	return !slices.ContainsFunc(c.Points, isSame) && !isSame(c.Scope.Example()) && c.Allows(point)
}

// The most far points of a graph, and the most work at each.
const (
	farPoints   = 2
	farElements = 6 * maxElements
	farProducts = maxProducts
)

// IsFar reports whether a symbol's value is beyond what plans are tuned for.
func IsFar(value int) bool { return value > usualExtent }

// addFarPoint makes one symbol larger than any block if the interpreter can afford that, and else as large as it can.
func (c *OpenCase) addFarPoint(symbol int) {
	g := c.generator
	for value := pick(g, g.between(300, 1100), g.between(4100, 9000)); IsFar(value); value = value * 3 / 4 {
		point := c.Scope.Example()
		for i, example := range point {
			point[i] = min(example, pick(g, example, g.between(1, 9), g.between(2, 5)))
		}
		if point[symbol] = value; !c.isNew(point) {
			continue
		}
		if work := c.workAt(point); work.elements <= farElements && work.products <= farProducts {
			c.Points = append(c.Points, point)
			return
		}
	}
}

// AnyPoints returns values of the symbols that need not pass any guard. The last is out of its symbol's range.
func (c *OpenCase) AnyPoints(count int) (points [][]int) {
	for try := range count {
		points = append(points, c.generator.point(c.Scope.Example(), try))
	}
	if last := points[count-1]; len(last) > 0 {
		last[len(last)-1] = sym.AnyExtent.High + 1
	}
	return points
}

// MoveToAnEdge makes the example one of the points that have a 0 or a 1, if there is one.
func (c *OpenCase) MoveToAnEdge(ctx context.Context, choice uint64) error {
	edges := slices.DeleteFunc(slices.Clone(c.Points), func(point []int) bool { return slices.Min(point) > 1 })
	if len(edges) == 0 {
		return nil
	}
	edge := edges[choice%uint64(len(edges))]
	fixed, err := c.At(ctx, edge)
	if fixed == nil || err != nil {
		return err
	}
	// The plan will hold the example's zeros and ones fixed, so these are the points that it may still serve.
	for _, point := range c.Points {
		point = slices.Clone(point)
		for i, value := range edge {
			if value <= 1 {
				point[i] = value
			}
		}
		if c.isNew(point) {
			c.Points = append(c.Points, point)
		}
	}
	c.Inputs, c.Want = fixed.Inputs, fixed.Want
	return c.Scope.Move(edge)
}

// point returns all ones first, then a zero among other values, and then values near the example and far from it.
func (g *generator) point(example []int, try int) []int {
	point := make([]int, len(example))
	for i, value := range example {
		value = max(value, 1)
		point[i] = pick(g, 1, g.between(2, 4), value+pick(g, -1, 0, 1),
			g.extent(2*value), g.extent(2*value), g.extent(70))
		if try == 0 {
			point[i] = 1
		}
	}
	if try%8 == 1 && len(point) > 0 {
		point[g.random.IntN(len(point))] = 0
	}
	return point
}

// work is what the interpreter must do, outside regions.
type work struct{ elements, products int }

func (c *OpenCase) workAt(point []int) (w work) {
	for _, n := range c.source.Nodes {
		for _, v := range slices.Concat(n.Inputs, n.Outputs) {
			w.elements += v.Count().At(point)
		}
		switch graph.CoreOf(n).(type) {
		case graph.Conv:
			w.products += sym.Mul(n.Output().Count(), n.Inputs[1].Shape[1:].Count()).At(point)
		case graph.MatMul:
			w.products += sym.Mul(n.Output().Count(), n.Inputs[0].Shape[n.Inputs[0].Rank()-1]).At(point)
		}
	}
	return w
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
	want, err := interp.Run(ctx, g, fixed.Inputs)
	if err != nil && strings.Contains(err.Error(), "out of range") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	fixed.Want = want[:len(c.Want)]
	return fixed, nil
}
