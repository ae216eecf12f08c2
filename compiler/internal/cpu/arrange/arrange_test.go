package arrange

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
	"github.com/nnc/nnc/internal/testenv"
)

var seeds = flag.Uint64("seeds", testenv.Pick[uint64](12, 100), "how many graphs of each family to try")

func planOf(t *testing.T, g *graph.Graph, config decide.Config) (*Plan, []decide.Decision) {
	var err error
	config.Target, err = target.Parse("avx2")
	require.NoError(t, err)
	d := decide.New(config)
	require.NoError(t, passes.Optimize(t.Context(), g, passes.Config{Decider: d, Hurry: true}))
	plan, err := new(Memo).Arrange(g, d, schedule.NewPlanner(d.Config, 0, nil))
	require.NoError(t, err)
	return plan, d.Decisions()
}

// A machine follows a plan on plain bytes, with the interpreter for its kernels. Memory starts as NaN.
type machine struct {
	*testing.T
	memory map[*graph.Value][]byte
}

func (m machine) bytesOf(storage *graph.Value) []byte {
	if m.memory[storage] == nil {
		m.memory[storage] = bytes.Repeat([]byte{0xff}, storage.Bytes().Fix())
		if constant := storage.Constant(); constant != nil {
			m.copy(storage, 0, constant, true)
		}
	}
	return m.memory[storage]
}

// copy moves a tensor to or from where a value lies, so many bytes on.
func (m machine) copy(v *graph.Value, shift int, t *tensor.Tensor, stores bool) {
	size, memory := v.DType.Size(), m.bytesOf(v.Place.Storage)
	shape, strides, next := v.Shape.Fix(), sym.Shape(v.Place.Strides).Fix(), t.Data
	var visit func(axis, offset int)
	visit = func(axis, offset int) {
		if axis < len(shape) {
			for i := range shape[axis] {
				visit(axis+1, offset+i*strides[axis])
			}
			return
		}
		if element := memory[offset*size+shift:][:size:size]; stores {
			copy(element, next)
		} else {
			copy(next, element)
		}
		next = next[size:]
	}
	visit(0, v.Place.Offset.Fix())
}

func (m machine) run(n *graph.Node, shifts []int) {
	shifts = append(shifts, make([]int, len(n.Outputs)+len(n.Inputs))...)
	b := graph.NewBuilder("", nil)
	var inputs []*graph.Value
	var data []*tensor.Tensor
	for i, v := range n.Inputs {
		inputs, data = append(inputs, b.Input("", v.Type)), append(data, tensor.New(v.DType, v.Shape.Fix()))
		m.copy(v, shifts[len(n.Outputs)+i], data[i], false)
	}
	results, err := interp.Run(m.Context(), b.Finish(b.Node(n.Op, inputs...), nil), data)
	require.NoError(m, err)
	for i, v := range n.Outputs {
		require.Equal(m, v.Shape.Fix().Count(), results[i].Count())
		m.copy(v, shifts[i], results[i], true)
	}
}

func (m machine) runBands(g *band.Group) {
	if g.Overwrites {
		start := instr.HeadStart(g.Input.Bytes, g.Output.Bytes)
		both := make([]byte, start+g.Input.Bytes)
		copy(both[start:], m.memory[g.Input.Value])
		m.memory[g.Input.Value], m.memory[g.Output.Value] = both[start:], both
	}
	loop := g.Loop()
	for trip := range loop.Trips {
		for _, c := range loop.Calls {
			if turn := (trip - c.First) / c.Period; trip >= c.First && turn < c.Count && c.First+turn*c.Period == trip {
				shifts := slices.Clone(c.Strides)
				for i := range shifts {
					shifts[i] *= turn
				}
				m.run(c.Node, shifts)
			}
		}
		for _, c := range loop.Calls {
			if out := c.Node.Output().Place.Storage; !slices.Contains(loop.Kept, out) && out.Place == nil {
				delete(m.memory, out)
			}
		}
	}
}

func follow(t *testing.T, plan *Plan, c *randgraph.Case) (outputs []*tensor.Tensor) {
	m := machine{t, map[*graph.Value][]byte{}}
	for i, storage := range plan.Inputs {
		m.memory[storage] = c.Inputs[i].Data
	}
	for _, part := range plan.Parts {
		if part.Group != nil {
			m.runBands(part.Group)
		} else {
			m.run(plan.Steps[part.From].Node, nil)
		}
	}
	for i, storage := range plan.Outputs {
		outputs = append(outputs, &tensor.Tensor{Type: c.Want[i].Type, Data: m.bytesOf(storage)})
	}
	return outputs
}

// rareSeeds give graphs with what few others have.
var rareSeeds = map[string][]uint64{
	"quantized": {317, 325}, // a result of large elements takes the place of an input whose rows are not multiples
	"deep":      {1796},     // a convolution reads one part of a concatenation, and writes another
}

// The interpreter is much quicker than the C compiler, so this can try far more plans than difftest does.
func TestEveryPlanGivesTheGraphsResults(t *testing.T) {
	var choices strings.Builder
	for _, family := range randgraph.Families {
		count := *seeds
		if family.Name == "deep" {
			count *= 4
		}
		tried := slices.Clone(rareSeeds[family.Name])
		for seed := range count {
			tried = append(tried, seed)
		}
		for _, seed := range tried {
			t.Run(fmt.Sprintf("%s/%d", family.Name, seed), func(t *testing.T) {
				c, config := family.Generate(seed), decide.Config{Objective: decide.Memory, Goal: int(seed % 2)}
				if seed%3 > 0 {
					config.Advisor = advisor.Random(seed)
				}
				plan, decisions := planOf(t, c.Graph, config)
				require.NoError(t, c.Check(follow(t, plan, c)), "%s\n%v", c.Graph, decisions)
				for _, d := range decisions {
					choices.WriteString(d.Choice + " ")
				}
			})
		}
	}
	for option := range strings.FieldsSeq("/overwriting /strips /recompute /statistics /lazy /apart items1") {
		require.True(t, strings.Contains(choices.String(), option), "no plan had %s", option)
	}
}
