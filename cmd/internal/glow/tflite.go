package glow

import (
	"math"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/compiler"
)

// registerTFLite keeps Glow's default of signed ports, since its callers' programs depend on that.
func registerTFLite(flags *pflag.FlagSet, options *compiler.TFLite) {
	flags.BoolVar(&options.SignedPorts, "tflite-uint8-to-int8", true,
		"take and give int8 where a TFLite model has quantised uint8")
	flags.BoolVar(
		&options.FloatInputs,
		"tflite-float-inputs",
		false,
		"take floats for a TFLite model's quantised inputs",
	)
	flags.BoolVar(&options.FloatOutputs, "tflite-float-outputs", false,
		"give floats for a TFLite model's quantised outputs")
	flags.BoolVar(&options.FloatSoftmax, "tflite-float-softmax", false, "compute a quantised softmax in floats")
	tolerance, throws := 1e-6, true
	set := func(err error) error {
		if options.BiasTolerance = 0; throws {
			options.BiasTolerance = max(tolerance, math.SmallestNonzeroFloat64)
		}
		return err
	}
	flags.Func("tflite-bias-scale-check-max-error",
		"refuse a bias whose scale is off by more than this `SHARE` (default no check)", func(text string) (err error) {
			tolerance, err = strconv.ParseFloat(text, 64)
			return set(err)
		})
	flags.BoolFunc("tflite-bias-scale-check-throw-error", "make that check, with a share of 1e-6 unless one is given",
		func(text string) (err error) {
			throws, err = strconv.ParseBool(text)
			return set(err)
		})
}
