package mix

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// A layer has options, of which the first is float.
type layer struct {
	quantize.Layer
	options []option
}

type option struct {
	form   quantize.Form
	saving float64 // as a share of the float model's cost
	loss   float64 // the square of the error that it causes alone; those of several layers roughly add up
}

// findSavings keeps the layers and forms that save anything. A form is priced with every layer in it, since int8 gains
// most between its like.
func (s *Study) findSavings(ctx context.Context, listed []quantize.Layer) error {
	total, before, err := s.subject.Cycles(ctx, nil)
	if err != nil {
		return err
	}
	s.floatCycles = total
	layers, sharers, bytes := make([]*layer, len(listed)), map[string]float64{}, 1.0
	for i, l := range listed {
		layers[i] = &layer{l, []option{{form: quantize.Float}}}
		sharers[l.Node]++
		bytes += s.bytesOf(l, quantize.Float)
	}
	for form := quantize.HalfWeights; form <= quantize.Dynamic; form++ {
		takers, forms := []*layer(nil), quantize.Forms{}
		for _, l := range layers {
			if slices.Contains(l.Offers, form) {
				takers, forms[l.ID] = append(takers, l), form
			}
		}
		var after map[string]float64
		if s.cost == decide.Latency && takers != nil {
			if _, after, err = s.subject.Cycles(ctx, forms); err != nil {
				return err
			}
		}
		for _, l := range takers {
			saving := (s.bytesOf(l.Layer, quantize.Float) - s.bytesOf(l.Layer, form)) / bytes
			if s.cost == decide.Latency {
				saving = s.cyclesSaved(l, form, before[l.Node], after[l.Node]) / sharers[l.Node] / total
			}
			if saving > 0 {
				l.options = append(l.options, option{form: form, saving: saving})
			}
		}
	}
	s.layers = slices.DeleteFunc(layers, func(l *layer) bool { return len(l.options) == 1 })
	return nil
}

func (s *Study) cyclesSaved(l *layer, form quantize.Form, before, after float64) float64 {
	const neighboursGain = 0.15
	leastGain := 0.05
	if form < quantize.Static { // smaller weights only gain where the layer plainly waits for memory
		leastGain = 0.25
	}
	// A float layer among int8 ones makes them store and read floats.
	if form == quantize.Static && l.IsConvolution {
		return max(before-after, neighboursGain*before)
	}
	if after > (1-leastGain)*before {
		return 0
	}
	return before - after
}

func (s *Study) bytesOf(l quantize.Layer, form quantize.Form) float64 {
	bytes := float64(l.Weights) * form.WeightBytes()
	if s.cost != decide.WorkingMemory {
		return bytes
	}
	if form >= quantize.Static {
		return bytes + float64(l.Inputs)
	}
	return bytes + 4*float64(l.Inputs)
}

// findLosses tries each form in each layer. Where there are many, neighbours are tried together and share the loss.
func (s *Study) findLosses(ctx context.Context, progress func(done, total int)) error {
	const probes = 3
	mostTrials := map[quantize.Form]int{quantize.HalfWeights: 2, quantize.ByteWeights: 8}
	var trials [][]*option
	ids := map[*option]quantize.LayerID{}
	for form := quantize.HalfWeights; form <= quantize.Dynamic; form++ {
		var options []*option
		for _, l := range s.layers {
			if at := slices.IndexFunc(l.options, func(o option) bool { return o.form == form }); at >= 0 {
				options, ids[&l.options[at]] = append(options, &l.options[at]), l.ID
			}
		}
		trials = slices.AppendSeq(
			trials,
			slices.Chunk(options, max(tensor.CeilDiv(len(options), cmp.Or(mostTrials[form], 64)), 1)),
		)
	}
	for done, group := range trials {
		forms := quantize.Forms{}
		for _, o := range group {
			forms[ids[o]] = o.form
		}
		found, err := s.measure(ctx, forms, s.guide.first(probes))
		if err != nil {
			return err
		}
		const hopeless = 100 // and finite, so that losses can be added and compared
		for _, o := range group {
			o.loss = math.Pow(min(found.measured, hopeless), 2) / float64(len(group))
		}
		if progress != nil {
			progress(done+1, len(trials))
		}
	}
	return nil
}
