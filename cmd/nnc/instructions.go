package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/units"
)

// instructionReport is what bench gives for a microcontroller.
type instructionReport struct {
	Model        string              `json:"model"`
	Inputs       []portReport        `json:"inputs"`
	Instructions int                 `json:"instructions"`
	StackTouched int                 `json:"stack_touched_bytes"`
	Device       *compiler.DeviceUse `json:"device"`
	Layers       []layerInstructions `json:"layers,omitempty"` // in order
}

// layerInstructions adds up the calls that compute the same nodes, as those of a layer's bands do.
type layerInstructions struct {
	Nodes        []string `json:"nodes"`
	Summary      string   `json:"summary"`
	Instructions int      `json:"instructions"`
}

func countInstructions(
	call *cli.Call, model *compiler.Model, plan *compiler.Plan, inputs []*compiler.Tensor, profiles bool,
) (*instructionReport, error) {
	run, err := model.Emulate(call.Context, inputs...)
	if err != nil {
		return nil, err
	}
	report := &instructionReport{
		Model: call.Args[0], Inputs: reportPorts(plan.Inputs), Instructions: run.Instructions,
		StackTouched: run.StackBytes, Device: plan.Device,
	}
	if !profiles {
		return report, nil
	}
	calls, err := model.Profile(call.Context, inputs...)
	for _, c := range calls {
		at := slices.IndexFunc(report.Layers, func(l layerInstructions) bool {
			return slices.Equal(l.Nodes, c.Nodes) && (l.Summary == "move") == (c.Summary == "move")
		})
		if at < 0 {
			at, report.Layers = len(
				report.Layers,
			), append(
				report.Layers,
				layerInstructions{Nodes: c.Nodes, Summary: c.Summary},
			)
		}
		report.Layers[at].Instructions += c.Instructions
	}
	return report, err
}

func printInstructions(call *cli.Call, r *instructionReport, plan *compiler.Plan) {
	call.Printf("%s on %s\n", r.Model, describeInputs(plan))
	call.Printf("%d instructions on an emulated %s, touching %s of stack\n",
		r.Instructions, r.Device.Core, units.Bytes(r.StackTouched))
	call.Printf("These are instructions, not cycles: a real core takes longer for loads, branches and slow flash.\n")
	call.Printf("\n%s", cli.Table(deviceRows(plan)))
	if r.Layers == nil {
		return
	}
	rows := [][]string{{"instructions", " share", "first node", "kernel"}}
	for _, l := range r.Layers {
		share := 100 * float64(l.Instructions) / float64(r.Instructions)
		rows = append(
			rows,
			[]string{fmt.Sprintf("%12d", l.Instructions), fmt.Sprintf("%5.1f%%", share), firstNode(l.Nodes), l.Summary},
		)
	}
	call.Printf("\n%s", cli.Table(rows))
}

func deviceRows(plan *compiler.Plan) [][]string {
	d := plan.Device
	ram := fmt.Sprintf(
		"%s: %s of arena, %s of inputs and outputs",
		units.Bytes(d.RAMBytes),
		units.Bytes(plan.ArenaBytes),
		units.Bytes(d.PortBytes),
	)
	if d.StateBytes > 0 {
		ram += fmt.Sprintf(", %s of state", units.Bytes(d.StateBytes))
	}
	rows := [][]string{
		{"  flash", fmt.Sprintf("%s: %s of weights, %s of code in %d calls of %d kernels", units.Bytes(d.FlashBytes),
			units.Bytes(plan.WeightBytes), units.Bytes(plan.CodeBytes), plan.Calls, plan.Kernels)},
		{"  RAM", ram + ", and the stack"},
		{"  stack", "at most " + units.Bytes(d.StackBytes)},
	}
	if len(d.Library) > 0 {
		rows = append(rows, []string{"  libc", strings.Join(d.Library, ", ")})
	}
	return rows
}
