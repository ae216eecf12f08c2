package glow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/compiler"
)

// Classifier runs a model on images. It is safe for concurrent use.
type Classifier struct {
	// FixedBatch is the number of images that the model takes at once, or 0 if that is open.
	FixedBatch int
	// Output is the index of the output with the scores, or -1 if there are several and none was chosen.
	Output int

	model  *compiler.Model
	inputs []imageInput // in the order of -model-input

	compileOnce sync.Once
	compileErr  error
	report      func(*compiler.Plan)
}

type imageInput struct {
	index int // among the model's inputs
	port  compiler.Port
	preparation
}

// Image is a file for each input, in the order of -model-input. The first names it.
type Image []string

// Batch is the model's inputs for some images. If the model's batch is fixed, the last image fills what is left of it.
type Batch struct {
	Images  []Image
	Changes [][]string // what had to be done to each
	inputs  []*compiler.Tensor
	size    int
}

// NewClassifier checks the flags against the model. An empty output name chooses the only one.
func NewClassifier(
	call *cli.Call, f *Flags, images *ImageFlags, model *compiler.Model, shapes compiler.Shapes, output string,
) (*Classifier, error) {
	c := &Classifier{model: model, report: func(plan *compiler.Plan) { f.Precision.Report(call, plan) }}
	ports, names := model.Inputs(), f.inputNames()
	if len(ports) == 1 {
		names = []string{ports[0].Name}
	}
	if len(names) != len(ports) || len(ports) == 0 {
		return nil, cli.Usagef("the model has %d inputs: name each with -model-input, "+
			"and list its files with -input-image-list-file", len(ports))
	}
	preparations, err := images.preparations(len(ports))
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		index := slices.IndexFunc(ports, func(port compiler.Port) bool { return port.Name == name })
		input := imageInput{index, feed.Settle(ports[index], shapes), preparations[i]}
		fixed := c.FixedBatch
		if declared := ports[index].Shape; !input.hasBatch(input.port) {
			fixed = 1
		} else if len(declared) > 0 && declared[0] > 0 && !ports[index].Resizable {
			fixed = declared[0]
		}
		if c.FixedBatch != 0 && fixed != c.FixedBatch {
			return nil, fmt.Errorf("input %q takes %d image(s) at once, and an earlier one %d",
				name, fixed, c.FixedBatch)
		}
		c.FixedBatch = fixed
		c.inputs = append(c.inputs, input)
	}
	switch {
	case output != "":
		c.Output, err = findPort("output-name", output, "outputs", model.Outputs())
	case len(model.Outputs()) != 1:
		c.Output = -1
	}
	return c, err
}

// Inputs is the number of files in an Image.
func (c *Classifier) Inputs() int { return len(c.inputs) }

// Load reads images into one batch, or into more if their sizes differ. There must be no more than a fixed batch.
func (c *Classifier) Load(ctx context.Context, images []Image) (batches []*Batch, _ error) {
	var members [][][]*compiler.Tensor // for each batch and image
	sameShape := func(a, b *compiler.Tensor) bool { return slices.Equal(a.Shape(), b.Shape()) }
	for _, image := range images {
		tensors := make([]*compiler.Tensor, len(c.inputs))
		var changes []string
		for i, input := range c.inputs {
			t, changed, err := input.load(image[i], input.port)
			if err != nil {
				return nil, err
			}
			tensors[input.index], changes = t, append(changes, changed...)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(members) == 0 || !slices.EqualFunc(members[len(members)-1][0], tensors, sameShape) {
			batches, members = append(batches, new(Batch)), append(members, nil)
		}
		last := len(batches) - 1
		b := batches[last]
		b.Images = append(b.Images, image)
		b.Changes = append(b.Changes, changes)
		members[last] = append(members[last], tensors)
	}
	for i, b := range batches {
		if err := b.stack(members[i], max(c.FixedBatch, len(b.Images))); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

func (b *Batch) stack(members [][]*compiler.Tensor, size int) error {
	if b.size = size; size == 1 {
		b.inputs = members[0]
		return nil
	}
	for input, first := range members[0] {
		t, err := compiler.NewRawTensor(first.DType(), slices.Concat([]int{size}, first.Shape()[1:]), nil)
		if err != nil {
			return err
		}
		for i := range size {
			copy(t.Bytes()[i*len(first.Bytes()):], members[min(i, len(members)-1)][input].Bytes())
		}
		b.inputs = append(b.inputs, t)
	}
	return nil
}

// Shapes returns those of a batch of so many images like the batch's own.
func (c *Classifier) Shapes(b *Batch, size int) compiler.Shapes {
	shapes := compiler.Shapes{Inputs: map[string][]int{}}
	for _, input := range c.inputs {
		shape := b.inputs[input.index].Shape()
		if input.hasBatch(input.port) {
			shape[0] = size
		}
		shapes.Inputs[input.port.Name] = shape
	}
	return shapes
}

// Run returns the model's outputs, and the time that it took without the first compilation.
func (c *Classifier) Run(ctx context.Context, b *Batch) ([]*compiler.Tensor, time.Duration, error) {
	c.compileOnce.Do(func() {
		var plan *compiler.Plan
		if plan, c.compileErr = c.model.Compile(ctx, c.Shapes(b, b.size)); c.compileErr == nil {
			c.report(plan)
		}
	})
	if c.compileErr != nil {
		return nil, 0, c.withSizeHint(c.compileErr, b)
	}
	start := time.Now()
	outputs, err := c.model.Run(ctx, b.inputs...)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", b.Images[0][0], c.withSizeHint(err, b))
	}
	return outputs, time.Since(start), ctx.Err()
}

// withSizeHint is for a model that leaves the size of its pictures open, and may yet work for only one.
func (c *Classifier) withSizeHint(err error, b *Batch) error {
	for _, input := range c.inputs {
		if shape := input.port.Shape; shape == nil || len(shape) > 1 && slices.Contains(shape[1:], -1) {
			return fmt.Errorf("%w\ninput %q took the image's own size, %v; "+
				"to resize pictures, give a shape with -model-input=%[2]s,float,[...]",
				err, input.port.Name, b.inputs[input.index])
		}
	}
	return err
}

// Scores returns, for each image of a batch, the score of each class.
func (c *Classifier) Scores(b *Batch, outputs []*compiler.Tensor) ([][]float64, error) {
	output := outputs[c.Output]
	shape, classes := output.Shape(), output.Len()/b.size
	lacksBatch := b.size > 1 && (len(shape) == 0 || shape[0] != b.size)
	if lacksBatch || classes == 0 || classes > 1 && !slices.Contains(shape, classes) {
		return nil, fmt.Errorf("output %q is %v, which is not a score for each class of %d image(s)",
			c.model.Outputs()[c.Output].Name, output, b.size)
	}
	scores := make([][]float64, len(b.Images))
	for image := range scores {
		for class := range classes {
			scores[image] = append(scores[image], output.Float(image*classes+class))
		}
	}
	return scores, nil
}
