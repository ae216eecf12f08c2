package driver

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
)

// One Recall sees many graphs here, so that calls which differ in any one respect meet in it.
func TestRecalledCallsAreThoseThatLoweringWouldMake(t *testing.T) {
	c, err := NewCompiler(Config{Threads: 2})
	require.NoError(t, err)
	recall, seeds := new(lower.Recall), uint64(12)
	if testing.Short() {
		seeds = 2
	}
	for _, family := range randgraph.Families {
		for seed := range seeds {
			g, folder := family.Generate(seed).Graph, interp.NewFolder()
			plan := func(recall *lower.Recall) []any {
				lowering := Lowering{Graph: g.Clone(), Folder: folder, ShareKernels: true, Recall: recall}
				lowered, err := c.Lower(t.Context(), lowering)
				require.NoError(t, err)
				plan := new(Plan)
				(&Planner{Compiler: c}).encode(plan, lowered.Program)
				return []any{plan.Table, packed(t, plan.fresh)}
			}
			want := plan(nil)
			for range 2 {
				require.Equal(t, want, plan(recall), g.Name)
			}
		}
	}
}

func packed(t *testing.T, segment *weights.Segment) []byte {
	memory := make([]byte, segment.Size)
	require.NoError(t, segment.Pack(t.Context(), memory, nil))
	return memory
}

func TestWithNoSpareCoreShapesAreLoweredInBatches(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	d := newDense()
	s := d.open(t, Config{Threads: 2})
	var ahead []int
	for rows := 10; rows <= 40; rows += 2 {
		d.check(t.Context(), t, s, rows)
		ahead = append(ahead, len(s.planner.foresight.pending))
	}
	assert.Equal(t, []int{0, 0, 0, 2, 1, 4, 3, 2, 1, 8, 7, 6, 5, 4, 3, 2}, ahead)
	assert.EqualValues(t, 1+16+2, d.imports.Load(), "the first shape twice, each other once, and those still ahead")
}
