package env

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/mix"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/training"
)

// budgeted is what the episodes of a model have in common, where they choose its precision.
type budgeted struct {
	trials  *driver.Trials
	study   *mix.Study
	greedy  mix.Choice
	ofRules *mix.Result
}

func (e *Environment) openBudgeted(ctx context.Context, m *model) (b *budgeted, err error) {
	given, err := e.options.Samples(m.name)
	if err != nil {
		return nil, err
	}
	samples := make([][]*tensor.Tensor, len(given))
	for i, inputs := range given {
		for _, input := range inputs {
			t, err := copyOf(input)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], t)
		}
	}
	b = new(budgeted)
	config := e.config(m.targetName, slices.Min(e.options.Threads))
	if b.trials, err = driver.NewTrials(driver.SourceWith(m.name, e.options.Weights), config, samples); err != nil {
		return nil, err
	}
	if b.study, err = mix.NewStudy(ctx, b.trials, len(samples), e.aim.Cost, nil); err == nil {
		if b.greedy, err = b.study.Greedy(ctx, e.options.MaxError); err == nil {
			b.ofRules, err = e.choose(ctx, b, nil)
		}
	}
	if err != nil {
		return nil, errors.Join(err, b.trials.Close())
	}
	return b, nil
}

func (e *Environment) choose(ctx context.Context, b *budgeted, a advisor.Advisor) (*mix.Result, error) {
	return b.study.Choose(ctx, b.trials.Decider(a), b.greedy, e.options.MaxError)
}

// costWithin is that of the choice which kept to the budget, so a proposal that was over it pays by stepping back.
func (e *Environment) costWithin(b *budgeted, r *mix.Result) float64 {
	if e.aim.Cost == decide.Latency {
		return b.ofRules.SpeedUp / r.SpeedUp
	}
	return float64(b.study.WeightBytes(r.Forms)+1) / float64(b.study.WeightBytes(b.ofRules.Forms)+1)
}

func (e *Environment) runBudgeted(ctx context.Context, b *budgeted, a advisor.Advisor) (training.Result, error) {
	chosen, err := e.choose(ctx, b, a)
	if err != nil {
		return training.Result{}, err
	}
	return training.Result{Reward: -math.Log(e.costWithin(b, chosen))}, nil
}

func (e *Environment) measureBudgeted(
	ctx context.Context,
	b *budgeted,
	sides ...advisor.Advisor,
) (training.Measurement, error) {
	metrics := []training.Metric{
		{Name: "cost", Decisive: true}, {Name: "estimated_latency"}, {Name: "weights", Unit: "bytes"},
	}
	for _, a := range sides {
		r, err := e.choose(ctx, b, a)
		if err != nil {
			return training.Measurement{}, err
		}
		for i, value := range []float64{e.costWithin(b, r), 1 / r.SpeedUp, float64(b.study.WeightBytes(r.Forms) + 1)} {
			metrics[i].A, metrics[i].B = metrics[i].B, []float64{value}
		}
	}
	return training.Measurement{Metrics: metrics}, nil
}
