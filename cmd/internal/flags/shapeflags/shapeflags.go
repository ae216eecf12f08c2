// Package shapeflags reads -shape and -dim.
package shapeflags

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

// Flags holds -shape and -dim. Each name may have several values.
type Flags struct {
	inputs map[string][][]int // under "" if the flag names no input
	dims   map[string][]int
}

const maxPlans = 256

// Register declares the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	f.inputs, f.dims = map[string][][]int{}, map[string][]int{}
	flags.Func("shape", "set an input's shape, as `NAME=1,3,224,224`", func(value string) error {
		name, extents, err := ParseExtents(value)
		f.inputs[name] = append(f.inputs[name], extents)
		return err
	})
	flags.Func("dim", "set a named dimension in every input, as `batch=1`", func(value string) error {
		name, extents, err := ParseExtents(value)
		if err == nil && (name == "" || len(extents) == 0) {
			return errors.New("want a name and a size, as in batch=1")
		}
		f.dims[name] = append(f.dims[name], extents...)
		return err
	})
}

// ParseExtents reads [NAME=]1,3,224,224, also as it is copied from NumPy or written with x.
func ParseExtents(value string) (name string, extents []int, err error) {
	at := strings.LastIndexByte(value, '=')
	list := strings.TrimSuffix(strings.Trim(value[at+1:], "[]() "), ",")
	extents = []int{}
	for field := range strings.SplitSeq(strings.ReplaceAll(list, "x", ","), ",") {
		if list == "" {
			break
		}
		extent, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || extent < 0 {
			return "", nil, errors.New("want a name, = and whole numbers that are not negative")
		}
		extents = append(extents, extent)
	}
	return value[:max(at, 0)], extents, nil
}

// All returns one set of shapes for each plan. The values of -shape go together by
// position, since inputs' shapes depend on each other; dimensions combine freely.
func (f *Flags) All(ports []compiler.Port) ([]compiler.Shapes, error) {
	count := 1
	for _, shapes := range f.inputs {
		count = max(count, len(shapes))
	}
	sets := make([]compiler.Shapes, count)
	for i := range sets {
		sets[i] = compiler.Shapes{Inputs: map[string][]int{}, Dims: map[string]int{}}
	}
	for _, name := range slices.Sorted(maps.Keys(f.inputs)) {
		shapes, names := f.inputs[name], portNames(ports)
		if name == "" && len(names) == 1 {
			name = names[0]
		}
		switch {
		case name == "":
			return nil, cli.Usagef("-shape needs NAME= for a model whose inputs are %q", names)
		case !slices.Contains(names, name):
			return nil, fmt.Errorf("-shape: the model's inputs are %q, not %q%s",
				names, name, suggest.Hint(name, names))
		case len(shapes) != 1 && len(shapes) != count:
			return nil, cli.Usagef("-shape gives %q %d shapes, but another input %d", name, len(shapes), count)
		}
		for i := range sets {
			sets[i].Inputs[name] = shapes[i%len(shapes)]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.dims)) {
		if len(sets)*len(f.dims[name]) > maxPlans {
			return nil, cli.Usagef("-dim asks for more than %d sets of shapes", maxPlans)
		}
		var product []compiler.Shapes
		for _, set := range sets {
			for _, extent := range f.dims[name] {
				set.Dims = maps.Clone(set.Dims)
				set.Dims[name] = extent
				product = append(product, set)
			}
		}
		sets = product
	}
	return sets, nil
}

// One returns the shapes for a command that runs the model.
func (f *Flags) One(ports []compiler.Port) (compiler.Shapes, error) {
	sets, err := f.All(ports)
	if err != nil {
		return compiler.Shapes{}, err
	}
	if len(sets) > 1 {
		return compiler.Shapes{}, cli.Usagef("only compile takes several values for one -shape or -dim")
	}
	return sets[0], nil
}

// OneForCorpus is One for many models. Each takes the shapes that name its own inputs, so every name passes here.
func (f *Flags) OneForCorpus() (compiler.Shapes, error) {
	var ports []compiler.Port
	for name := range f.inputs {
		if name == "" {
			return compiler.Shapes{}, cli.Usagef("-shape needs NAME= for a corpus")
		}
		ports = append(ports, compiler.Port{Name: name})
	}
	return f.One(ports)
}

func portNames(ports []compiler.Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Name
	}
	return names
}
