package training

import (
	"context"

	"github.com/nnc/nnc/training/internal/learn"
)

const (
	failedReward = -1 // a policy that breaks a module must not look good

	// fitFigure is the mean reward of a policy's best choices on training modules. Only fast episodes can afford it.
	fitFigure        = "reward/fit"
	fitsPerValidated = 4
)

// validate records how the current iteration's policy does.
func (t *trainer) validate(ctx context.Context, policy *learn.Policy) error {
	published, err := t.publish(policy)
	if err != nil {
		return err
	}
	rollouts, err := t.run(ctx, episodesOf(t.state.Validation, published))
	t.current.Validation = meanReward(rollouts)
	if err != nil || !t.description.Fast {
		return err
	}
	fitted := t.state.Training[:min(len(t.state.Training), fitsPerValidated*t.settings.ValidationModules)]
	rollouts, err = t.run(ctx, episodesOf(fitted, published))
	t.current.Figures[fitFigure] = meanReward(rollouts)
	return err
}

// isImprovedBy reports whether the next iteration's policy is the one to keep. A few validation families often favour
// an early policy by luck, while it still blunders on those that it trains on, so the fit counts as much as they do.
// It never makes up for doing worse in validation than the start did.
func (c *checkpoint) isImprovedBy(next Iteration) bool {
	if len(c.History) == 0 {
		return true
	}
	best := c.best()
	gain := next.Validation - best.Validation
	if fit, isKnown := best.Figures[fitFigure]; isKnown {
		gain += next.Figures[fitFigure] - fit
	}
	return gain > 0 && next.Validation >= c.History[0].Validation
}

func episodesOf(modules []string, policy string) (episodes []learn.Episode) {
	for _, module := range modules {
		episodes = append(episodes, learn.Episode{Module: module, Policy: policy})
	}
	return episodes
}

func meanReward(rollouts []learn.Rollout) (mean float64) {
	for _, rollout := range rollouts {
		if rollout.Failure != "" {
			rollout.Reward = failedReward
		}
		mean += rollout.Reward / float64(len(rollouts))
	}
	return mean
}
