package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/env"
)

func init() {
	register(cli.Command{
		Name:    "check",
		Args:    "MODEL|CASE_DIR...",
		Summary: "Compare compiled code with the interpreter, ONNX Runtime or stored outputs",
		Details: `A case is a folder in the layout of ONNX's tests: model.onnx, and input_N.pb and
output_N.pb in test_data_set_N/. For a model, inputs that are not given are generated.
A float output passes within -tolerance of its largest element, plus 1e-6.
Other outputs must be equal. After a mismatch, nnc looks for the cause.
With -load-profile, the interpreter runs in int8 too, and the tolerance grows by
twice what that changes in its outputs.
-against=onnxruntime names the first node that departs, and times both engines.`,
		Examples: []string{
			"nnc check model.onnx -against=onnxruntime", "nnc check zoo:resnet18 -advisor=release", "nnc check cases/*",
		},
		Setup: setUpCheck,
	})
}

type checkResult struct {
	Name      string   `json:"name"`
	Passed    bool     `json:"passed"`
	Against   string   `json:"against"`
	Error     float64  `json:"error"` // the largest difference, as a share of its output's largest element
	Problem   string   `json:"problem,omitempty"`
	Diagnosis []string `json:"diagnosis,omitempty"`
	Loss      float64  `json:"loss,omitempty"` // as Error, between the interpreter at lower precision and in float

	// These are for -against=onnxruntime.
	Node        string      `json:"node,omitempty"`        // the first that departs
	Sensitivity float64     `json:"sensitivity,omitempty"` // as Error, between its own runs
	Speeds      *peerSpeeds `json:"speeds,omitempty"`
}

type checker struct {
	call            *cli.Call
	model           *modelFlags
	inputs          *inputFlags
	options         compiler.Options
	tolerance       float64
	seed            uint64
	against, python string
}

func setUpCheck(flags *pflag.FlagSet) func(*cli.Call) error {
	c := &checker{}
	flags.Float64Var(&c.tolerance, "tolerance", feed.DefaultTolerance,
		"allow this `SHARE` of an output's largest element")
	flags.Uint64Var(&c.seed, "seed", 0, "generate inputs from seed `N`")
	flags.StringVar(
		&c.against,
		"against",
		"interpreter",
		"compare a model with this `ENGINE`: interpreter or onnxruntime",
	)
	flags.StringVar(&c.python, "python", "python3", "the `PROGRAM` that can import onnxruntime")
	c.model = registerModelFlags(flags)
	c.inputs = c.model.inputs
	return func(call *cli.Call) error {
		if c.tolerance < 0 || math.IsNaN(c.tolerance) {
			return cli.Usagef("-tolerance must not be negative")
		}
		if c.against != "interpreter" && c.against != "onnxruntime" {
			return cli.Usagef("-against is interpreter or onnxruntime, not %q", c.against)
		}
		for _, path := range call.Args {
			if info, err := os.Stat(
				path,
			); c.against == "onnxruntime" &&
				(err == nil && info.IsDir() || strings.HasPrefix(path, "zoo:")) {
				return cli.Usagef("-against=onnxruntime takes ONNX files, and %s is not one", path)
			}
			if *c.model.backend == c.against && !isCase(path) {
				return cli.Usagef("-backend=interpreter would compare %s with itself; it is for cases only", path)
			}
		}
		if c.model.Precision.DumpProfile != "" && len(call.Args) > 1 {
			return cli.Usagef("-dump-profile is for one model")
		}
		c.call = call
		if err := c.recordFiles(); err != nil {
			return err
		}
		if _, err := c.model.dumpProfile(call, call.Args[0], c.inputs); err != nil {
			return err
		}
		return c.model.withOptions(call, c.checkAll)
	}
}

func isCase(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && !env.IsModel(path)
}

func (c *checker) recordFiles() error {
	c.model.recorded = true
	for _, path := range c.call.Args {
		var testCase feed.Case
		if isCase(path) {
			testCase, _ = feed.FindCase(path) // checkCase reports it
		}
		modelErr := c.model.ReadsModel(c.call, cmp.Or(testCase.Model, path))
		if err := cmp.Or(modelErr, c.call.Reads("a case", testCase.Files)); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkAll(options compiler.Options) error {
	c.options = options
	c.options.FixedDraws = true
	var results []checkResult
	failed := 0
	for i, path := range c.call.Args {
		// The trace is that of the last model, and a pipe takes only one.
		if c.options.Trace = ""; i == len(c.call.Args)-1 {
			c.options.Trace = options.Trace
		}
		result, check := checkResult{Name: path, Against: "the interpreter"}, c.checkModel
		if isCase(path) {
			result.Against, check = "its stored outputs", c.checkCase
		}
		err := check(&result)
		if c.call.Context.Err() != nil {
			return c.call.Context.Err()
		}
		if err != nil && len(c.call.Args) == 1 && !c.call.JSON {
			return err
		}
		if err != nil {
			result.Problem = err.Error()
		}
		if result.Passed = result.Problem == ""; !result.Passed {
			failed++
		}
		if results = append(results, result); !c.call.JSON {
			printCheck(c.call, result)
		}
	}
	err := c.call.Result(map[string]any{"passed": failed == 0, "results": results}, func() {})
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(results))
	}
	return err
}

func printCheck(call *cli.Call, r checkResult) {
	if r.Passed {
		call.Printf("ok    %s matches %s (error %.1e)\n", r.Name, r.Against, r.Error)
	} else {
		call.Printf("FAIL  %s: %s\n", r.Name, r.Problem)
	}
	if r.Loss > 0 {
		call.Printf("      the lower precision moves its outputs by %.1e\n", r.Loss)
	}
	for _, line := range r.Diagnosis {
		call.Printf("      %s\n", line)
	}
	if s := r.Speeds; s != nil {
		call.Printf(
			"      nnc takes %.3g ms and ONNX Runtime %.3g ms: %.2f times its speed\n",
			s.Ours,
			s.Theirs,
			s.SpeedUp,
		)
	}
}

func (c *checker) checkModel(result *checkResult) error {
	return compileflags.WithLoaded(result.Name, c.options, func(model *compiler.Model) error {
		shapes, err := c.inputs.settle(c.call, model, c.model)
		if err != nil {
			return err
		}
		plan, inputs, err := prepare(c.call, model, shapes, c.seed)
		if err != nil {
			return err
		}
		if c.against == "onnxruntime" {
			return c.compareWithPeer(result, model, inputs)
		}
		precision := c.options.Precision
		want, err := c.interpret(result.Name, precision, inputs)
		if err == nil && (precision.Profile != "" || precision.WeightType != "" || precision.Mix != nil) {
			var exact []*compiler.Tensor
			if exact, err = c.interpret(result.Name, compiler.Precision{}, inputs); err == nil {
				result.Loss = largestDifference(want, exact)
			}
		}
		if err == nil {
			err = c.compare(result, "", model, inputs, want)
		}
		if err != nil {
			return err
		}
		return c.model.reportLayers(c.call, model, plan, shapes)
	})
}

func (c *checker) interpret(
	path string, precision compiler.Precision, inputs []*compiler.Tensor,
) (outputs []*compiler.Tensor, err error) {
	options := compiler.Options{
		Backend: "interpreter", Precision: precision, Weights: c.options.Weights,
		Overrides: c.options.Overrides, FixedDraws: true,
	}
	err = compileflags.WithLoaded(path, options, func(reference *compiler.Model) error {
		outputs, err = reference.Run(c.call.Context, inputs...)
		return err
	})
	return outputs, err
}

func (c *checker) checkCase(result *checkResult) error {
	testCase, err := feed.FindCase(result.Name)
	if err != nil {
		return err
	}
	return compileflags.WithLoaded(testCase.Model, c.options, func(model *compiler.Model) error {
		for _, dir := range testCase.DataSets {
			inputs, inputErr := feed.ReadNumbered(dir, "input", model.Inputs())
			want, outputErr := feed.ReadNumbered(dir, "output", model.Outputs())
			if err := cmp.Or(inputErr, outputErr); err != nil {
				return err
			}
			where := filepath.Base(dir) + ": "
			if err := c.compare(result, where, model, inputs, want); err != nil || result.Problem != "" {
				return err
			}
		}
		return nil
	})
}

// compare records a mismatch in result, and looks for its cause. Its error is for a model that does not run at all.
func (c *checker) compare(
	result *checkResult, where string, model *compiler.Model, inputs, want []*compiler.Tensor,
) error {
	hasNaN, err := c.judge(result, where, model, inputs, want)
	// NaN on both sides passes, but proves little.
	if err == nil && (result.Problem != "" || hasNaN && where == "") {
		var failure error
		if result.Diagnosis, failure = model.Diagnose(c.call.Context, inputs...); failure != nil {
			c.call.Notef("warning: no diagnosis for %s: %v", result.Name, failure)
		}
	}
	return err
}

func (c *checker) judge(
	result *checkResult, where string, model *compiler.Model, inputs, want []*compiler.Tensor,
) (hasNaN bool, _ error) {
	if _, err := model.Compile(c.call.Context, shapesOf(model, inputs)); err != nil {
		return false, err
	}
	got, err := model.Run(c.call.Context, inputs...)
	if err != nil {
		return false, err
	}
	tolerance := c.tolerance
	if c.options.Precision.Profile != "" || c.options.Precision.Mix != nil {
		// A last bit decides the odd code, and a few layers on, the two sides round independently.
		tolerance += 2 * result.Loss
	}
	for i, port := range model.Outputs() {
		share, err := feed.Compare(got[i], want[i], tolerance)
		result.Error = max(result.Error, min(share, math.MaxFloat64))
		if err != nil && result.Problem == "" {
			result.Problem = fmt.Sprintf("%soutput %q differs from %s: %v", where, port.Name, result.Against, err)
		}
		for j := range got[i].Len() {
			hasNaN = hasNaN || math.IsNaN(got[i].Float(j))
		}
	}
	return hasNaN, nil
}
