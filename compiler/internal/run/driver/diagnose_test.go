package driver

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/run/diagnose"
)

// shiftedLog is -log(softmax(tanh(x)) - shift).
func shiftedLog(shift float64) (*graph.Graph, []*tensor.Tensor) {
	input := tensor.Of(tensor.Shape{1, 4}, []float32{-1, 0.5, 1, 2})
	b := graph.NewBuilder("steps", nil)
	x := b.Input("x", sym.TypeOf(input.Type))
	step := func(name string, build func() *graph.Value) {
		b.Sources = []string{name}
		x = build()
		x.Name = name + "_output"
	}
	step("squash", func() *graph.Value { return b.Apply(graph.Tanh, x) })
	step("share", func() *graph.Value { return b.Node(graph.Softmax{Axis: 1}, x)[0] })
	step("log", func() *graph.Value { return b.Apply(graph.Log, b.Sub(x, b.Scalar(x, shift))) })
	step("negate", func() *graph.Value { return b.Apply(graph.Neg, x) })
	return b.Finish([]*graph.Value{x}, nil), []*tensor.Tensor{input}
}

func TestDiagnoseFindsTheFirstNaNAndOtherwiseNothing(t *testing.T) {
	for shift, want := range map[float64][]string{
		0: nil,
		1: {`node "log" is the first to yield NaN, in the interpreter too`},
	} {
		g, inputs := shiftedLog(shift)
		s, err := NewSession(sourceOf(g), Config{})
		require.NoError(t, err)
		findings, err := s.Diagnose(t.Context(), inputs)
		require.NoError(t, err)
		require.Equal(t, want, findings)
		require.NoError(t, s.Close())
	}
}

// explainPlanted diagnoses shiftedLog, with faults planted after passes and in calls.
func explainPlanted(t *testing.T, a advisor.Advisor, afterPass func(passes.Report), inCall func(*instr.Call)) string {
	g, inputs := shiftedLog(0)
	c, err := NewCompiler(Config{Advisor: a, Threads: 1})
	require.NoError(t, err)
	p, err := c.NewPlanner(sourceOf(g))
	require.NoError(t, err)
	l := newLoader(p)
	defer func() { require.NoError(t, l.close()) }()

	subject := diagnose.Subject{Graph: g, Inputs: inputs}
	subject.Decide, err = c.decideConfig(t.Context(), "")
	require.NoError(t, err)
	subject.Passes.Observe = func(r passes.Report) error {
		afterPass(r)
		return nil
	}
	subject.Execute = func(
		ctx context.Context, program *instr.Program, inputs []*tensor.Tensor,
	) ([]*tensor.Tensor, error) {
		for _, call := range program.Calls() {
			inCall(call)
		}
		return l.runOnce(ctx, program, inputs)
	}
	findings, _, err := diagnose.Explain(t.Context(), subject)
	require.NoError(t, err)
	return strings.Join(findings, "\n")
}

func TestDiagnoseFindsAPlantedPass(t *testing.T) {
	findings := explainPlanted(t, nil, func(r passes.Report) {
		for _, n := range r.Graph.Nodes {
			if r.Pass == "cse" && n.Label() == "share" {
				n.Op = graph.Softmax{Axis: 0}
			}
		}
	}, func(*instr.Call) {})
	require.Contains(t, findings, "pass cse changes the results\n"+
		`tensor "share_output", from node "share", is the first to differ after it: `+
		`element 0 of float32[1,4] is 1, not`)
}

// The fault is only in the baked or only in the shared form of a kernel, so one inlining decision brings it in.
func TestDiagnoseFindsAPlantedKernelAndItsDecision(t *testing.T) {
	plant := func(isFaulty func(*instr.Call) bool) func(*instr.Call) {
		return func(call *instr.Call) {
			if isFaulty(call) {
				call.Kernel = &instr.Kernel{
					Name: call.Kernel.Name, Source: strings.ReplaceAll(call.Kernel.Source, "vtanh(", "verf("),
				}
			}
		}
	}
	isBaked := func(call *instr.Call) bool { return len(call.Params) == 0 }
	contrary := advisor.Func(func(q *advisor.Query) (int, error) {
		if q.Schema.Kind == "inlining" && !strings.HasSuffix(q.Site, ")") {
			return 1 - q.Default, nil
		}
		return q.Default, nil
	})
	var all string
	for _, a := range []advisor.Advisor{nil, contrary} {
		for _, baked := range []bool{true, false} {
			isFaulty := func(call *instr.Call) bool { return isBaked(call) == baked }
			findings := explainPlanted(t, a, func(passes.Report) {}, plant(isFaulty))
			if all += findings; findings != "" {
				require.Contains(t, findings, `the code for node "squash" is the first to differ from the interpreter`)
			}
		}
	}
	require.Contains(t, all, `the results are right if the inlining decision at "squash" is`)
	require.Contains(t, all, `the results go wrong with the inlining decision at "squash"`)
}

func TestDumpKeepsEachPlanApart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ir")
	c, err := NewCompiler(Config{DumpDir: dir})
	require.NoError(t, err)
	for _, plan := range []string{"plan1", "plan2"} {
		g, _ := shiftedLog(math.Pi)
		imported := g.String()
		lowered, err := c.Lower(t.Context(), Lowering{Graph: g})
		require.NoError(t, err)
		for pattern, want := range map[string]string{
			"00-import.txt": imported, "*-layout.dot": g.Dot(), "*-program.txt": lowered.String(),
		} {
			paths, err := filepath.Glob(filepath.Join(dir, plan, pattern))
			require.NoError(t, err)
			require.Len(t, paths, 1)
			text, err := os.ReadFile(paths[0])
			require.NoError(t, err)
			require.Equal(t, want, string(text))
		}
	}
}
