package compiler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/mix"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// Precision trades accuracy for speed and size. The zero value computes what the model says. Inputs and outputs keep
// their types.
//
// For int8, load the model with Record, run it on sample inputs and call [Model.WriteProfile]. Then load it with that
// Profile.
type Precision struct {
	Record        bool // stay in float, and add the tensors of every run to a profile
	HistogramBins int  // for each recorded tensor; 0 means 2048

	Profile string // a file from [Model.WriteProfile]
	// Schema is "asymmetric" (the default), "symmetric", "symmetric_with_uint8" or "symmetric_with_power2_scale".
	Schema      string
	Calibration string // "none" (the default) covers each tensor's whole range; "KL" clips its tails
	RequireInt8 bool   // fail if a layer that is not in KeepFloat cannot be quantised

	// One scale for all of a layer's weights, instead of one for each output channel.
	PerTensorConv, PerTensorMatMul bool

	WeightType DType // Float16 or BFloat16 stores the weights that do not become int8 in 16 bits

	// KeepFloat lists kinds of node, as Glow or ONNX spells them, and names of nodes, in which * matches anything.
	KeepFloat []string

	Mix *Mix // from [FitPrecision]; it goes with neither Profile nor WeightType
}

// Mix is a choice of precision for each layer of one model. A plan's [Quantization] describes it.
type Mix = driver.Mix

// Budget says how a mix keeps to its budget of error.
type Budget struct {
	MaxError   float64    `json:"max_error"`
	Error      float64    `json:"error"`       // on the samples that judged
	ErrorBound float64    `json:"error_bound"` // with the margin for new inputs
	SpeedUp    float64    `json:"speed_up"`    // over float, by the cost model
	Judges     int        `json:"judges"`      // how many samples judged
	Runs       int        `json:"runs"`        // of the model, at any precision
	Curve      []Tradeoff `json:"curve"`       // from float to the most that could be saved
}

// Tradeoff is what another budget would give. Its error is on the samples that calibrate.
type Tradeoff struct {
	Error       float64 `json:"error"`
	Latency     float64 `json:"latency"` // as a share of float's, by the cost model
	WeightBytes int     `json:"weight_bytes"`
}

func budgetOf(r *mix.Result) *Budget {
	if r == nil {
		return nil
	}
	budget := &Budget{r.MaxError, r.Error, r.ErrorBound, r.SpeedUp, r.Judges, r.Runs, []Tradeoff{}}
	for _, point := range r.Curve {
		budget.Curve = append(budget.Curve, Tradeoff(point))
	}
	return budget
}

// FitPrecision chooses the precision of each layer that serves the objective best within an error, such as 0.02. The
// error is the root mean square difference from float over the spread of the float results, for the worst output. Load
// the model with the result as [Precision.Mix].
//
// A sample has the model's inputs, in order, and there must be at least 8. Half of them calibrate the model. The
// advisor proposes, and the other half judge that, with a margin for new inputs. Progress, which may be nil, hears of
// the trials.
func FitPrecision(
	ctx context.Context,
	path string,
	options Options,
	maxError float64,
	samples [][]*Tensor,
	progress func(done, total int),
) (*Mix, error) {
	if bundle.IsFolder(path) {
		return nil, errors.New(path + " is compiled already; choose the precision of the original model")
	}
	config, err := options.configFor(path)
	if err != nil {
		return nil, err
	}
	unwrapped := make([][]*tensor.Tensor, len(samples))
	for i, sample := range samples {
		unwrapped[i] = slices.Clone(unwrap(sample))
	}
	source := driver.SourceWith(path, config.WeightsFile)
	return driver.FitPrecision(ctx, source, config, maxError, unwrapped, progress)
}

// WriteProfile stores the ranges of the tensors in all runs so far. The model must have been loaded with
// [Precision.Record]. The profile serves any input shapes, advisor and target, but only this model.
func (m *Model) WriteProfile(path string) error {
	if err := spare(m.path, m.options, "the profile", path); err != nil {
		return err
	}
	return m.session.WriteProfile(path, cmp.Or(m.options.Precision.HistogramBins, quantize.DefaultBins))
}

// Quantization says what int8 made of a model.
type Quantization struct {
	Layers []Layer `json:"layers"`
	// SpeedUp is over float, as the cost model expects it; 0 for the interpreter, or if no layer is int8.
	SpeedUp float64 `json:"speed_up"`
	Budget  *Budget `json:"budget,omitempty"` // nil without [Precision.Mix]
}

// Layer is a convolution, a matrix product or a table of embeddings. Every other operator computes in float.
type Layer struct {
	Node string `json:"node"`
	Kind string `json:"kind"`
	// Form is float32, float16-weights, int8-weights, int4-weights, int8 or int8-dynamic.
	Form     string `json:"form"`
	WhyFloat string `json:"why_float,omitempty"` // empty unless it is float32
	// Loss is the error that int8 adds to its result, as a share of that result's spread, estimated from the profile.
	Loss float64 `json:"loss"`
}

func quantizationOf(q *driver.Quantization) *Quantization {
	if q == nil {
		return nil
	}
	described := &Quantization{Layers: []Layer{}, SpeedUp: q.SpeedUp, Budget: budgetOf(q.Budget)}
	for _, l := range q.Layers {
		described.Layers = append(described.Layers, Layer{l.Node, l.Kind, l.Form, l.WhyFloat, l.Loss})
	}
	return described
}
