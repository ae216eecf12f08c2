package compiler

import (
	"cmp"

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
}

// Layer is a convolution, a matrix product or a table of embeddings. Every other operator computes in float.
type Layer struct {
	Node     string `json:"node"`
	Kind     string `json:"kind"`
	WhyFloat string `json:"why_float,omitempty"` // empty if it is int8
	// Loss is the error that int8 adds to its result, as a share of that result's spread, estimated from the profile.
	Loss float64 `json:"loss"`
}

func quantizationOf(q *driver.Quantization) *Quantization {
	if q == nil {
		return nil
	}
	described := &Quantization{Layers: []Layer{}, SpeedUp: q.SpeedUp}
	for _, l := range q.Layers {
		described.Layers = append(described.Layers, Layer(l))
	}
	return described
}
