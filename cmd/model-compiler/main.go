// Command model-compiler compiles a model to a bundle, with the flags and the ABI of Glow's tool of that name.
package main

import (
	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/glow"
	"github.com/nnc/nnc/compiler"
)

func main() {
	cli.Alone(cli.Command{
		Name:    "model-compiler",
		Summary: "Compile a model to an object, a header and weights with the ABI of a Glow bundle",
		Details: "The object needs only libc and libm. It uses no heap and no threads, unless -threads is over 1.",
		Examples: []string{
			"model-compiler -backend=CPU -model=resnet18.onnx -emit-bundle=build",
			"model-compiler -model=lenet_mnist -model-input=data,float,[1,1,28,28] " +
				"-load-profile=profile.yaml -emit-bundle=build",
			"model-compiler -model=resnet18.onnx -target=aarch64 -mcpu=cortex-a53 " +
				"-bundle-api=dynamic -emit-bundle=build",
		},
		Refused: glow.Refused(),
		Setup:   setUp,
	}).Main()
}

func setUp(flags *pflag.FlagSet) func(*cli.Call) error {
	var bundle glow.Bundle
	var shared glow.Flags
	bundle.Register(flags)
	shared.Register(flags)
	flags.Lookup("threads").Usage = "let the bundle start threads, and use at most `N` (default only the caller's)"
	return func(call *cli.Call) error {
		if err := bundle.Check(call, &shared); err != nil {
			return err
		}
		if bundle.Dir == "" {
			return cli.Usagef("name the bundle's folder with -emit-bundle")
		}
		var report glow.BundleReport
		err := shared.WithModel(call, func(model *compiler.Model, shapes compiler.Shapes) (err error) {
			report, err = bundle.Emit(call, &shared, model, shapes)
			return err
		})
		if err != nil {
			return err
		}
		return call.Result(report, func() {})
	}
}
