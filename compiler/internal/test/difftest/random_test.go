package difftest

import (
	"context"
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
	"github.com/nnc/nnc/internal/testenv"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", 0, "how many graphs of each family to try, if not each test's own number")
)

type caseTest func(t *testing.T, family randgraph.Family, seed uint64)

// eachCase runs a subtest named FAMILY/SEED for each random graph.
func eachCase(t *testing.T, families []randgraph.Family, count uint64, test caseTest) {
	if *seeds > 0 {
		count = *seeds
	}
	for _, family := range families {
		for seed := *first; seed < *first+count; seed++ {
			t.Run(fmt.Sprintf("%s/%d", family.Name, seed), func(t *testing.T) {
				t.Parallel()
				defer func() {
					if bug := recover(); bug != nil {
						t.Errorf("panic: %v\n%s\n%s", bug, debug.Stack(), family.Generate(seed).Graph)
					}
				}()
				test(t, family, seed)
			})
		}
	}
}

// someFamilies returns a few in a quick run, and otherwise all.
func someFamilies(few int) []randgraph.Family {
	if *seeds > 0 {
		return randgraph.Families
	}
	return testenv.Sample(few, randgraph.Families)
}

// settings are mostly a random advisor, and otherwise each way to use the heuristics.
// Families start at different points, so that one seed of each covers them all.
func settings(family randgraph.Family, seed uint64, machine *target.Target) decide.Config {
	seed += uint64(slices.IndexFunc(randgraph.Families, func(f randgraph.Family) bool { return f.Name == family.Name }))
	config := decide.Config{Target: machine, Threads: 1 + int(seed%3), Objective: decide.Speed}
	switch seed % 8 {
	case 3, 7:
	case 5:
		config.ShareKernels = true
	default:
		config.Advisor = advisor.Random(seed)
	}
	if seed%7 < 2 {
		config.Objective = decide.Size
	} else if seed%7 < 4 {
		config.Objective, config.Goal = decide.Memory, int(seed%2)
	}
	// Small caches make these small graphs span several blocks, bands and parts of a batch.
	if seed%5 < 2 {
		config.Target = new(*machine)
		config.Target.L1, config.Target.L2 = 8<<10, []int{1 << 10, 32 << 10}[seed%5]
	}
	return config
}

func compile(ctx context.Context, g *graph.Graph, config decide.Config) (*instr.Program, error) {
	decider := decide.New(config)
	if err := passes.Optimize(ctx, g, passes.Config{Decider: decider}); err != nil {
		return nil, err
	}
	program, err := lower.Lower(g, decider)
	if err != nil {
		return nil, err
	}
	program.PlanArena()
	return program, program.Verify()
}

func allC(p *instr.Program, scope *sym.Scope, threads int) string {
	var text strings.Builder
	for _, kernel := range p.Kernels() {
		text.WriteString(kernel.Source)
	}
	encoded := encode(p, scope, threads, p.Buffers(instr.Weights))
	return text.String() + encoded.C("table") + crt.ArrayC("terms", encoded.Terms)
}

// This needs no C compiler, so it can try many more graphs, on every instruction set.
func TestPassesKeepResultsAndEqualInputsGiveEqualC(t *testing.T) {
	eachCase(t, randgraph.Families, 20, func(t *testing.T, family randgraph.Family, seed uint64) {
		machine, err := target.Parse([]string{"avx2", "avx512", "neon", "portable"}[seed/8%4])
		require.NoError(t, err)
		c, config := family.Generate(seed), settings(family, seed, machine)
		twin, source := c.Graph.Clone(), c.Graph.String()
		program, err := compile(t.Context(), c.Graph, config)
		require.NoError(t, err, source)
		got, err := interp.Run(t.Context(), c.Graph, c.Inputs)
		require.NoError(t, err, source)
		require.NoError(t, c.Check(got), "%s\nbecame\n%s", source, c.Graph)

		again, err := compile(t.Context(), twin, config)
		require.NoError(t, err, source)
		require.Equal(t, allC(program, nil, config.Threads), allC(again, nil, config.Threads), source)
	})
}

func TestCompiledCodeAgreesWithTheInterpreter(t *testing.T) {
	tools := toolchain(t, *sanitize)
	eachCase(t, someFamilies(4), testenv.Pick[uint64](1, 2), func(t *testing.T, family randgraph.Family, seed uint64) {
		checkCompiled(t, tools, family.Generate(seed), settings(family, seed, tools.Target))
	})
}

// Building as users do is quicker than with the sanitizers, and shares kernels with the other tests.
func TestAnyAdviceGivesARightProgram(t *testing.T) {
	tools := toolchain(t, false)
	count := testenv.Pick[uint64](1, 20)
	eachCase(t, randgraph.Families, count, func(t *testing.T, family randgraph.Family, seed uint64) {
		config := settings(family, seed, tools.Target)
		config.Advisor = advisor.Random(^seed) // not the advice that the other tests give this graph
		checkCompiled(t, tools, family.Generate(seed), config)
	})
}

// A goal of one byte brings out the leanest plans, whatever they cost.
func TestPlansForLittleMemoryAreRight(t *testing.T) {
	tools := toolchain(t, *sanitize && testenv.Pick(false, true))
	eachCase(
		t,
		randgraph.Families,
		testenv.Pick[uint64](1, 6),
		func(t *testing.T, family randgraph.Family, seed uint64) {
			config := settings(family, seed, tools.Target)
			config.Objective, config.Goal, config.ShareKernels = decide.Memory, oneIf(seed%3 != 2), false
			checkCompiled(t, tools, family.Generate(seed), config)
		},
	)
}

func oneIf(condition bool) int { return map[bool]int{true: 1}[condition] }

func checkCompiled(t *testing.T, tools *cc.Toolchain, c *randgraph.Case, config decide.Config) {
	program, err := compile(t.Context(), c.Graph, config)
	require.NoError(t, err)
	build(t, tools, program, nil, config.Threads).check(t, nil, c, fmt.Sprintf("%s\n%s", c.Graph, program))
}

func (e executable) check(t *testing.T, point []int, c *randgraph.Case, story string) {
	apart, err := e.runApart(t, point, c.Inputs)
	require.NoError(t, err, story)
	require.NoError(t, c.Check(apart), story)
	planned, err := e.runPlanned(t, point, c.Inputs)
	require.NoError(t, err, story)
	require.NoError(t, c.Check(planned), "only in the arena, on %d threads\n%s", e.planned.Threads, story)
}
