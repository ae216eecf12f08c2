package mix

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// A Choice has the index of an option for each layer.
type Choice []int

func (s *Study) formsOf(c Choice) quantize.Forms {
	forms := quantize.Forms{}
	for i, l := range s.layers {
		if c[i] > 0 {
			forms[l.ID] = l.options[c[i]].form
		}
	}
	return forms
}

func (s *Study) loss(c Choice) (sum float64) {
	for i, l := range s.layers {
		sum += l.options[c[i]].loss
	}
	return sum
}

// A step takes a layer on to an option that saves more.
type step struct {
	layer, option int
	price         float64 // the loss that it adds, for what it saves
}

// steps lists all that are ever worth taking, from the cheapest on.
func (s *Study) steps() (steps []step) {
	for i, l := range s.layers {
		for at := 0; ; {
			next := step{i, -1, math.Inf(1)}
			for o, option := range l.options {
				gain := option.saving - l.options[at].saving
				if price := (option.loss - l.options[at].loss) / gain; gain > 0 && price < next.price {
					next.option, next.price = o, price
				}
			}
			if at = next.option; at < 0 {
				break
			}
			steps = append(steps, next)
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.price, b.price) })
	return steps
}

func (s *Study) after(steps []step) Choice {
	c := make(Choice, len(s.layers))
	for _, step := range steps {
		c[step.layer] = step.option
	}
	return c
}

// Greedy takes the cheapest steps for as long as the samples that calibrate keep to the budget. Then it passes over the
// step that did not fit, and goes on.
func (s *Study) Greedy(ctx context.Context, budget float64) (Choice, error) {
	const rounds = 3
	steps, taken := s.steps(), 0
	for round := 0; round < rounds && taken < len(steps); round++ {
		if round > 0 {
			passed := steps[taken].layer
			steps = append(
				steps[:taken],
				slices.DeleteFunc(steps[taken:], func(s step) bool { return s.layer == passed })...)
		}
		// Doubling first spares runs where little more fits.
		for tooMany, stride := len(steps)+1, len(steps)>>(8*round)+1; taken+1 < tooMany; stride *= 2 {
			count := min(taken+stride, (taken+tooMany+1)/2, len(steps))
			found, err := s.measure(ctx, s.formsOf(s.after(steps[:count])), s.guide)
			if err != nil {
				return nil, err
			}
			if found.bound <= budget {
				taken = count
			} else {
				tooMany = count
			}
		}
	}
	return s.after(steps[:taken]), nil
}

// stepBack lowers a choice's expected loss to a share of what it is, by at least one step, where that costs least.
func (s *Study) stepBack(c Choice, share float64) {
	goal := share * s.loss(c)
	for isFirst := true; isFirst || s.loss(c) > goal; isFirst = false {
		best := step{layer: -1, price: math.Inf(-1)}
		for i, l := range s.layers {
			now := l.options[c[i]]
			for o, option := range l.options {
				if o == c[i] || c[i] == 0 || o > 0 && option.loss >= now.loss {
					continue
				}
				const least = 1e-12
				if price := (now.loss - option.loss) / max(now.saving-option.saving, least); price > best.price {
					best = step{i, o, price}
				}
			}
		}
		if best.layer < 0 {
			return
		}
		c[best.layer] = best.option
	}
}

// Curve measures a few of the heuristic's choices, from float to the most that can be saved.
func (s *Study) Curve(ctx context.Context) (curve []Point, _ error) {
	const parts, probes = 6, 8
	steps := s.steps()
	for part := range min(parts, len(steps)) + 1 {
		forms := s.formsOf(s.after(steps[:part*len(steps)/max(min(parts, len(steps)), 1)]))
		found, err := s.measure(ctx, forms, s.guide.first(probes))
		if err != nil {
			return nil, err
		}
		cycles, _, err := s.subject.Cycles(ctx, forms)
		if err != nil {
			return nil, err
		}
		if !math.IsInf(found.measured, 0) {
			curve = append(curve, Point{found.measured, cycles / s.floatCycles, s.WeightBytes(forms)})
		}
	}
	return curve, nil
}
