package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/cli"
	"github.com/nnc/nnc/internal/feed"
	"github.com/nnc/nnc/internal/tensorfile"
)

func init() {
	register(cli.Command{
		Name:    "run",
		Args:    "MODEL",
		Summary: "Run a model, or a folder made by -o, on inputs from files",
		Details: `Inputs without NAME= bind in order; an .npz file binds by its keys. Element types
are converted where no integer is lost, and pictures are resized to fit.
Without -output or -output-dir, a summary of each output is printed.`,
		Examples: []string{
			"nnc run resnet18.onnx -input cat.png -image-mode=imagenet",
			"nnc run out -input input_ids=ids.npy -input attention_mask=mask.npy -output=result.npz",
		},
		Setup: setUpRun,
	})
}

func setUpRun(flags *pflag.FlagSet) func(*cli.Call) error {
	inputFlags := registerInputFlags(flags)
	file := flags.StringP("output", "o", "", "write the outputs to `FILE.npz`, keyed by name, or the only one to FILE.npy")
	dir := flags.String("output-dir", "", "write output_0.pb, output_1.pb, ... to `DIR`")
	tensorDir := flags.String("dump-tensors", "", "write every intermediate tensor to `DIR`, as NAME.npy")
	modelFlags := registerModelFlags(flags)
	return func(call *cli.Call) error {
		single := strings.HasSuffix(strings.ToLower(*file), ".npy")
		if flags.Changed("output") && !single && !strings.HasSuffix(strings.ToLower(*file), ".npz") {
			return cli.Usagef("-output=%s: want a name that ends in .npz or .npy; -output-dir writes .pb files", *file)
		}
		runs, err := modelFlags.dumpProfile(call, call.Args[0], inputFlags)
		if err != nil {
			return err
		}
		if runs > 0 && inputFlags.samples != nil && *file+*dir == "" {
			return call.Result(map[string]any{"profile": modelFlags.Precision.DumpProfile, "runs": runs}, func() {})
		}
		var outputs []tensorfile.Array
		err = modelFlags.withModelFor(call, call.Args[0], inputFlags, func(model *compiler.Model) error {
			if single && len(model.Outputs()) != 1 {
				return cli.Usagef("-output=%s holds one array, but the model has %d outputs: use .npz", *file, len(model.Outputs()))
			}
			shapes, err := inputFlags.settle(call, model, modelFlags)
			if err == nil {
				outputs, err = runOnce(call, model, shapes, modelFlags)
			}
			if err == nil && *tensorDir != "" {
				err = dumpTensors(call, model, shapes, *tensorDir)
			}
			return err
		})
		switch {
		case err == nil && single:
			err = tensorfile.WriteNPY(*file, outputs[0])
		case err == nil && *file != "":
			err = tensorfile.WriteNPZ(*file, outputs)
		}
		if err == nil && *dir != "" {
			err = tensorfile.WriteProtos(*dir, outputs)
		}
		if err != nil || !call.JSON && *file+*dir != "" {
			return err
		}
		summaries := make([]outputSummary, len(outputs))
		for i, output := range outputs {
			summaries[i] = summarizeOutput(output)
		}
		return call.Result(map[string]any{"outputs": summaries}, func() {
			for i, summary := range summaries {
				printOutput(call, outputs[i], summary)
			}
		})
	}
}

func runOnce(call *cli.Call, model *compiler.Model, shapes compiler.Shapes, flags *modelFlags) ([]tensorfile.Array, error) {
	var missing []string
	for _, port := range model.Inputs() {
		if shapes.Values[port.Name] == nil {
			missing = append(missing, fmt.Sprintf("%q (%s)", port.Name, feed.Describe(port)))
		}
	}
	if missing != nil {
		return nil, cli.Usagef("no -input for %s", strings.Join(missing, ", "))
	}
	plan, inputs, err := prepare(call, model, shapes, 0)
	if err != nil {
		return nil, err
	}
	results, err := model.Run(call.Context, inputs...)
	if err == nil {
		err = flags.reportLayers(call, model, plan, shapes)
	}
	outputs := make([]tensorfile.Array, len(results))
	for i, result := range results {
		outputs[i] = tensorfile.Array{Name: model.Outputs()[i].Name, Tensor: result}
	}
	return outputs, err
}

func dumpTensors(call *cli.Call, model *compiler.Model, shapes compiler.Shapes, dir string) error {
	var inputs []*compiler.Tensor
	for _, port := range model.Inputs() {
		inputs = append(inputs, shapes.Values[port.Name])
	}
	folder, err := tensorfile.NewFolder(dir)
	if err == nil {
		err = model.Tensors(call.Context, folder.Add, inputs...)
	}
	if err != nil {
		return fmt.Errorf("-dump-tensors: %w", err)
	}
	return folder.Finish()
}

// An outputSummary describes the finite elements, and counts the others.
type outputSummary struct {
	portReport
	Min       float64         `json:"min"`
	Max       float64         `json:"max"`
	Mean      float64         `json:"mean"`
	NotFinite int             `json:"not_finite"`
	Largest   []rankedElement `json:"largest"`
}

type rankedElement struct {
	Index int     `json:"index"` // in row-major order
	Value float64 `json:"value"`
}

const largestShown = 5

func summarizeOutput(output tensorfile.Array) outputSummary {
	s := outputSummary{portReport: portReport{output.Name, output.DType(), output.Shape()}, Largest: []rankedElement{}}
	for i := range output.Len() {
		value := output.Float(i)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			s.NotFinite++
			continue
		}
		if len(s.Largest) == 0 {
			s.Min, s.Max = value, value
		}
		count := float64(i + 1 - s.NotFinite)
		s.Min, s.Max, s.Mean = min(s.Min, value), max(s.Max, value), s.Mean+(value/count-s.Mean/count)
		if len(s.Largest) < largestShown || value > s.Largest[largestShown-1].Value {
			s.Largest = append(s.Largest, rankedElement{i, value})
			slices.SortStableFunc(s.Largest, func(a, b rankedElement) int { return cmp.Compare(b.Value, a.Value) })
			s.Largest = s.Largest[:min(len(s.Largest), largestShown)]
		}
	}
	return s
}

func printOutput(call *cli.Call, output tensorfile.Array, s outputSummary) {
	format := "%.0f"
	if tensorfile.IsFloat(s.DType) {
		format = "%.6g"
	}
	call.Printf("%s %v\n", s.Name, output.Tensor)
	var items []string
	if output.Len() <= 16 {
		for i := range output.Len() {
			items = append(items, fmt.Sprintf(format, output.Float(i)))
		}
		call.Printf("  values   %s\n", strings.Join(items, " "))
	} else {
		call.Printf("  range    "+format+" to "+format+", mean %.6g\n", s.Min, s.Max, s.Mean)
	}
	if items = nil; len(s.Largest) == largestShown {
		for _, element := range s.Largest {
			items = append(items, fmt.Sprintf("[%d] "+format, element.Index, element.Value))
		}
		call.Printf("  largest  %s\n", strings.Join(items, ", "))
	}
	if s.NotFinite > 0 {
		call.Printf("  %d elements are NaN or infinite\n", s.NotFinite)
	}
}
