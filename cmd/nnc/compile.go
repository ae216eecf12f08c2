package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
)

func init() {
	register(cli.Command{
		Name:    "compile",
		Args:    "MODEL",
		Summary: "Compile a model to C sources, a header, weights and libraries",
		Details: `MODEL is an .onnx or .tflite file, a Caffe .prototxt with -weights, a Caffe2 folder
or its predict_net.pb, or a built-in such as zoo:resnet18.
Without -o, the code goes only to the cache. The folder that -o makes runs with
no C compiler. It serves every size of a dimension that the model leaves open,
unless -dim gives that a range or a list of sizes, or -shape fixes it.`,
		Examples: []string{
			"nnc resnet18.onnx -o out",
			"nnc keywords.tflite -target=cortex-m4 -max-ram=16KiB -o out",
			"nnc compile bert.onnx -dim batch=1,8 -dim sequence=1..512 -o out",
			"nnc resnet18.onnx -samples=pictures -image-mode=imagenet -dump-profile=profile.yaml",
			"nnc resnet18.onnx -load-profile=profile.yaml -o out",
			"nnc -advisor=development -trained-model=policy -training-log=logs resnet18.onnx -o out",
		},
		Setup: setUpCompile,
	})
}

type compileReport struct {
	Model   string       `json:"model"`
	Output  string       `json:"output,omitempty"`
	Seconds float64      `json:"seconds"`
	Plans   []planReport `json:"plans"`

	Needs *compiler.Needs `json:"needs,omitempty"` // of a folder
}

type planReport struct {
	Inputs          []portReport             `json:"inputs"`
	Outputs         []portReport             `json:"outputs"`
	Stage           int                      `json:"stage"`
	Conditions      []string                 `json:"conditions,omitempty"`
	Calls           int                      `json:"calls"`
	Kernels         int                      `json:"kernels"`
	CodeBytes       int                      `json:"code_bytes"`
	WeightBytes     int                      `json:"weight_bytes"`
	ArenaBytes      int                      `json:"arena_bytes"`
	LeastArenaBytes int                      `json:"least_arena_bytes"`
	Decisions       map[string]decisionCount `json:"decisions"`

	Quantization *compiler.Quantization `json:"quantization,omitempty"`
	Device       *compiler.DeviceUse    `json:"device,omitempty"`
}

type portReport struct {
	Name  string         `json:"name"`
	DType compiler.DType `json:"dtype"`
	Shape []int          `json:"shape"`
}

type decisionCount struct {
	Count   int `json:"count"`
	Changed int `json:"differ_from_heuristic"`
}

func setUpCompile(flags *pflag.FlagSet) func(*cli.Call) error {
	output := flags.StringP("output", "o", "", "write the compiled model to `DIR`")
	modelFlags := registerModelFlags(flags)
	inputFlags := modelFlags.inputs
	return func(call *cli.Call) error {
		if flags.Changed("output") && *output == "" {
			return cli.Usagef("-o needs a folder's name")
		}
		name := compileflags.ModelPattern(call.Args[0])
		saved := []string{
			"nnc.json",
			name + ".[ch]",
			name + ".weights",
			name + "_weights.c",
			"lib" + name + ".so",
			"lib" + name + ".a",
			"model.wasm",
			"model.weights",
			"model.mjs",
			"model.d.mts",
			"kernels/*.[ch]",
			"runtime/*.[ch]",
		}
		if err := call.Writes("-o", *output, saved...); err != nil {
			return err
		}
		runs, err := modelFlags.dumpProfile(call, call.Args[0], inputFlags)
		if err != nil {
			return err
		}
		if runs > 0 && *output == "" {
			result := map[string]any{"model": call.Args[0], "profile": modelFlags.Precision.DumpProfile, "runs": runs}
			return call.Result(result, func() {})
		}
		start := time.Now()
		modelFlags.Advisor.WantsOpinion = !call.JSON
		var plans []*compiler.Plan
		err = modelFlags.withModel(call, call.Args[0], func(model *compiler.Model) error {
			sets, err := modelFlags.Shapes.All(model.Inputs())
			if err != nil {
				return err
			}
			for i := range sets {
				if err := inputFlags.read(call, model, &sets[i]); err != nil {
					return err
				}
			}
			plans, err = compilePlans(call, model, *output, sets)
			return err
		})
		if err != nil {
			return err
		}
		report := compileReport{Model: call.Args[0], Output: *output, Seconds: time.Since(start).Seconds()}
		for _, plan := range plans {
			report.Plans = append(report.Plans, reportPlan(plan))
		}
		if *output != "" {
			needs, err := compiler.NeedsOf(*output)
			if err != nil {
				return err
			}
			report.Needs = &needs
		}
		return call.Result(report, func() {
			printCompiled(call, report, plans)
			if q := plans[len(plans)-1].Quantization; q != nil {
				call.Printf("\n%s\n", modelFlags.Precision.Describe(q))
			}
			printOpinion(call, modelFlags.Advisor.Opinion)
		})
	}
}

func compilePlans(
	call *cli.Call, model *compiler.Model, dir string, sets []compiler.Shapes,
) (plans []*compiler.Plan, err error) {
	if dir != "" {
		return model.Save(call.Context, dir, sets...)
	}
	for _, shapes := range sets {
		plan, err := model.Compile(call.Context, shapes)
		if errors.Is(err, compiler.ErrOpen) {
			return compileOpen(call, model, sets)
		} else if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// compileOpen makes a folder only to describe it.
func compileOpen(call *cli.Call, model *compiler.Model, sets []compiler.Shapes) (_ []*compiler.Plan, err error) {
	dir, err := os.MkdirTemp("", "nnc-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	return model.Save(call.Context, dir, sets...)
}

func reportPorts(ports []compiler.Port) []portReport {
	reports := []portReport{}
	for _, port := range ports {
		reports = append(reports, portReport{port.Name, port.DType, port.Shape})
	}
	return reports
}

func reportPlan(plan *compiler.Plan) planReport {
	decisions := map[string]decisionCount{}
	for _, decision := range plan.Decisions {
		count := decisions[decision.Kind]
		count.Count++
		if decision.Choice != decision.Default {
			count.Changed++
		}
		decisions[decision.Kind] = count
	}
	return planReport{
		reportPorts(plan.Inputs), reportPorts(plan.Outputs), plan.Stage, plan.Conditions,
		plan.Calls, plan.Kernels, plan.CodeBytes, plan.WeightBytes, plan.ArenaBytes, plan.LeastArenaBytes,
		decisions, plan.Quantization, plan.Device,
	}
}
