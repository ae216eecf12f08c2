package main

import (
	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

// inputFlags are -input and the flags that say how pictures are read.
type inputFlags struct {
	specs, samples []string
	mode, order    *string
}

func registerInputFlags(flags *pflag.FlagSet) *inputFlags {
	f := &inputFlags{}
	flags.StringArrayVar(&f.specs, "input", nil,
		"read an input from `[NAME=]FILE`: .npy, .npz, ONNX .pb, a picture, or a number")
	flags.StringArrayVar(&f.samples, "samples", nil, "for -max-error or -dump-profile, read `[NAME=]PATH`: "+
		"a folder or .txt list of such files, or arrays that stack samples")
	cli.Reads(flags, "input", func(string) []string { return feed.Files(f.specs) })
	cli.Reads(flags, "samples", func(string) []string { return feed.SampleFiles(f.samples) })
	f.mode = cli.Choice(flags, "image-mode", "how to scale a picture's levels", tensorfile.Scalings...)
	f.order = cli.Choice(flags, "image-channel-order", "the order of a picture's channels", "rgb", "bgr")
	return f
}

// read adds the given inputs to shapes.
func (f *inputFlags) read(call *cli.Call, model *compiler.Model, shapes *compiler.Shapes) (err error) {
	shapes.Values, err = f.request(call).Read(model.Inputs(), *shapes)
	return err
}

func (f *inputFlags) request(call *cli.Call) feed.Request {
	return feed.Request{Specs: f.specs, ImageMode: *f.mode, BGR: *f.order == "bgr", Notef: call.Notef}
}

// settle returns the one set of shapes that the flags give, with the inputs that they name.
func (f *inputFlags) settle(call *cli.Call, model *compiler.Model, flags *modelFlags) (compiler.Shapes, error) {
	shapes, err := flags.Shapes.One(model.Inputs())
	if err == nil {
		err = f.read(call, model, &shapes)
	}
	return shapes, err
}

// prepare compiles the model, and returns its inputs, of which those not given are generated.
func prepare(
	call *cli.Call, model *compiler.Model, shapes compiler.Shapes, seed uint64,
) (*compiler.Plan, []*compiler.Tensor, error) {
	plan, err := model.Compile(call.Context, shapes)
	if err != nil {
		return nil, nil, err
	}
	inputs, err := feed.Complete(plan.Inputs, shapes.Values, seed)
	return plan, inputs, err
}

func shapesOf(model *compiler.Model, inputs []*compiler.Tensor) compiler.Shapes {
	shapes := compiler.Shapes{Values: map[string]*compiler.Tensor{}}
	for i, port := range model.Inputs() {
		shapes.Values[port.Name] = inputs[i]
	}
	return shapes
}
