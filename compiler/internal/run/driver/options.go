package driver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/front/tflite"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// Package compiler declares the options, where users read of them, and several packages above it must convert them.
// This one cannot import it, so it knows them by their fields. If the two lists differ, nothing builds.

// options has the fields of compiler.Options.
type options[Precision any] = struct {
	Advisor    advisor.Advisor
	Objective  string
	MaxRAM     int
	MaxFlash   int
	Backend    string
	Threads    int
	CC         string
	Target     string
	Debug      bool
	Trace      string
	DumpDir    string
	CacheDir   string
	Precision  Precision
	Weights    string
	Overrides  []string
	TFLite     tflite.Options
	FixedDraws bool
	Progress   func(done, total int)
}

// precisionOptions has the fields of compiler.Precision.
type precisionOptions[DType ~string] = struct {
	Record                         bool
	HistogramBins                  int
	Profile, Schema, Calibration   string
	RequireInt8                    bool
	PerTensorConv, PerTensorMatMul bool
	WeightType                     DType
	KeepFloat                      []string
	Mix                            *Mix
}

// ParseOptions checks a compiler.Options, and converts it.
func ParseOptions[O ~options[P], P ~precisionOptions[D], D ~string](public O) (_ Config, err error) {
	o := options[P](public)
	precision := precisionOptions[D](o.Precision)
	config := Config{
		Advisor: o.Advisor, Objective: decide.Objective(o.Objective), Threads: o.Threads, CC: o.CC, Target: o.Target,
		Debug: o.Debug, CacheDir: o.CacheDir, DumpDir: o.DumpDir, WeightsFile: o.Weights, Progress: o.Progress,
		Overrides: slices.Clone(o.Overrides), FixedDraws: o.FixedDraws, Record: precision.Record, MaxRAM: o.MaxRAM,
		MaxFlash: o.MaxFlash, TFLite: o.TFLite,
	}
	if config.Backend, err = backendNamed(cmp.Or(o.Backend, CPU.String())); err != nil {
		return config, err
	}
	if o.Trace != "" {
		config.Trace = trace.New()
	}
	config.Mix = precision.Mix
	config.Precision, err = parsePrecision(precision)
	return config, err
}

func parsePrecision[D ~string](p precisionOptions[D]) (quantize.Config, error) {
	config := quantize.Config{
		Profile: p.Profile, Schema: cmp.Or(quantize.Schema(p.Schema), quantize.Asymmetric),
		KL: strings.EqualFold(p.Calibration, "KL"), PerTensorConv: p.PerTensorConv, PerTensorMatMul: p.PerTensorMatMul,
		RequireInt8: p.RequireInt8, KeepFloat: slices.Clone(p.KeepFloat),
	}
	config.WeightType, _ = tensor.ParseDType(string(p.WeightType))
	if p.Mix != nil {
		config.Ranges, config.Forms = p.Mix.profile, p.Mix.result.Forms
	}
	switch {
	case p.Mix != nil && (p.Profile != "" || p.WeightType != "" || config.Ranges == nil):
		return config, errors.New("a mix comes from FitPrecision, and goes with no profile or 16-bit weights")
	case !slices.Contains(quantize.Schemas, config.Schema):
		return config, fmt.Errorf("the quantisation schema is one of %q, not %q", quantize.Schemas, p.Schema)
	case !config.KL && cmp.Or(p.Calibration, "none") != "none":
		return config, fmt.Errorf("the calibration is none or KL, not %q", p.Calibration)
	case p.WeightType != "" && !config.WeightType.IsHalf():
		return config, fmt.Errorf("weights can be converted to float16 or bfloat16, not %q", p.WeightType)
	case p.HistogramBins < 0 || p.HistogramBins > quantize.MaxBins:
		return config, fmt.Errorf("a histogram has from 1 to %d bins, not %d", quantize.MaxBins, p.HistogramBins)
	case p.Record && config.Changes():
		return config, errors.New("a profile is recorded from the model as it is, without int8 or 16-bit weights")
	}
	return config, nil
}
