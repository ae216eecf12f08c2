// Package mix chooses each layer's precision, within a budget of error.
//
// Half of the samples calibrate the model and guide the choice. The other half only judge it: while their error, with a
// margin for new inputs, is over the budget, layers step back towards float. So poor advice costs speed, and never the
// budget.
package mix

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// Subject is a model that can be tried at any precision.
type Subject interface {
	// Calibrate profiles the float model on some samples, and lists its layers.
	Calibrate(ctx context.Context, samples []int) ([]quantize.Layer, error)
	// Run returns the outputs of each sample.
	Run(ctx context.Context, forms quantize.Forms, samples []int) ([][]*tensor.Tensor, error)
	// Cycles returns the cost model's latency, in all and by the node that each kernel is named after.
	Cycles(ctx context.Context, forms quantize.Forms) (total float64, byNode map[string]float64, _ error)
}

// Result is a choice of precisions, with what was measured on the way.
type Result struct {
	MaxError   float64 `json:"max_error"`
	Error      float64 `json:"error"`       // on the samples that judged
	ErrorBound float64 `json:"error_bound"` // with the margin for new inputs
	SpeedUp    float64 `json:"speed_up"`    // over float, by the cost model
	Judges     int     `json:"judges"`      // how many samples judged
	Runs       int     `json:"runs"`        // of the model, at any precision
	Curve      []Point `json:"curve"`       // from float to the most that could be saved

	Forms     quantize.Forms    `json:"-"`
	Decisions []decide.Decision `json:"-"` // the advisor's proposals
}

// Point is a choice that the heuristic makes at some budget. Its error is on the samples that calibrate.
type Point struct {
	Error       float64 `json:"error"`
	Latency     float64 `json:"latency"` // as a share of float's, by the cost model
	WeightBytes int     `json:"weight_bytes"`
}

// LeastSamples leaves enough to calibrate, and to tell how errors vary.
const LeastSamples = 8

// A Study is what is known of a model before any advice. It is safe for concurrent use if its subject is.
type Study struct {
	subject       Subject
	cost          decide.Cost
	layers        []*layer
	guide, judges *yardstick
	floatCycles   float64
	runs          atomic.Int64
}

// NewStudy measures what each form of each layer saves and loses. Progress, which may be nil, hears of its trials.
func NewStudy(
	ctx context.Context,
	subject Subject,
	samples int,
	cost decide.Cost,
	progress func(done, total int),
) (*Study, error) {
	if samples < LeastSamples {
		return nil, fmt.Errorf(
			"the samples are too few to judge an error by: there are %d, and it takes %d",
			samples,
			LeastSamples,
		)
	}
	var halves [2][]int // they alternate, since files are often sorted by kind
	for i := range samples {
		halves[i%2] = append(halves[i%2], i)
	}
	listed, err := subject.Calibrate(ctx, halves[0])
	if err != nil {
		return nil, err
	}
	s := &Study{subject: subject, cost: cost}
	const mostGuides = 32
	if s.guide, err = s.yardstickOn(ctx, halves[0][:min(len(halves[0]), mostGuides)]); err != nil {
		return nil, err
	}
	if s.judges, err = s.yardstickOn(ctx, halves[1]); err != nil {
		return nil, err
	}
	if err := s.findSavings(ctx, listed); err != nil {
		return nil, err
	}
	return s, s.findLosses(ctx, progress)
}

func (s *Study) yardstickOn(ctx context.Context, samples []int) (*yardstick, error) {
	want, err := s.subject.Run(ctx, nil, samples)
	if err != nil {
		return nil, err
	}
	return newYardstick(samples, want), nil
}

func (s *Study) measure(ctx context.Context, forms quantize.Forms, y *yardstick) (reading, error) {
	if len(forms) == 0 {
		return reading{}, nil
	}
	s.runs.Add(int64(len(y.samples)))
	got, err := s.subject.Run(ctx, forms, y.samples)
	if err != nil {
		return reading{}, err
	}
	return y.read(got), nil
}

// Choose asks the advisor, and then holds its proposals to the budget. Heuristic is what [Study.Greedy] gave for that.
func (s *Study) Choose(ctx context.Context, d *decide.Decider, heuristic Choice, budget float64) (*Result, error) {
	chosen, err := s.propose(d, heuristic, budget)
	if err != nil {
		return nil, err
	}
	r := &Result{MaxError: budget, Judges: len(s.judges.samples), Decisions: d.Decisions()}
	for {
		r.Forms = s.formsOf(chosen)
		cycles, _, err := s.subject.Cycles(ctx, r.Forms)
		if err != nil {
			return nil, err
		}
		// The cost model is not so exact that a smaller gain is worth any error.
		const leastSpeedUp = 1.1
		if r.SpeedUp = s.floatCycles / cycles; s.cost == decide.Latency && r.SpeedUp < leastSpeedUp {
			r.Forms, r.SpeedUp = quantize.Forms{}, 1
		}
		found, err := s.measure(ctx, r.Forms, s.judges)
		if err != nil {
			return nil, err
		}
		if r.Error, r.ErrorBound, r.Runs = found.measured, found.bound, int(s.runs.Load()); found.bound <= budget {
			return r, nil
		}
		const undershoot = 0.9
		share := budget / found.bound
		s.stepBack(chosen, undershoot*(share*share))
	}
}

func (s *Study) propose(d *decide.Decider, heuristic Choice, budget float64) (Choice, error) {
	chosen, share := make(Choice, len(s.layers)), 1/(budget*budget)
	site := decide.PrecisionSite{Layers: len(s.layers), Budget: budget, Reserved: s.loss(heuristic) * share}
	for i, l := range s.layers {
		site.IsConvolution, site.IsDepthwise, site.IsTable = l.IsConvolution, l.IsDepthwise, l.IsTable
		site.Weights, site.Position = l.Weights, float64(i)/float64(len(s.layers))
		site.Reserved = max(site.Reserved-l.options[heuristic[i]].loss*share, 0)
		var options []*decide.PrecisionOption
		for _, o := range l.options {
			option := &decide.PrecisionOption{
				Name: o.form.String(), WeightBytes: o.form.WeightBytes(), Saving: o.saving, Loss: o.loss * share,
			}
			if option.RoundsInput = o.form >= quantize.Static; option.RoundsInput {
				option.EstimatedError = l.Loss
			}
			options = append(options, option)
		}
		decision, err := d.Precision(l.Node, &site, options, heuristic[i])
		if err != nil {
			return nil, err
		}
		chosen[i], site.Spent = decision.Index, site.Spent+options[decision.Index].Loss
	}
	return chosen, nil
}

// WeightBytes returns what the weights of the layers that were studied take.
func (s *Study) WeightBytes(forms quantize.Forms) (bytes int) {
	for _, l := range s.layers {
		bytes += int(float64(l.Weights) * forms[l.ID].WeightBytes())
	}
	return bytes
}
