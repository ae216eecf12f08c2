package imitate

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/training/internal/learn"
)

const members = 4

// Committees holds some networks for each kind of decision. Measurements are few and noisy, and one network that is
// fitted to them blunders at unusual sites. Several seldom blunder alike, so the policy copies their mean.
type Committees map[string][]*network.Network

// teach fits the members to the lessons, and then the head to the members, both there and at the other steps.
func (c *Committees) teach(
	head learn.Head, lessons []learn.Lesson, others []*learn.Step, descent learn.Descent, random *rand.Rand,
) (loss float64) {
	if len(lessons) == 0 {
		return 0
	}
	passes, loss := c.fit(head, slices.Repeat([][]learn.Lesson{lessons}, members), descent, random)
	for _, step := range others {
		lessons = append(lessons, learn.Lesson{Example: head.Example(step)})
	}
	for i := range lessons {
		lessons[i].Loss = agreementLoss(meanLogits(passes, lessons[i].Example))
	}
	distil(head, lessons, descent, random)
	return loss
}

// fit gives each member its own lessons, and returns a pass through each.
func (c *Committees) fit(
	head learn.Head, lessons [][]learn.Lesson, descent learn.Descent, random *rand.Rand,
) (passes []*network.Pass, loss float64) {
	if *c == nil {
		*c = Committees{}
	}
	committee := (*c)[head.Kind]
	for len(committee) < members {
		member := head.Clone()
		member.Initialize(random)
		learn.CentreOf(member, lessons[len(committee)]).Leave(member)
		committee = append(committee, member)
	}
	(*c)[head.Kind] = committee
	var group sync.WaitGroup
	losses := make([]float64, members)
	for i, member := range committee {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		group.Go(func() { losses[i] = descent.Fit(member, &learn.Adam{}, lessons[i], own) })
	}
	group.Wait()
	for _, member := range committee {
		passes = append(passes, member.NewPass())
	}
	return passes, floats.Sum(losses) / members
}

func distil(head learn.Head, lessons []learn.Lesson, descent learn.Descent, random *rand.Rand) {
	descent.Decay /= 10 // these lessons have no noise
	descent.Fit(head.Network, &learn.Adam{}, lessons, random)
}

// waryLogits rates each option, against one of them, as the member that thinks least of it does.
func waryLogits(passes []*network.Pass, example network.Example, usual int) (least []float64) {
	for _, pass := range passes {
		logits := pass.Logits(example)
		if least == nil {
			least = slices.Repeat([]float64{math.Inf(1)}, len(logits))
		}
		for option, logit := range logits {
			least[option] = min(least[option], logit-logits[usual])
		}
	}
	return least
}

func meanLogits(passes []*network.Pass, example network.Example) (mean []float64) {
	for _, pass := range passes {
		logits := pass.Logits(example)
		if mean == nil {
			mean = make([]float64, len(logits))
		}
		floats.AddScaled(mean, 1/float64(len(passes)), logits)
	}
	return mean
}

// agreementLoss is the cross-entropy with the distribution that the wanted logits give.
func agreementLoss(wanted []float64) learn.Loss {
	total := floats.LogSumExp(wanted)
	return func(logits, slopes []float64) (loss float64) {
		normaliser := floats.LogSumExp(logits)
		for i, logit := range logits {
			share := math.Exp(wanted[i] - total)
			loss -= share * (logit - normaliser)
			slopes[i] += math.Exp(logit-normaliser) - share
		}
		return loss
	}
}
