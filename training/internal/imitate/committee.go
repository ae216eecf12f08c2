package imitate

import (
	"math"
	"math/rand/v2"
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
	if *c == nil {
		*c = Committees{}
	}
	committee := (*c)[head.Kind]
	for len(committee) < members {
		member := head.Clone()
		member.Initialize(random)
		learn.CentreOf(member, lessons).Leave(member)
		committee = append(committee, member)
	}
	(*c)[head.Kind] = committee
	var group sync.WaitGroup
	losses := make([]float64, members)
	for i, member := range committee {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		group.Go(func() { losses[i] = descent.Fit(member, &learn.Adam{}, lessons, own) })
	}
	group.Wait()

	passes := make([]*network.Pass, members)
	for i, member := range committee {
		passes[i] = member.NewPass()
	}
	for _, step := range others {
		lessons = append(lessons, learn.Lesson{Example: head.Example(step)})
	}
	for i := range lessons {
		lessons[i].Loss = agreementLoss(meanLogits(passes, lessons[i].Example))
	}
	descent.Decay /= 10 // these lessons have no noise
	descent.Fit(head.Network, &learn.Adam{}, lessons, random)
	return floats.Sum(losses) / members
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
