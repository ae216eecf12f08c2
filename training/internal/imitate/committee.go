package imitate

import (
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/training/internal/learn"
)

const (
	members = 4
	// The first policy's choice counts for this share of each finding's stake, so only evidence that mostly agrees overturns it.
	firstShare = 0.3
	firstPull  = 0.05 // where nothing was measured, in mean stakes
	firstDoubt = 0.1
	// Losses have a longer tail than gains, and it is their sum that counts: a low limit hides what a rare blunder costs.
	mostPartStake = 100 // in mean stakes
	// A larger stake is spread over several lessons, or one of them would throw a whole step of descent off.
	lessonStake = 4
)

// A Committee turns findings into a policy. Findings are noisy, and one network that is fitted to them blunders
// at unusual sites. Several seldom blunder alike, so the policy copies their mean.
type Committee struct {
	First   *network.Network // the policy that training started from
	Members []*network.Network
}

// teach fits the members to the findings, and the head to the members. Habits are steps that the head has just taken.
func (c *Committee) teach(head learn.Head, findings []Finding, habits []*learn.Step, random *rand.Rand) (loss float64) {
	lessons := c.lessons(head, findings, habits)
	descent := learn.Descent{Steps: min(40+len(lessons)/12, 1500), Batch: 128, Rate: 0.004, Decay: 0.3, Anneal: true, Centred: true}
	for len(c.Members) < members {
		member := head.Clone()
		member.Initialize(random)
		learn.CentreOf(member, lessons).Leave(member)
		c.Members = append(c.Members, member)
	}
	var group sync.WaitGroup
	losses := make([]float64, members)
	for i, member := range c.Members {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		group.Go(func() { losses[i] = descent.Fit(member, &learn.Adam{}, lessons, own) })
	}
	group.Wait()

	passes := make([]*network.Pass, members)
	for i, member := range c.Members {
		passes[i] = member.NewPass()
	}
	for i := range lessons {
		lessons[i].Loss = agreementLoss(meanLogits(passes, lessons[i].Example))
	}
	descent.Decay /= 10 // these lessons have no noise
	descent.Fit(head.Network, &learn.Adam{}, lessons, random)
	return floats.Sum(losses) / members
}

func (c *Committee) lessons(head learn.Head, findings []Finding, habits []*learn.Step) (lessons []learn.Lesson) {
	first := c.First.NewPass()
	pull := func(example network.Example, weight float64) learn.Loss {
		return learn.CrossEntropy(floats.MaxIdx(first.Logits(example)), firstDoubt, weight)
	}
	for _, step := range habits {
		example := head.Example(step)
		lessons = append(lessons, learn.Lesson{Example: example, Loss: pull(example, firstPull)})
	}
	stakes := make([]float64, len(findings))
	for i, f := range findings {
		stakes[i] = math.Abs(f.Gain)
	}
	unit := typicalStake(stakes)
	for i := range findings {
		f := &findings[i]
		stake := f.Weight * min(math.Abs(f.Gain)/unit, mostPartStake)
		copies := math.Ceil(stake / lessonStake)
		p, example := preference{f.Step.Choice, f.Preferred, stake / copies}, head.Example(&f.Step)
		if f.Gain < 0 {
			p.better, p.worse = p.worse, p.better
		}
		lesson := learn.Lesson{Example: example, Loss: rankingLoss([]preference{p}, pull(example, firstShare*p.stake))}
		for range int(copies) {
			lessons = append(lessons, lesson)
		}
	}
	return lessons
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
