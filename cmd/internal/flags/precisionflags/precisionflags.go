// Package precisionflags holds Glow's flags for quantisation and 16-bit weights, which every compiling command shares.
package precisionflags

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/outfile"
)

// Flags holds the choice of precision.
type Flags struct {
	DumpProfile string

	set                         *pflag.FlagSet
	precision                   compiler.Precision
	schema, calibration, format *string
	channelwise, rowwise        bool
	toHalf, listLayers          bool
}

const maxBins = 1 << 16

// Register declares the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	f.set = flags
	flags.StringVar(&f.DumpProfile, "dump-profile", "",
		"run the float model, and write its tensors' ranges to `FILE.yaml`")
	flags.IntVar(&f.precision.HistogramBins, "num-histogram-bins", 2048, "give each histogram in the profile `N` bins")
	flags.StringVar(&f.precision.Profile, "load-profile", "", "compile to int8, with the ranges in `FILE.yaml`")
	cli.Writes(flags, "dump-profile")
	cli.Reads(flags, "load-profile", nil)
	f.schema = cli.Choice(flags, "quantization-schema", "how codes cover a range",
		"asymmetric", "symmetric", "symmetric_with_uint8", "symmetric_with_power2_scale")
	f.calibration = cli.Choice(flags, "quantization-calibration", "KL clips the tails of each range", "none", "KL")
	only(flags, "quantization-precision", "Int8", "the type of the codes")
	only(flags, "quantization-precision-bias", "Int32", "biases lose no precision")
	flags.BoolVar(&f.channelwise, "enable-channelwise", true, "scale a convolution's weights for each output channel")
	flags.BoolVar(&f.rowwise, "enable-rowwise", true, "scale a matrix product's weights for each output channel")
	flags.BoolVar(&f.precision.RequireInt8, "assert-all-nodes-quantized", false, "fail if a layer cannot become int8")
	flags.BoolVar(&f.listLayers, "quantization-report", false, "list what became of every layer")
	flags.BoolVar(&f.toHalf, "convert-to-fp16", false, "store the weights in 16 bits")
	f.format = cli.Choice(flags, "fp16-format", "the type of 16-bit weights", "fp16", "bfloat16")
	const keepUsage = "leave these `KINDS_OR_NAMES` in float, as in Add,Gemm,/layer4/*"
	flags.Func("keep-original-precision-for-nodes", keepUsage, func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); name != "" {
				f.precision.KeepFloat = append(f.precision.KeepFloat, name)
			}
		}
		return nil
	})
}

// only declares a flag of Glow's that nnc takes one value of.
func only(flags *pflag.FlagSet, name, value, usage string) {
	flags.Func(name, fmt.Sprintf("%s: only `%s`", usage, value), func(given string) error {
		if given != value {
			return errors.New("nnc supports only " + value)
		}
		return nil
	})
}

// Precision returns what the flags ask for, or what is wrong with them.
func (f *Flags) Precision() (compiler.Precision, error) {
	p := f.precision
	p.Record, p.Schema, p.Calibration = f.DumpProfile != "", *f.schema, *f.calibration
	p.PerTensorConv, p.PerTensorMatMul = !f.channelwise, !f.rowwise
	if f.toHalf {
		p.WeightType = map[string]compiler.DType{"fp16": compiler.Float16, "bfloat16": compiler.BFloat16}[*f.format]
	}
	switch {
	case f.set.Changed("dump-profile") && !p.Record || f.set.Changed("load-profile") && p.Profile == "":
		return p, cli.Usagef("-dump-profile and -load-profile need a file's name")
	case p.Record && (p.Profile != "" || f.toHalf):
		return p, cli.Usagef("-dump-profile runs the model in float, " +
			"so it goes with neither -load-profile nor -convert-to-fp16")
	case p.HistogramBins < 1 || p.HistogramBins > maxBins:
		return p, cli.Usagef("-num-histogram-bins=%d: want 1 to %d", p.HistogramBins, maxBins)
	case f.set.Changed("fp16-format") && !f.toHalf:
		return p, cli.Usagef("-fp16-format needs -convert-to-fp16")
	}
	budget := f.set.Lookup("max-error")
	hasBudget := budget != nil && budget.Changed
	if hasBudget && (p.Profile != "" || f.toHalf || p.RequireInt8) {
		return p, cli.Usagef("-max-error chooses each layer's precision, so it goes with none of -load-profile, " +
			"-convert-to-fp16 and -assert-all-nodes-quantized")
	}
	// Scripts for Glow pass the same flags when they profile and when they compile.
	for _, name := range []string{
		"quantization-schema", "quantization-calibration", "assert-all-nodes-quantized", "quantization-report",
	} {
		if flag := f.set.Lookup(
			name,
		); flag.Value.String() != flag.DefValue && p.Profile == "" && !p.Record &&
			!hasBudget {
			return p, cli.Usagef("-%s needs -load-profile; -dump-profile makes one", name)
		}
	}
	if p.Record {
		return p, outfile.Check(f.DumpProfile)
	}
	return p, nil
}

// Finish writes the profile, if one was asked for. Call it once all runs have succeeded.
func (f *Flags) Finish(model *compiler.Model) error {
	if f.DumpProfile == "" {
		return nil
	}
	return model.WriteProfile(f.DumpProfile)
}
