package main

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/glow"
	"github.com/nnc/nnc/compiler"
)

// session is one run of the command.
type session struct {
	*options
	*glow.Classifier
	call   *cli.Call
	report report

	first     *glow.Batch
	done      int // images
	changed   int // of those
	sometimes func() bool
}

func (o *options) classify(call *cli.Call) error {
	if err := o.check(call); err != nil {
		return err
	}
	images, err := o.gather(call)
	if err == nil {
		err = readsImages(call, images)
	}
	if err == nil && call.Flags.Changed("labels") {
		err = o.ranking.ReadNames(o.labels)
	}
	if err != nil {
		return err
	}
	s := &session{
		options: o, call: call, report: report{Images: []imageReport{}}, sometimes: cli.Every(2 * time.Second),
	}
	err = o.shared.WithModel(call, func(model *compiler.Model, shapes compiler.Shapes) (err error) {
		if s.Classifier, err = glow.NewClassifier(call, &o.shared, &o.images, model, shapes, o.output); err != nil {
			return err
		}
		return s.run(model, images)
	})
	if err == nil {
		err = call.Result(s.report, func() {})
	}
	if err != nil || s.report.Mismatches == 0 {
		return err
	}
	// A status has eight bits, and 256 mismatches must not look like none.
	return cli.ExitStatus(min(s.report.Mismatches, 255))
}

func readsImages(call *cli.Call, images []glow.Image) error {
	return call.Reads("an image", func() []string { return slices.Concat(images...) })
}

// isRanking is false where Glow prints no labels either.
func (s *session) isRanking() bool {
	return s.Output >= 0 && s.ranking.Count > 0 && s.shared.Precision.DumpProfile == "" && s.bundle.Dir == ""
}

func (s *session) run(model *compiler.Model, images []glow.Image) error {
	if lists := max(len(s.lists), 1); lists != s.Inputs() {
		return cli.Usagef("the model has %d input(s), and -input-image-list-file needs one list for each, not %d",
			s.Inputs(), len(s.lists))
	}
	if s.Output < 0 && s.expected != nil {
		return cli.Usagef("the model has several outputs, so -expected-labels needs -output-name")
	}
	size := cmp.Or(s.FixedBatch, s.minibatch, len(images), 1)
	if s.minibatch == 0 || s.bundle.Dir != "" || s.shared.Precision.DumpProfile != "" {
		s.workers = 1
	}
	s.workers = max(min(s.workers, (len(images)-1)/size+1), 1)
	s.printHeading()
	switch {
	case s.bundle.Dir != "":
		if s.call.Flags.Changed("minibatch") {
			size = cmp.Or(s.minibatch, len(images))
		}
		return s.emitBundle(model, images[0], size)
	case isStream(s.call):
		return s.stream()
	}
	if err := s.classifyAll(images, size); err != nil {
		return err
	}
	return s.benchmark()
}

func (s *session) emitBundle(model *compiler.Model, example glow.Image, size int) error {
	batches, err := s.Load(s.call.Context, []glow.Image{example})
	if err != nil {
		return err
	}
	report, err := s.bundle.Emit(s.call, &s.shared, model, s.Shapes(batches[0], size))
	s.report.BundleReport = &report
	return err
}

func (s *session) stream() error {
	// Ctrl-C must end the wait for a line.
	lines, ended := make(chan string), make(chan error, 1)
	go func() {
		scanner := bufio.NewScanner(s.call.Stdin)
		for scanner.Buffer(nil, 1<<24); scanner.Scan(); {
			lines <- scanner.Text()
		}
		ended <- scanner.Err()
	}()
	for {
		s.printf("Enter image filenames to classify: ")
		var images []glow.Image
		select {
		case <-s.call.Context.Done():
			return s.call.Context.Err()
		case err := <-ended:
			return err
		case line := <-lines:
			for name := range strings.FieldsSeq(strings.TrimPrefix(line, "\ufeff")) {
				images = append(images, glow.Image{name})
			}
		}
		if len(images) == 0 {
			return nil
		}
		if err := readsImages(s.call, images); err != nil {
			return err
		}
		if err := s.classifyAll(images, cmp.Or(s.FixedBatch, len(images))); err != nil {
			return err
		}
	}
}

// outcome is a batch that has been run.
type outcome struct {
	*glow.Batch
	outputs []*compiler.Tensor
	took    time.Duration
}

// classifyAll prints in the images' order, however many workers there are.
func (s *session) classifyAll(images []glow.Image, size int) error {
	for round := range slices.Chunk(slices.Collect(slices.Chunk(images, size)), s.workers) {
		outcomes := make([][]outcome, len(round))
		var workers errgroup.Group
		for i, chunk := range round {
			workers.Go(func() (err error) {
				outcomes[i], err = s.loadAndRun(chunk)
				return err
			})
		}
		if err := workers.Wait(); err != nil {
			return err
		}
		for _, o := range slices.Concat(outcomes...) {
			s.first = cmp.Or(s.first, o.Batch)
			if err := s.printBatch(o); err != nil {
				return err
			}
		}
		if (s.call.JSON || !s.isRanking()) && !isStream(s.call) && s.sometimes() {
			s.call.Notef("ran %d of %d images", s.done, len(images))
		}
	}
	return nil
}

func (s *session) loadAndRun(images []glow.Image) ([]outcome, error) {
	batches, err := s.Load(s.call.Context, images)
	outcomes := make([]outcome, len(batches))
	for i := 0; i < len(batches) && err == nil; i++ {
		outcomes[i].Batch = batches[i]
		outcomes[i].outputs, outcomes[i].took, err = s.Run(s.call.Context, batches[i])
	}
	return outcomes, err
}

func (s *session) benchmark() error {
	if s.iterations == 0 {
		return nil
	}
	size := len(s.first.Images)
	runs := (s.iterations-1)/size + 1
	var total, best time.Duration
	for run := -s.warmup; run < runs; run++ {
		_, took, err := s.Run(s.call.Context, s.first)
		if err != nil {
			return fmt.Errorf("-iterations: %w", err)
		}
		if run >= 0 {
			total, best = total+took, min(cmp.Or(best, took), took)
		}
	}
	if s.time {
		s.printTimes(total.Seconds()/float64(runs*size), best.Seconds())
	}
	return nil
}
