package glow

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Ranking says how scores become labels.
type Ranking struct {
	Count   int
	Offset  int // subtracted from a class's index
	Softmax bool

	names     []string
	namesFile string
}

// Label is one of an image's best classes.
type Label struct {
	Label       int     `json:"label"`
	Probability float64 `json:"probability"`
	Name        string  `json:"name,omitempty"`
}

// ReadNames takes the classes' names from a file with one on each line.
func (r *Ranking) ReadNames(path string) (err error) {
	r.namesFile = path
	r.names, err = readLines(path)
	return err
}

// Best returns the best classes in order. It changes the scores.
func (r *Ranking) Best(scores []float64) ([]Label, error) {
	// The file names either every class, or those that the offset leaves.
	unnamed := len(scores) - len(r.names)
	if r.names != nil && unnamed != 0 && unnamed != r.Offset {
		hint := ""
		if unnamed == 1 {
			hint = "; if the first class is the background, add -label-offset=1"
		}
		return nil, fmt.Errorf("%s has %d names, one on each line, but the model has %d classes%s",
			r.namesFile, len(r.names), len(scores), hint)
	}
	if r.Softmax {
		softmax(scores)
	}
	order := make([]int, len(scores))
	for class, score := range scores {
		if math.IsNaN(score) || math.IsInf(score, 1) {
			return nil, errors.New("the model's scores are not all numbers; " +
				"check -image-mode, or look for the cause with 'nnc check'")
		}
		order[class] = class
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	labels := make([]Label, min(r.Count, len(scores)))
	for rank, class := range order[:len(labels)] {
		// JSON has no infinity.
		labels[rank] = Label{Label: class - r.Offset, Probability: max(scores[class], -math.MaxFloat32)}
		if r.names != nil && class >= unnamed {
			labels[rank].Name = r.names[class-unnamed]
		}
	}
	return labels, nil
}

func softmax(scores []float64) {
	greatest, sum := slices.Max(scores), 0.0
	for i, score := range scores {
		scores[i] = math.Exp(score - greatest)
		sum += scores[i]
	}
	for i := range scores {
		scores[i] /= sum
	}
}
