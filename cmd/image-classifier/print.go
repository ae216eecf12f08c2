package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/cmd/internal/glow"
)

// report is what -json prints.
type report struct {
	Images         []imageReport `json:"images"`
	Mismatches     int           `json:"mismatches"`
	AverageSeconds float64       `json:"average_seconds,omitempty"` // for an image, over -iterations
	BestSeconds    float64       `json:"best_seconds,omitempty"`    // for a batch
	*glow.BundleReport
}

type imageReport struct {
	File     string       `json:"file"`
	Labels   []glow.Label `json:"labels"`
	Mismatch bool         `json:"mismatch,omitempty"`
	Seconds  float64      `json:"seconds,omitempty"`
}

// printf prints Glow's lines, which scripts read, so their spaces and tabs must stay as they are.
func (s *session) printf(format string, args ...any) {
	if !s.call.JSON {
		s.call.Printf(format, args...)
	}
}

func (s *session) printHeading() {
	s.printf("Model: %s\nRunning %d thread(s).\n", s.shared.ModelFolder(), s.workers)
	if s.Output < 0 && s.shared.Precision.DumpProfile == "" && s.bundle.Dir == "" {
		s.call.Notef("warning: the model has several outputs, and none is ranked unless -output-name chooses it")
	}
	// Scripts for Glow pass the same flags when they profile, so this is no error.
	if s.expected != nil && !s.isRanking() {
		s.call.Notef("warning: -expected-labels is not checked with -dump-profile or -emit-bundle")
	}
}

func (s *session) printTimes(average, best float64) {
	s.report.AverageSeconds, s.report.BestSeconds = average, best
	s.printf("Average wall time per item (s): %.4f\n            Best wall time (s): %.4f\n", average, best)
}

func (s *session) printBatch(o outcome) error {
	for i, changes := range o.Changes {
		s.noteChanges(o.Images[i][0], changes)
	}
	first, seconds := s.done, 0.0
	s.done += len(o.Images)
	if s.time {
		seconds = o.took.Seconds() / float64(len(o.Images))
		s.printf("Wall time per item (s): %.4f\n", seconds)
	}
	if !s.isRanking() {
		return nil
	}
	scores, err := s.Scores(o.Batch, o.outputs)
	if err != nil {
		return err
	}
	for i, image := range o.Images {
		labels, err := s.ranking.Best(scores[i])
		if err != nil {
			return fmt.Errorf("%s: %w", image[0], err)
		}
		s.printImage(imageReport{File: image[0], Labels: labels, Seconds: seconds}, first+i)
	}
	return nil
}

func (s *session) noteChanges(file string, changes []string) {
	const maxNotes = 20
	if len(changes) == 0 {
		return
	}
	if s.changed++; s.changed <= maxNotes {
		s.call.Notef("%s: %s", file, strings.Join(changes, ", "))
	} else if s.changed == maxNotes+1 {
		s.call.Notef("further pictures are fitted to the model without a note")
	}
}

func (s *session) printImage(image imageReport, number int) {
	start := " File: " + image.File
	for rank, label := range image.Labels {
		s.printf("%s\tLabel-K%d: %d (probability: %0.4f)%s\n",
			start, rank+1, label.Label, label.Probability, strings.TrimRight(" "+label.Name, " "))
		start = "\t\t\t\t\t"
	}
	isExpected := func(l glow.Label) bool { return l.Label == s.expected[number] }
	if s.expected != nil && !slices.ContainsFunc(image.Labels, isExpected) {
		s.printf(" File: %s doesn't match index: %d in the top %d pairs\n",
			image.File, s.expected[number], len(image.Labels))
		image.Mismatch = true
		s.report.Mismatches++
	}
	if s.call.JSON {
		s.report.Images = append(s.report.Images, image)
	}
}
