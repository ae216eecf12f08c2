package glow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/internal/suggest"
)

// ImageFlags say how files become inputs. Each has one value, or one for each input.
type ImageFlags struct {
	modes, orders, layouts, storedLayouts, storedRanges []string
	means, deviations                                   [][]float64
	imagenet                                            bool
}

// Register declares the flags.
func (f *ImageFlags) Register(flags *pflag.FlagSet) {
	choices := func(into *[]string, name, short, usage string, words ...string) {
		flags.FuncP(name, short, fmt.Sprintf(usage, strings.Join(words, ", ")), func(list string) error {
			for value := range strings.SplitSeq(list, ",") {
				i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, value) })
				if i < 0 {
					return fmt.Errorf("want one of %s%s", strings.Join(words, ", "), suggest.Hint(value, words))
				}
				*into = append(*into, words[i])
			}
			return nil
		})
	}
	choices(&f.modes, "image-mode", "i", "scale levels to this `RANGE`: %s (default as they are)",
		slices.Sorted(maps.Keys(imageModes))...)
	choices(&f.orders, "image-channel-order", "", "`ORDER` of a picture's channels: %s (default BGR)", "BGR", "RGB")
	choices(&f.layouts, "image-layout", "l", "the input's `LAYOUT`: %s (default NCHW, unless only NHWC fits)",
		"NCHW", "NHWC", "NonImage")
	choices(&f.storedLayouts, "input-layout", "", "`LAYOUT` of .npy files: %s (default as the input's)",
		"NCHW", "NHWC", "AsIs")
	choices(&f.storedRanges, "input-values-range", "", "`RANGE` of .npy files: %s (default their type's, or U8)",
		slices.Sorted(maps.Keys(storedRanges))...)
	const meanUsage = "subtract these `LEVELS`, in the channels' order, with : between inputs"
	flags.Func("mean", meanUsage, func(value string) (err error) {
		f.means, err = parseChannelValues(value)
		return err
	})
	flags.Func("stddev", "then divide by these `NUMBERS`", func(value string) (err error) {
		if f.deviations, err = parseChannelValues(value); slices.Contains(slices.Concat(f.deviations...), 0) {
			return errors.New("it cannot divide by 0")
		}
		return err
	})
	flags.BoolVar(&f.imagenet, "use-imagenet-normalization", false,
		"use ImageNet's mean and deviation; meant for -image-mode=0to1")
}

func parseChannelValues(text string) (inputs [][]float64, _ error) {
	for list := range strings.SplitSeq(text, ":") {
		var values []float64
		for field := range strings.SplitSeq(list, ",") {
			value, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
			if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
				return nil, errors.New("want a number for each channel, as in 104,117,123")
			}
			values = append(values, value)
		}
		inputs = append(inputs, values)
	}
	return inputs, nil
}

// preparations returns what the flags say of each of so many inputs.
func (f *ImageFlags) preparations(inputs int) ([]preparation, error) {
	if f.imagenet && (f.means != nil || f.deviations != nil) {
		return nil, cli.Usagef("-use-imagenet-normalization excludes -mean and -stddev")
	}
	var err error
	list := make([]preparation, inputs)
	for i := range list {
		list[i] = preparation{
			mode:         valueFor(i, inputs, "image-mode", f.modes, &err),
			bgr:          valueFor(i, inputs, "image-channel-order", f.orders, &err) != "RGB",
			layout:       valueFor(i, inputs, "image-layout", f.layouts, &err),
			storedLayout: valueFor(i, inputs, "input-layout", f.storedLayouts, &err),
			storedRange:  valueFor(i, inputs, "input-values-range", f.storedRanges, &err),
			mean:         valueFor(i, inputs, "mean", f.means, &err),
			deviation:    valueFor(i, inputs, "stddev", f.deviations, &err),
			imagenet:     f.imagenet,
		}
	}
	return list, err
}

func valueFor[T any](input, inputs int, flag string, values []T, err *error) (value T) {
	if len(values) == 1 || len(values) == inputs {
		return values[input%len(values)]
	}
	if len(values) > 0 {
		*err = cmp.Or(*err, cli.Usagef("-%s has values for %d inputs, but the model has %d", flag, len(values), inputs))
	}
	return value
}
