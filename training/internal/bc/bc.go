// Package bc is behaviour cloning: it fits a network to choices that were made.
package bc

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

// A clone that is never in doubt would leave reinforcement learning nothing to explore.
const doubt = 0.1

// The cost of a step grows with the number of options, so wide decisions get smaller batches.
const rowsPerBatch = 256

// Fit makes a new network clone the choices of steps, and returns the share of them that the network then agrees with.
func Fit(head learn.Head, steps []*learn.Step, random *rand.Rand) (agreement float64) {
	lessons := make([]learn.Lesson, len(steps))
	rows := 0
	for i, step := range steps {
		lessons[i] = learn.Lesson{Example: head.Example(step), Loss: learn.CrossEntropy(step.Choice, doubt, 1)}
		rows += max(len(step.Options), 1)
	}
	learn.CentreOf(head.Network, lessons).Leave(head.Network) // so that no unit starts out dead
	descent := learn.Descent{
		Steps: 400, Batch: min(max(rowsPerBatch*len(steps)/rows, 16), 64),
		Rate: 0.01, Decay: 0.01, Anneal: true, Centred: true,
	}
	// A heuristic whose choice is among the inputs is learnt at once; any other takes longer.
	for range 3 {
		descent.Fit(head.Network, &learn.Adam{}, lessons, random)
		if agreement = Agreement(head, steps); agreement > 0.995 {
			break
		}
		descent.Steps *= 3
	}
	return agreement
}

// Agreement is the share of steps at which the network's best option is the one that was chosen.
func Agreement(head learn.Head, steps []*learn.Step) float64 {
	pass, agreed := head.NewPass(), 0
	for _, step := range steps {
		if floats.MaxIdx(pass.Logits(head.Example(step))) == step.Choice {
			agreed++
		}
	}
	return float64(agreed) / float64(len(steps))
}
