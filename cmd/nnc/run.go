package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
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
	file := flags.StringP("output", "o", "",
		"write the outputs to `FILE.npz`, keyed by name, or the only one to FILE.npy")
	dir := flags.String("output-dir", "", "write output_0.pb, output_1.pb, ... to `DIR`")
	tensorDir := flags.String("dump-tensors", "", "write every intermediate tensor to `DIR`, as NAME.npy")
	cli.Writes(flags, "output")
	cli.Writes(flags, "output-dir", "output_[0-9]*.pb")
	cli.Writes(flags, "dump-tensors", tensorfile.IndexFile)
	modelFlags := registerModelFlags(flags)
	inputFlags := modelFlags.inputs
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
		var ports []compiler.Port
		err = modelFlags.withModelFor(call, call.Args[0], inputFlags, func(model *compiler.Model) error {
			if single && len(model.Outputs()) != 1 {
				return cli.Usagef("-output=%s holds one array, but the model has %d outputs: use .npz",
					*file, len(model.Outputs()))
			}
			ports = model.Outputs()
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
			summaries[i].Words, summaries[i].Classes = ports[i].Words, ports[i].Classes
		}
		return call.Result(map[string]any{"outputs": summaries}, func() {
			for i, summary := range summaries {
				printOutput(call, outputs[i], summary)
			}
		})
	}
}

func runOnce(
	call *cli.Call, model *compiler.Model, shapes compiler.Shapes, flags *modelFlags,
) ([]tensorfile.Array, error) {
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
	// The files are named after the tensors, so only now can it show that one is an input or another output.
	folder, err := tensorfile.NewFolder(dir, func(path string) error { return call.Writes("-dump-tensors", path) })
	if err == nil {
		err = model.Tensors(call.Context, folder.Add, inputs...)
	}
	if err != nil {
		return fmt.Errorf("-dump-tensors: %w", err)
	}
	return folder.Finish()
}
