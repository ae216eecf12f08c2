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
	inputs map[string][][]int  // under "" if the flag names no input
	dims   map[string][][2]int // each from one extent to another
}

const maxPlans = 256

// Register declares the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	f.inputs, f.dims = map[string][][]int{}, map[string][][2]int{}
	flags.Func("shape", "set an input's shape, as `NAME=1,3,224,224`", func(value string) error {
		name, extents, err := ParseExtents(value)
		f.inputs[name] = append(f.inputs[name], extents)
		return err
	})
	const usage = "set a named dimension in every input, as `batch=1`, or bound it in a folder, as length=1..512"
	flags.Func("dim", usage, func(value string) error {
		name, ranges, err := parseDim(value)
		f.dims[name] = append(f.dims[name], ranges...)
		return err
	})
}

// parseDim reads NAME=1,8 or NAME=1..512. One list may have both kinds.
func parseDim(value string) (name string, ranges [][2]int, _ error) {
	at := strings.LastIndexByte(value, '=')
	list := strings.NewReplacer("...", "..", "…", "..").Replace(strings.Trim(value[at+1:], "[]() "))
	wrong := errors.New("want a name and a size or a range, as in batch=1 or length=1..512")
	for field := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		low, high, isRange := strings.Cut(field, "..")
		if !isRange {
			high = low
		}
		from, lowErr := strconv.Atoi(strings.TrimSpace(low))
		to, highErr := strconv.Atoi(strings.TrimSpace(high))
		if at <= 0 || lowErr != nil || highErr != nil || from < 0 {
			return "", nil, wrong
		} else if to < from {
			return "", nil, fmt.Errorf("the range %d..%d is empty; its lower end comes first", from, to)
		}
		ranges = append(ranges, [2]int{from, to})
	}
	return value[:at], ranges, nil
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

// All returns the sets of shapes. The values of -shape go together by
// position, since inputs' shapes depend on each other; dimensions combine freely.
func (f *Flags) All(ports []compiler.Port) ([]compiler.Shapes, error) {
	count := 1
	for _, shapes := range f.inputs {
		count = max(count, len(shapes))
	}
	sets := make([]compiler.Shapes, count)
	for i := range sets {
		sets[i] = compiler.Shapes{Inputs: map[string][]int{}, Dims: map[string]int{}, Ranges: map[string][2]int{}}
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
			for _, within := range f.dims[name] {
				one := set
				if one.Dims, one.Ranges = maps.Clone(set.Dims), maps.Clone(set.Ranges); within[0] == within[1] {
					one.Dims[name] = within[0]
				} else {
					one.Ranges[name] = within
				}
				product = append(product, one)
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
	if len(sets) > 1 || len(sets[0].Ranges) > 0 {
		return compiler.Shapes{}, cli.Usagef("only compile takes several values for one -shape or -dim, or a range")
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
