package difftest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
	"github.com/nnc/nnc/compiler/internal/test/stages"
	"github.com/nnc/nnc/internal/testenv"
)

const pointsForEachGraph = 6

// share counts the shapes that graphs take, and those of them that their plans serve.
type share struct{ taken, served atomic.Int64 }

func (s *share) add(isServed bool) {
	if s.taken.Add(1); isServed {
		s.served.Add(1)
	}
}

// check says nothing of a few shapes, as when one graph is repeated.
func (s *share) check(t *testing.T, which string, least float64) {
	taken, served := s.taken.Load(), s.served.Load()
	t.Logf("the guards allow %d of %d shapes %s", served, taken, which)
	if taken >= 30 {
		assert.GreaterOrEqual(t, float64(served)/float64(taken), least, "shapes %s", which)
	}
}

// coverage keeps guards honest: a plan that served only its example would pass every comparison.
type coverage struct{ withZero, withOne, far, others share }

// newCoverage checks the shares when the test and its subtests have ended. Lowering serves fewer shapes with a 0 than
// the passes do, since a sum over nothing needs another kernel.
func newCoverage(t *testing.T, leastWithZero float64) *coverage {
	c := &coverage{}
	t.Cleanup(func() {
		c.withZero.check(t, "with a 0", leastWithZero)
		c.withOne.check(t, "with a 1", 0.8)
		c.far.check(t, "far from the usual", 0.8)
		c.others.check(t, "with neither", 0.8)
	})
	return c
}

// count notes which of a graph's points pass the guards so far.
func (v *coverage) count(c *randgraph.OpenCase) {
	for _, point := range c.Points {
		switch isAllowed := c.Allows(point); {
		case slices.Contains(point, 0):
			v.withZero.add(isAllowed)
		case slices.ContainsFunc(point, randgraph.IsFar):
			v.far.add(isAllowed)
		case slices.Contains(point, 1):
			v.withOne.add(isAllowed)
		default:
			v.others.add(isAllowed)
		}
	}
}

// eachPoint visits the example, and the other points that pass the guards so far.
func eachPoint(t *testing.T, c *randgraph.OpenCase, visit func(point []int, fixed *randgraph.Case)) {
	visit(c.Scope.Example(), c.Case)
	for _, point := range c.Points {
		if !c.Allows(point) {
			t.Logf("%v does not pass %v", point, c.Scope.Conditions())
			continue
		}
		fixed, err := c.At(t.Context(), point)
		require.NoError(t, err, "at %v", point)
		if fixed != nil {
			visit(point, fixed)
		}
	}
}

func TestPassesKeepResultsAtEveryOpenShape(t *testing.T) {
	covered := newCoverage(t, 0.8)
	count := testenv.Pick[uint64](8, 60)
	eachCase(t, randgraph.Families, count, func(t *testing.T, family randgraph.Family, seed uint64) {
		machine, err := target.Parse([]string{"avx2", "avx512", "neon", "portable"}[seed/8%4])
		require.NoError(t, err)
		c, decider := family.GenerateOpen(seed, pointsForEachGraph), decide.New(settings(family, seed, machine))
		source := c.Graph.String()
		require.NoError(t, passes.Optimize(t.Context(), c.Graph, passes.Config{Decider: decider}), source)
		covered.count(c)
		eachPoint(t, c, func(point []int, fixed *randgraph.Case) {
			story := fmt.Sprintf("at %v\n%s\nbecame\n%s", point, source, c.Graph)
			optimized, err := c.Graph.At(point)
			require.NoError(t, err, story)
			got, err := interp.Run(t.Context(), optimized, fixed.Inputs)
			require.NoError(t, err, story)
			require.NoError(t, fixed.Check(got), story)
		})
	})
}

// This needs neither a C compiler nor the interpreter, so it can try many shapes, on every instruction set.
func TestMemoryIsWellPlannedAtEveryOpenShape(t *testing.T) {
	covered, count := newCoverage(t, 0.5), testenv.Pick[uint64](8, 60)
	eachCase(t, randgraph.Families, count, func(t *testing.T, family randgraph.Family, seed uint64) {
		machine, err := target.Parse([]string{"avx2", "avx512", "neon", "portable"}[seed/2%4])
		require.NoError(t, err)
		c := family.GenerateOpen(seed, pointsForEachGraph)
		if seed%2 == 1 {
			require.NoError(t, c.MoveToAnEdge(t.Context(), seed/2))
		}
		source := c.Graph.String()
		program, err := compile(t.Context(), c.Graph, settings(family, seed, machine))
		require.NoError(t, err, "at %v\n%s", c.Scope.Example(), source)
		if seed%2 == 0 {
			covered.count(c)
		}
		guards := c.Scope.Guards()
		story := fmt.Sprintf("under %v\n%s\n%s", c.Scope.Conditions(), c.Graph, program)
		require.Len(t, c.Scope.Guards(), len(guards), "printing must not change the plan %s", story)
		for _, point := range slices.Concat(c.Points, c.AnyPoints(30)) {
			if c.Allows(point) {
				// Move also checks the guards that were left out as following from the others.
				require.NoError(t, c.Scope.Move(point), story)
				require.NoError(t, errors.Join(c.Graph.Verify(), program.Verify()), "at %v %s", point, story)
			}
		}
	})
}

// Guard pages also stop the masked accesses that the sanitizers do not see.
func TestOneProgramServesEveryOpenShape(t *testing.T) {
	for _, way := range []struct {
		name        string
		isSanitized bool
		families    []randgraph.Family
		count       uint64
	}{
		{"sanitizers", *sanitize, someFamilies(3), testenv.Pick[uint64](1, 2)},
		{"pages", false, randgraph.Families, testenv.Pick[uint64](1, 10)},
	} {
		t.Run(way.name, func(t *testing.T) {
			tools, covered := toolchain(t, way.isSanitized), newCoverage(t, 0.5)
			eachCase(t, way.families, way.count, func(t *testing.T, family randgraph.Family, seed uint64) {
				c := family.GenerateOpen(seed, pointsForEachGraph)
				checkOpen(t, tools, c, settings(family, seed, tools.Target))
				covered.count(c)
			})
		})
	}
}

// The shapes that a model's first plan refuses get plans of their own, whose examples have extents of 0 and 1.
func TestPlansMadeAtAZeroOrAOneAreRight(t *testing.T) {
	tools := toolchain(t, false)
	eachCase(t, someFamilies(4), testenv.Pick[uint64](1, 4), func(t *testing.T, family randgraph.Family, seed uint64) {
		c := family.GenerateOpen(seed, pointsForEachGraph)
		require.NoError(t, c.MoveToAnEdge(t.Context(), seed))
		checkOpen(t, tools, c, settings(family, seed, tools.Target))
	})
}

// checkOpen compiles a graph once, and runs that program wherever its guards allow.
func checkOpen(t *testing.T, tools *cc.Toolchain, c *randgraph.OpenCase, config decide.Config) {
	source := c.Graph.String()
	program, err := compile(t.Context(), c.Graph, config)
	require.NoError(t, err, source)
	built := build(t, tools, program, c.Scope, config.Threads)
	story := fmt.Sprintf("under %v\n%s\n%s", c.Scope.Conditions(), c.Graph, program)

	points := slices.Concat(c.Points, c.AnyPoints(40))
	for i, isTaken := range built.takes(t, points) {
		require.Equal(t, c.Allows(points[i]), isTaken, "whether the runtime takes %v %s", points[i], story)
	}
	eachPoint(t, c, func(point []int, fixed *randgraph.Case) {
		built.check(t, point, fixed, fmt.Sprintf("at %v %s", point, story))
	})
}

// At their usual values these extents have a product that no int holds.
func TestATensorMayHaveManyOpenExtents(t *testing.T) {
	scope, b := sym.NewScope(), graph.NewBuilder("many", nil)
	var shape sym.Shape
	for axis := range 10 {
		shape = append(shape, scope.Symbol(fmt.Sprint("x", axis), sym.AnyExtent, 2, 128))
	}
	x := b.Apply(graph.Tanh, b.Input("x", sym.Type{DType: tensor.Float32, Shape: shape}))
	y := b.Node(graph.Softmax{Axis: 9}, b.MatMul(x, b.Transpose(x, 0, 1, 2, 3, 4, 5, 6, 7, 9, 8)))[0]
	_, err := compile(t.Context(), b.Finish([]*graph.Value{y}, nil), decide.Config{Target: target.Host(), Threads: 2})
	require.NoError(t, err)
}

// A guard such as h * w = 12 solves for no symbol, so the product stays open, and its usual value is not 12.
func TestWeightsArePackedAtTheirOwnExtents(t *testing.T) {
	const area = 12
	window := func(groups int) graph.Conv { return graph.Conv{Window: graph.NewWindow(1, 3), Groups: groups} }
	tools := toolchain(t, false)
	for _, usual := range []int{2, 50} {
		scope, b := sym.NewScope(), graph.NewBuilder("flattened", nil)
		h, w := scope.Symbol("h", sym.AnyExtent, 3, usual), scope.Symbol("w", sym.AnyExtent, 4, usual)
		x := b.Input("x", sym.Type{DType: tensor.Float32, Shape: sym.Dims(5, h, w)})
		flat := b.Reshape(x, sym.Dims(5, sym.Mul(h, w)))
		image := b.Reshape(b.Transpose(flat, 1, 0), sym.Dims(1, sym.Mul(h, w), 1, 5))
		bias := b.Reshape(b.SliceAxis(image, 3, sym.Of(0), 1, sym.Of(1)), sym.Dims(1, sym.Mul(h, w), 1, 1))
		product := b.MatMul(flat, weight(b, 1, area, area))
		source := b.Finish([]*graph.Value{
			product,
			b.Add(flat, b.MatMul(product, weight(b, 2, area, area))),
			b.Node(window(area), image, weight(b, 3, area, 1, 1, 3))[0],
			b.Add(bias, b.Node(window(1), image, weight(b, 4, area, area, 1, 3))[0]),
		}, nil)
		program, err := compile(t.Context(), source.Clone(), decide.Config{Target: tools.Target, Threads: 1})
		require.NoError(t, err)
		built := build(t, tools, program, scope, 1)

		for _, point := range [][]int{{3, 4}, {2, 6}} {
			input := tensor.New(tensor.Float32, tensor.Shape{5, point[0], point[1]})
			for i := range input.Count() {
				input.SetFloat(i, float64(i%7))
			}
			fixed, err := source.At(point)
			require.NoError(t, err)
			want, err := interp.Run(t.Context(), fixed, []*tensor.Tensor{input})
			require.NoError(t, err)
			got, err := built.runPlanned(t, point, []*tensor.Tensor{input})
			require.NoError(t, err)
			require.NoError(t, stages.Compare(got, want, 1e-4, 1e-4), "at %v", point)
		}
	}
}

func TestLargeWeightsOnASignalOfOpenLengthAreNotTransformed(t *testing.T) {
	for _, length := range []sym.Int{sym.Of(512), sym.NewScope().Symbol("length", sym.AnyExtent, 512, 512)} {
		b := graph.NewBuilder("signal", nil)
		x := b.Input("x", sym.Type{DType: tensor.Float32, Shape: sym.Dims(1, 256, length)})
		y := b.Node(graph.Conv{Window: graph.NewWindow(5), Groups: 1}, x, weight(b, 1, 256, 256, 5))
		program, err := compile(t.Context(), b.Finish(y, nil), decide.Config{Target: target.Host(), Threads: 1})
		require.NoError(t, err)
		require.Equal(t, length.IsConst(), strings.Contains(program.String(), "winograd"), "%s", program)
	}
}
