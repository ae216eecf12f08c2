// Package feed gives a model its inputs from what a command line names, and judges its outputs.
package feed

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/suggest"
)

// A Request names inputs as the command line does.
type Request struct {
	Specs     []string // each [NAME=]FILE, or [NAME=]NUMBER
	ImageMode string   // one of tensorfile.Scalings
	BGR       bool
	Notef     func(format string, args ...any) // hears of every conversion

	takesStacks bool
}

type binder struct {
	Request
	ports  []compiler.Port
	names  []string
	values map[string]*compiler.Tensor
}

// Read returns the tensors by input name, in the model's element types. Files
// without a name go, in order, to the inputs that no name has claimed.
func (r Request) Read(ports []compiler.Port, shapes compiler.Shapes) (map[string]*compiler.Tensor, error) {
	b := binder{Request: r, values: map[string]*compiler.Tensor{}}
	for _, port := range ports {
		b.ports, b.names = append(b.ports, Settle(port, shapes)), append(b.names, port.Name)
	}
	var unnamed []string
	for _, spec := range r.Specs {
		name, source, err := b.split(spec)
		if err == nil && name != "" {
			err = b.load(name, source)
		}
		if err != nil {
			return nil, err
		}
		if name == "" {
			unnamed = append(unnamed, source)
		}
	}
	for _, source := range unnamed {
		if err := b.load("", source); err != nil {
			return nil, err
		}
	}
	return b.values, nil
}

// Settle applies -shape and -dim, so that a picture is resized to them.
func Settle(port compiler.Port, shapes compiler.Shapes) compiler.Port {
	port.Shape = slices.Clone(port.Shape)
	for axis, dim := range port.Dims {
		if extent, ok := shapes.Dims[dim]; ok {
			port.Shape[axis] = extent
		}
	}
	if shape, ok := shapes.Inputs[port.Name]; ok {
		port.Shape, port.Resizable = shape, false
	}
	return port
}

// split allows = in both names and paths.
func (b *binder) split(spec string) (name, source string, err error) {
	for at := len(spec) - 1; at > 0; at-- {
		if spec[at] == '=' && slices.Contains(b.names, spec[:at]) {
			return spec[:at], spec[at+1:], nil
		}
	}
	name, _, hasName := strings.Cut(spec, "=")
	if _, err := os.Stat(spec); err == nil || !hasName {
		return "", spec, nil
	}
	return "", "", b.unknown(name)
}

func (b *binder) unknown(name string) error {
	return fmt.Errorf("the model's inputs are %q, not %q%s", b.names, name, suggest.Hint(name, b.names))
}

// port finds a free input: the named one, or else the first.
func (b *binder) port(name, source string) (compiler.Port, error) {
	if b.values[name] != nil {
		return compiler.Port{}, fmt.Errorf("input %q is given twice", name)
	}
	for _, port := range b.ports {
		if port.Name == name || name == "" && b.values[port.Name] == nil {
			return port, nil
		}
	}
	if name == "" {
		return compiler.Port{}, fmt.Errorf("%s is one input too many: the model takes %q", source, b.names)
	}
	return compiler.Port{}, fmt.Errorf("%s: %w", source, b.unknown(name))
}

func (b *binder) load(name, source string) error {
	contents, err := tensorfile.Read(source)
	number, isNumber := parseNumber(source)
	isNumber = isNumber && errors.Is(err, os.ErrNotExist)
	if err != nil && !isNumber {
		return err
	}
	if contents.Archive && name == "" {
		return b.bindArchive(source, contents.Arrays)
	}
	port, err := b.port(name, source)
	if err != nil {
		return err
	}
	switch {
	case isNumber:
		t, err := tensorfile.Convert(number, port.DType)
		if err == nil {
			ones := slices.Repeat([]int{1}, len(port.Shape))
			b.values[port.Name], err = compiler.NewRawTensor(port.DType, ones, t.Bytes())
		}
		return about(port, source, err)
	case contents.Picture != nil:
		if port.Resizable && len(port.Shape) == 4 {
			port.Shape[0] = 1
		}
		t, changes, err := contents.Picture.Tensor(port, b.ImageMode, b.BGR)
		if err != nil {
			return about(port, source, err)
		}
		b.Notef("input %q: %s is read as %v: %s", port.Name, source, t, strings.Join(changes, ", "))
		return b.bind(port, source, t)
	case len(contents.Arrays) == 1:
		return b.bind(port, source, contents.Arrays[0].Tensor)
	}
	for _, array := range contents.Arrays {
		if array.Name == name {
			return b.bind(port, source, array.Tensor)
		}
	}
	return about(port, source, errors.New("the archive has several arrays, and none of that name"))
}

func parseNumber(text string) (*compiler.Tensor, bool) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		t, err := compiler.NewTensor(nil, []int64{whole})
		return t, err == nil
	}
	value, err := strconv.ParseFloat(text, 64)
	t, _ := compiler.NewTensor(nil, []float64{value})
	return t, err == nil
}

// bindArchive goes by key. NumPy calls arrays that were saved without one arr_0, arr_1 and so on.
func (b *binder) bindArchive(source string, arrays []tensorfile.Array) error {
	for _, array := range arrays {
		name := array.Name
		isUnnamed := strings.HasPrefix(name, "arr_") || len(arrays) == 1 && len(b.ports) == 1
		if !slices.Contains(b.names, name) && isUnnamed {
			name = ""
		}
		port, err := b.port(name, source)
		if err == nil {
			err = b.bind(port, source, array.Tensor)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) bind(port compiler.Port, source string, t *compiler.Tensor) error {
	isResized := port.Resizable && len(port.Shape) == len(t.Shape())
	if !isResized && !fitsShape(port.Shape, t.Shape()) && (!b.takesStacks || sampleShape(port, t.Shape()) == nil) {
		return about(port, source, fmt.Errorf("it holds %v, but the model takes %s", t, Describe(port)))
	}
	converted, err := tensorfile.Convert(t, port.DType)
	if err != nil {
		return about(port, source, fmt.Errorf("it holds %s, and the model takes %s: %w", t.DType(), port.DType, err))
	}
	if converted != t {
		b.Notef("input %q: %s is converted from %s to %s", port.Name, source, t.DType(), port.DType)
	}
	b.values[port.Name] = converted
	return nil
}

func about(port compiler.Port, source string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("input %q: %s: %w", port.Name, source, err)
}

// Describe gives a port's type, as in float32[batch,3,?,?].
func Describe(port compiler.Port) string {
	if port.Shape == nil {
		return string(port.DType) + "[...]"
	}
	extents := make([]string, len(port.Shape))
	for axis, extent := range port.Shape {
		switch {
		case extent >= 0:
			extents[axis] = strconv.Itoa(extent)
		case axis < len(port.Dims) && port.Dims[axis] != "":
			extents[axis] = port.Dims[axis]
		default:
			extents[axis] = "?"
		}
	}
	return fmt.Sprintf("%s[%s]", port.DType, strings.Join(extents, ","))
}

// Names lists the ports that the request gives by name: with NAME=, or as a key of an archive.
func (r Request) Names(ports []compiler.Port) (names []string) {
	if len(ports) == 0 {
		return nil
	}
	var keys []string
	for _, spec := range r.Specs {
		// Read reports what is wrong with it.
		if contents, err := tensorfile.Read(spec); err == nil && contents.Archive {
			for _, array := range contents.Arrays {
				keys = append(keys, array.Name)
			}
		}
	}
	for _, port := range ports {
		namesPort := func(spec string) bool { return strings.HasPrefix(spec, port.Name+"=") }
		if slices.Contains(keys, port.Name) || slices.ContainsFunc(r.Specs, namesPort) {
			names = append(names, port.Name)
		}
	}
	return names
}
