// Command image-classifier classifies pictures, with the flags, output and exit status of Glow's tool of that name.
package main

import (
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/glow"
)

func main() {
	cli.Alone(cli.Command{
		Name:    "image-classifier",
		Args:    "[IMAGE...]",
		Summary: "Print the most likely classes of pictures",
		Details: `IMAGE is a PNG, JPEG, PPM, BMP, GIF or WebP picture, which is resized to fit the model, ` +
			`or an .npy array.
With - the names are read from standard input, a batch on each line.
The exit status is the number of images that miss their -expected-labels.`,
		Examples: []string{
			"image-classifier cat_285.png -image-mode=0to1 -m resnet18.onnx -model-input-name=data -cpu",
			"image-classifier cat.jpg -m resnet18.onnx -i=0to1 -image-channel-order=RGB -use-imagenet-normalization " +
				"-compute-softmax -topk=5 -labels=classes.txt",
			"image-classifier -input-image-dir=samples -m resnet18.onnx -i=0to1 -dump-profile=profile.yaml",
		},
		Refused: glow.Refused(),
		Setup:   setUp,
	}).Main()
}
