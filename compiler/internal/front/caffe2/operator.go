package caffe2

import (
	"cmp"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/caffe2/caffe2pb"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

type (
	value   = *graph.Value
	algebra = *ops.Builder
	build   = network.LayerFunc
)

var single, unary = network.OneOutput, network.Unary

func failf(format string, args ...any) { graph.Failf(format, args...) }

// operator is what a definition sees. An argument that it does not ask for is refused, unless it is harmless.
type operator struct {
	*caffe2pb.Operator
	given   *tensor.Tensor // what it fills its output with, if it writes that out in full
	lacks   string         // a weight that the init net does not have
	refills bool           // the init net has written its output before
	asked   []string       // the arguments that have been looked for
}

func newOperator(message *caffe2pb.Operator) *operator {
	o := &operator{Operator: message}
	if dtype := givenTypes[o.GetType()]; dtype != 0 {
		if err := graph.Catch(func() { o.given = o.decodeGiven(dtype) }); err != nil {
			failf("the fill of %q: %w", cmp.Or(o.Output...), err)
		}
	}
	return o
}

func (o *operator) kind() string {
	if o == nil {
		return ""
	}
	return o.GetType()
}

func (o *operator) translate() *network.Layer {
	layer := &network.Layer{Name: o.GetName(), Type: o.GetType(), Inputs: o.Input, Outputs: o.Output}
	d, isKnown := definitions[o.GetType()]
	switch {
	case !isKnown && isFill(o.Operator):
		layer.Unsupported = []string{
			"the type " + o.GetType() + ", which makes up its numbers (is this the init net from before training?)",
		}
	case !isKnown:
		layer.Unsupported = []string{"the type " + o.GetType()}
	default:
		layer.Prepare(func() build {
			if o.lacks != "" {
				failf("it reads %q, which the init net does not fill", o.lacks)
			}
			if count := len(o.Input); count < d.inputs.least || count > d.inputs.most {
				failf("%d inputs are not supported", count)
			}
			built := d.prepare(o)
			layer.Unsupported = o.unheeded()
			return built
		})
	}
	return layer
}

func (o *operator) argument(name string) *caffe2pb.Argument {
	o.accept(name)
	for _, a := range o.Arg {
		if a.GetName() == name {
			return a
		}
	}
	return nil
}

// has reports whether all the named arguments are given.
func (o *operator) has(names ...string) bool {
	for _, name := range names {
		if o.argument(name) == nil {
			return false
		}
	}
	return true
}

func (o *operator) require(names ...string) {
	for _, name := range names {
		if !o.has(name) {
			failf("the argument %q is missing", name)
		}
	}
}

func (o *operator) int(name string, fallback int) int {
	a := o.argument(name)
	if a == nil {
		return fallback
	}
	if a.I == nil {
		failf("the argument %q is not an integer", name)
	}
	return int(a.GetI())
}

func (o *operator) flag(name string, fallback bool) bool {
	if !o.has(name) {
		return fallback
	}
	return o.int(name, 0) != 0
}

// refuseFlags stops if any of the named arguments is set.
func (o *operator) refuseFlags(names ...string) {
	for _, name := range names {
		if o.flag(name, false) {
			failf("%s is not supported", name)
		}
	}
}

func (o *operator) float(name string, fallback float32) float64 {
	switch a := o.argument(name); {
	case a == nil:
		return float64(fallback)
	case a.F != nil:
		return float64(a.GetF())
	case a.I == nil:
		failf("the argument %q is not a number", name)
	}
	return float64(o.int(name, 0))
}

func (o *operator) text(name, fallback string) string {
	return cmp.Or(string(o.argument(name).GetS()), fallback)
}

// ints also takes a single number for a list of one.
func (o *operator) ints(name string) (list []int) {
	a := o.argument(name)
	if a != nil && a.I != nil {
		return []int{int(a.GetI())}
	}
	if len(a.GetFloats()) > 0 || a != nil && a.F != nil {
		failf("the argument %q is not a list of integers", name)
	}
	for _, element := range a.GetInts() {
		list = append(list, int(element))
	}
	return list
}

func (o *operator) isChannelsLast() bool {
	order := strings.ToUpper(o.text("order", "NCHW"))
	if order != "NCHW" && order != "NHWC" {
		failf("the order is %q, not NCHW or NHWC", order)
	}
	return order == "NHWC"
}

// dtypes are in the order of Caffe2's numbers for them.
var dtypes = []struct {
	name  string
	dtype tensor.DType
}{
	{}, {"FLOAT", tensor.Float32}, {"INT32", tensor.Int32}, {"BYTE", tensor.Uint8}, {}, {"BOOL", tensor.Bool},
	{"UINT8", tensor.Uint8}, {"INT8", tensor.Int8}, {"UINT16", tensor.Uint16}, {"INT16", tensor.Int16},
	{"INT64", tensor.Int64}, {}, {"FLOAT16", tensor.Float16}, {"DOUBLE", tensor.Float64},
}

// dtype reads an element type, given by number or by name.
func (o *operator) dtype(name string, fallback tensor.DType) tensor.DType {
	a := o.argument(name)
	if a == nil {
		return fallback
	}
	for code, row := range dtypes {
		if row.dtype != 0 && (a.GetI() == int64(code) || strings.EqualFold(string(a.S), row.name)) {
			return row.dtype
		}
	}
	failf("the argument %q names an element type that is not supported", name)
	return 0
}
