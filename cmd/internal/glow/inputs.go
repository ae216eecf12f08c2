package glow

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/suggest"
)

// modelInput is a value of -model-input. One that is only a name has no type or shape.
type modelInput struct {
	name  string
	dtype compiler.DType
	shape []int
}

func (f *Flags) registerInputs(flags *pflag.FlagSet) {
	add := func(value string) error {
		input, err := parseModelInput(value)
		if err == nil && slices.Contains(f.inputNames(), input.name) {
			err = fmt.Errorf("input %q is given twice", input.name)
		}
		f.inputs = append(f.inputs, input)
		return err
	}
	flags.Func("model-input", "an input of the model, as `NAME[,TYPE,[D0,D1...]]`", add)
	flags.Func("model-input-name", "the same as -model-input, usually with only a `NAME`", add)
	f.symbols = map[string]int{}
	flags.Func("onnx-define-symbol", "set a named dimension, as `NAME,SIZE`", func(value string) error {
		comma := strings.LastIndexByte(value, ',')
		size, err := strconv.Atoi(strings.TrimSpace(value[comma+1:]))
		if comma < 1 || err != nil || size < 1 {
			return errors.New("want a name and a size, as in batch,1")
		}
		f.symbols[value[:comma]] = size
		return nil
	})
}

func parseModelInput(value string) (modelInput, error) {
	name, rest, _ := strings.Cut(value, ",")
	input := modelInput{name: name}
	if name == "" {
		return input, errors.New("want the name of an input")
	} else if rest == "" {
		return input, nil
	}
	kind, list, _ := strings.Cut(rest, ",")
	switch input.dtype = compiler.DType(strings.TrimSpace(kind)); {
	case input.dtype == "float":
		input.dtype = compiler.Float32
	case slices.Contains([]compiler.DType{"int8q", "int16q", "int32q"}, input.dtype):
		return input, fmt.Errorf("the quantised input type %s is not supported: "+
			"give float, and quantise with -load-profile", kind)
	case input.dtype.Size() == 0:
		return input, fmt.Errorf("%q is not a type such as float, float16, int32, int64 or bool", kind)
	}
	list, opens := strings.CutPrefix(strings.TrimSpace(list), "[")
	list, closes := strings.CutSuffix(list, "]")
	for field := range strings.SplitSeq(list, ",") {
		extent, err := strconv.Atoi(strings.TrimSpace(field))
		if !opens || !closes || err != nil || extent < 0 {
			return input, errors.New("want a name, a type and a shape, as in data,float,[1,3,224,224]")
		}
		input.shape = append(input.shape, extent)
	}
	return input, nil
}

func (f *Flags) inputNames() (names []string) {
	for _, input := range f.inputs {
		names = append(names, input.name)
	}
	return names
}

// findPort returns the index of the input or output that a flag names.
func findPort(flag, name, kind string, ports []compiler.Port) (int, error) {
	var names []string
	for _, port := range ports {
		names = append(names, port.Name)
	}
	if index := slices.Index(names, name); index >= 0 {
		return index, nil
	}
	return 0, fmt.Errorf("-%s: the model's %s are %q, not %q%s", flag, kind, names, name, suggest.Hint(name, names))
}

// shapes joins Glow's flags with -shape and -dim.
func (f *Flags) shapes(call *cli.Call, ports []compiler.Port) (compiler.Shapes, error) {
	shapes, err := f.Shapes.One(ports)
	if err != nil {
		return shapes, err
	}
	for _, input := range f.inputs {
		index, err := findPort("model-input", input.name, "inputs", ports)
		switch {
		case err != nil:
			return shapes, err
		case input.shape == nil:
		case input.dtype != ports[index].DType:
			return shapes, fmt.Errorf("-model-input: input %q is %s in the model, not %s",
				input.name, ports[index].DType, input.dtype)
		case ports[index].Shape != nil && len(ports[index].Shape) == 0 && slices.Equal(input.shape, []int{1}):
			// Glow has no scalars.
		default:
			shapes.Inputs[input.name] = input.shape
		}
	}
	for _, symbol := range slices.Sorted(maps.Keys(f.symbols)) {
		if slices.ContainsFunc(ports, func(port compiler.Port) bool { return slices.Contains(port.Dims, symbol) }) {
			shapes.Dims[symbol] = f.symbols[symbol]
		} else {
			call.Notef("warning: -onnx-define-symbol: no input has a dimension named %q", symbol)
		}
	}
	return shapes, nil
}
