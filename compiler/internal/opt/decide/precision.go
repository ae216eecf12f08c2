package decide

import (
	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
)

// PrecisionSite describes a layer whose precision is to be chosen within a budget of error.
type PrecisionSite struct {
	IsConvolution, IsDepthwise, IsTable bool
	Weights                             int
	Position                            float64 // among the layers, from 0 to 1
	Layers                              int
	Budget                              float64 // the error that is allowed
	Spent                               float64 // the share of the budget's square that earlier choices take
	Reserved                            float64 // and that the heuristic's later ones are
}

// PrecisionOption is a form that the layer may take.
type PrecisionOption struct {
	Name           string
	WeightBytes    float64 // for each weight
	RoundsInput    bool
	Saving         float64 // as a share of the float model's cost
	Loss           float64 // the share of the budget's square that it took alone, on a few samples
	EstimatedError float64 // of the layer's own result, from the profile

	isDefault bool
}

var precisionFeatures = features.Table[*PrecisionSite]{
	features.Bool(
		"is_convolution",
		"the layer is a convolution",
		func(s *PrecisionSite) bool { return s.IsConvolution },
	),
	features.Bool(
		"is_depthwise",
		"that works on each channel alone",
		func(s *PrecisionSite) bool { return s.IsDepthwise },
	),
	features.Bool("is_table", "it is a table of embeddings", func(s *PrecisionSite) bool { return s.IsTable }),
	features.Int("weights", "how many it has", func(s *PrecisionSite) int { return s.Weights }),
	features.Float(
		"position",
		"its place among the layers, from 0 to 1",
		func(s *PrecisionSite) float64 { return s.Position },
	),
	features.Int(
		"model_layers",
		"the layers whose precision is chosen",
		func(s *PrecisionSite) int { return s.Layers },
	),
	features.Float("budget", "the error that is allowed", func(s *PrecisionSite) float64 { return s.Budget }),
	features.Float("spent", "share of the squared budget that earlier choices take",
		func(s *PrecisionSite) float64 { return s.Spent }),
	features.Float("reserved", "share of it that the heuristic's later choices take",
		func(s *PrecisionSite) float64 { return s.Reserved }),
}

var formFeatures = features.Table[*PrecisionOption]{
	features.Float("weight_bytes", "bytes for each weight", func(o *PrecisionOption) float64 { return o.WeightBytes }),
	features.Bool("rounds_input", "the input becomes int8 too", func(o *PrecisionOption) bool { return o.RoundsInput }),
	features.Float(
		"saving",
		"share of the float model's cost that it saves",
		func(o *PrecisionOption) float64 { return o.Saving },
	),
	features.Float(
		"loss",
		"share of the squared budget that it takes alone",
		func(o *PrecisionOption) float64 { return o.Loss },
	),
	features.Float("estimated_error", "of the layer's own result, from the profile",
		func(o *PrecisionOption) float64 { return o.EstimatedError }),
	features.Bool("is_default", "the heuristic takes it", func(o *PrecisionOption) bool { return o.isDefault }),
}

const mostForms = 6

var precisionSchema = &features.Schema{
	Kind: "precision", Version: 1, Width: mostForms,
	Shared: withMachine(precisionFeatures.Features()), PerOption: formFeatures.Features(),
}

// Precision proposes a layer's form. The caller measures the error of all the proposals, and may step back from some.
func (d *Decider) Precision(
	name string,
	site *PrecisionSite,
	options []*PrecisionOption,
	heuristic int,
) (Decision, error) {
	q := begin(d, precisionSchema, name, precisionFeatures, site)
	for i, option := range options {
		option.isDefault = i == heuristic
		advisor.AddOption(q, option.Name, formFeatures, option)
	}
	return d.ask(heuristic)
}
