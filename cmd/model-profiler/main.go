// Command model-profiler records the ranges of a model's tensors, with the flags of Glow's tool of that name.
package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/glow"
	"github.com/nnc/nnc/compiler"
)

func main() {
	cli.Alone(cli.Command{
		Name:    "model-profiler",
		Summary: "Run a float model on samples, and write the profile that -load-profile quantises it with",
		Details: `Each input needs an -input-dataset: NAME,FORMAT,dir,DIR or NAME,FORMAT,file,LIST[,BASE].
FORMAT is rawbin, the tensor's bytes, or rawtxt, its numbers with commas between them.
LIST has a path on each line, up to the first comma or space, and BASE goes before each.`,
		Examples: []string{
			"model-profiler -model=resnet18.onnx -dump-profile=profile.yaml -input-dataset=data,rawbin,dir,samples",
			"model-profiler -model=bert.onnx -dim sequence=128 -dump-profile=profile.yaml " +
				"-input-dataset=ids,rawtxt,file,ids.csv,samples",
		},
		Refused: glow.Refused(),
		Setup:   setUp,
	}).Main()
}

func setUp(flags *pflag.FlagSet) func(*cli.Call) error {
	var datasets []glow.Dataset
	flags.Func("input-dataset", "the samples of one input, as `NAME,FORMAT,SOURCE,PATH`", func(value string) error {
		dataset, err := glow.ParseDataset(value)
		datasets = append(datasets, dataset)
		return err
	})
	var shared glow.Flags
	shared.Register(flags)
	return func(call *cli.Call) error {
		profile := shared.Precision.DumpProfile
		switch {
		case profile == "":
			return cli.Usagef("name the profile's file with -dump-profile")
		case len(datasets) == 0:
			return cli.Usagef("give the samples of each input with -input-dataset")
		}
		for _, dataset := range datasets {
			if err := call.Reads("-input-dataset", dataset.Reads); err != nil {
				return err
			}
		}
		var samples int
		sometimes := cli.Every(2 * time.Second)
		err := shared.WithModel(call, func(model *compiler.Model, shapes compiler.Shapes) (err error) {
			samples, err = glow.RunSamples(call.Context, model, shapes, datasets, func(done, total int) {
				if sometimes() {
					call.Notef("ran %d of %d samples", done, total)
				}
			})
			return err
		})
		if err != nil {
			return err
		}
		call.Notef("wrote the profile of %d sample(s) to %s", samples, profile)
		return call.Result(map[string]any{"profile": profile, "samples": samples}, func() {})
	}
}
