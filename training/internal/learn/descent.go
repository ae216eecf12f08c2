package learn

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/internal/network"
)

// Adam is the optimiser's memory. The zero value is ready for use.
type Adam struct {
	Mean, Square []float64
	Steps        int
}

// Step moves parameters against gradient, and shrinks them by rate times decay.
func (a *Adam) Step(parameters, gradient []float64, rate, decay float64) {
	const meanMemory, squareMemory = 0.9, 0.999
	if len(a.Mean) != len(parameters) {
		*a = Adam{Mean: make([]float64, len(parameters)), Square: make([]float64, len(parameters))}
	}
	a.Steps++
	meanBias := 1 - math.Pow(meanMemory, float64(a.Steps))
	squareBias := 1 - math.Pow(squareMemory, float64(a.Steps))
	for i, g := range gradient {
		a.Mean[i] = meanMemory*a.Mean[i] + (1-meanMemory)*g
		a.Square[i] = squareMemory*a.Square[i] + (1-squareMemory)*g*g
		parameters[i] -= rate * (a.Mean[i]/meanBias/(math.Sqrt(a.Square[i]/squareBias)+1e-8) + decay*parameters[i])
	}
}

// Optimizers holds an Adam for each kind of decision.
type Optimizers map[string]*Adam

// For returns the kind's optimiser, new if need be.
func (o *Optimizers) For(kind string) *Adam {
	if *o == nil {
		*o = Optimizers{}
	}
	if (*o)[kind] == nil {
		(*o)[kind] = &Adam{}
	}
	return (*o)[kind]
}

// A Lesson is an example with the loss that judges its logits.
type Lesson struct {
	Example network.Example
	Loss    Loss
}

// A Loss returns its value at logits, and adds its slope in each of them to slopes.
type Loss func(logits, slopes []float64) float64

// Descent is a schedule of minibatch gradient descent.
type Descent struct {
	Steps, Batch int
	Rate, Decay  float64
	Anneal       bool // let the rate fall to zero, so that the last steps add no noise
	// Centred fits finer distinctions in the same steps. Where lessons are mostly noise, it fits that.
	Centred bool
}

// CentreOf returns the mean input of lessons.
func CentreOf(n *network.Network, lessons []Lesson) network.Centre {
	examples := make([]network.Example, len(lessons))
	for i, lesson := range lessons {
		examples[i] = lesson.Example
	}
	return n.CentreOf(examples)
}

// Fit trains n and returns the mean loss that it met.
func (d Descent) Fit(n *network.Network, adam *Adam, lessons []Lesson, random *rand.Rand) float64 {
	if len(lessons) == 0 {
		return 0
	}
	pass, batch := n.NewPass(), min(d.Batch, len(lessons))
	var centre network.Centre
	if d.Centred {
		centre = CentreOf(n, lessons)
	}
	var order []int
	var slopes []float64
	total := 0.0
	for step := range d.Steps {
		clear(pass.Gradient)
		for range batch {
			if len(order) == 0 {
				order = random.Perm(len(lessons))
			}
			lesson := lessons[order[0]]
			order = order[1:]
			logits := pass.Logits(lesson.Example)
			slopes = append(slopes[:0], make([]float64, len(logits))...)
			total += lesson.Loss(logits, slopes)
			pass.Backward(slopes)
		}
		floats.Scale(1/float64(batch), pass.Gradient)
		rate := d.Rate
		if d.Anneal {
			rate *= 1 - float64(step)/float64(d.Steps)
		}
		centre.Enter(n, pass.Gradient)
		adam.Step(n.Parameters, pass.Gradient, rate, d.Decay)
		centre.Leave(n)
	}
	return total / float64(d.Steps*batch)
}

// CrossEntropy is the loss of not choosing target, which keeps the share 1-doubt of the probability.
func CrossEntropy(target int, doubt, weight float64) Loss {
	return func(logits, slopes []float64) (loss float64) {
		normaliser := floats.LogSumExp(logits)
		for i, logit := range logits {
			wanted := doubt / float64(len(logits))
			if i == target {
				wanted += 1 - doubt
			}
			loss -= weight * wanted * (logit - normaliser)
			slopes[i] += weight * (math.Exp(logit-normaliser) - wanted)
		}
		return loss
	}
}

// Draw samples from the softmax of logits, as the largest of them after Gumbel noise.
func Draw(logits []float64, random *rand.Rand) int {
	best, most := 0, math.Inf(-1)
	for i, logit := range logits {
		if noisy := logit - math.Log(random.ExpFloat64()); noisy > most {
			best, most = i, noisy
		}
	}
	return best
}
