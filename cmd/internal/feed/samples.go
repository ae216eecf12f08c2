package feed

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/room"
)

// sampleEndings tell samples from the labels and notes that lie beside them.
var sampleEndings = strings.Fields(".npy .npz .pb .png .jpg .jpeg .gif .bmp .webp .ppm .pgm")

// ListSamples returns the Specs of each sample in a data set. A source is [NAME=]PATH, where the path is a sample,
// a folder of them or a .txt file that lists them. Sources for one input follow each other; those for different
// inputs go together by position.
func ListSamples(sources []string, ports []compiler.Port) (samples [][]string, err error) {
	var b binder
	for _, port := range ports {
		b.names = append(b.names, port.Name)
	}
	files := map[string][]string{}
	for _, source := range sources {
		name, path, err := b.split(source)
		if err != nil {
			return nil, err
		}
		found, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no samples: those are pictures and .npy, .npz or .pb files", path)
		}
		files[name] = append(files[name], found...)
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if samples == nil {
			samples = make([][]string, len(files[name]))
		}
		if len(files[name]) != len(samples) {
			return nil, fmt.Errorf("there are %d samples for input %q, but %d for %q",
				len(files[name]), name, len(samples), names[0])
		}
		for i, file := range files[name] {
			if name != "" {
				file = name + "=" + file
			}
			samples[i] = append(samples[i], file)
		}
	}
	return samples, nil
}

func filesAt(path string) (files []string, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && strings.EqualFold(filepath.Ext(path), ".txt"):
		return listedFiles(path)
	case !info.IsDir():
		return []string{path}, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains(sampleEndings, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

// listedFiles looks for each file beside the list, and then from the current folder.
func listedFiles(list string) (files []string, err error) {
	data, err := room.ReadFile(list)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		path := filepath.Join(filepath.Dir(list), line)
		if _, err := os.Stat(path); err != nil || filepath.IsAbs(line) {
			path = line
		}
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%s, line %d: there is no file %.200q", list, i+1, line)
		}
		files = append(files, path)
	}
	return files, nil
}

// ReadSamples is Read for files that may each stack several samples along their first axis.
// It returns the inputs of each run, in the model's order. An input that is not stacked serves every run.
func (r Request) ReadSamples(ports []compiler.Port, shapes compiler.Shapes) ([][]*compiler.Tensor, error) {
	r.takesStacks = true
	values, err := r.Read(ports, shapes)
	if err != nil {
		return nil, err
	}
	parts, count := make([][]*compiler.Tensor, len(ports)), 1
	// Any batch would run, but all of its tensors are held at once.
	splitsBatch := !slices.ContainsFunc(ports, func(p compiler.Port) bool {
		return !startsWithOpenBatch(Settle(p, shapes))
	})
	for i, port := range ports {
		t := values[port.Name]
		if t == nil {
			return nil, fmt.Errorf("the sample %s has nothing for input %q (%s)",
				strings.Join(r.Specs, ", "), port.Name, Describe(port))
		}
		if port = Settle(port, shapes); splitsBatch {
			port.Shape[0] = 1
		}
		if parts[i], err = unstack(t, sampleShape(port, t.Shape())); err != nil {
			return nil, err
		}
		if len(parts[i]) > 1 && count > 1 && len(parts[i]) != count {
			return nil, fmt.Errorf("%s holds %d samples for input %q, but %d for another",
				strings.Join(r.Specs, ", "), len(parts[i]), port.Name, count)
		}
		count = max(count, len(parts[i]))
	}
	runs := make([][]*compiler.Tensor, count)
	for run := range runs {
		for _, stack := range parts {
			runs[run] = append(runs[run], stack[run%len(stack)])
		}
	}
	return runs, nil
}

func startsWithOpenBatch(port compiler.Port) bool {
	return len(port.Shape) > 0 && len(port.Dims) > 0 && port.Shape[0] < 0 &&
		(port.Dims[0] == "N" || strings.Contains(strings.ToLower(port.Dims[0]), "batch"))
}

func fitsShape(declared, shape []int) bool {
	return declared == nil ||
		slices.EqualFunc(declared, shape, func(want, got int) bool { return want < 0 || want == got })
}

// sampleShape returns the shape of each sample in a stack, or nil if that shape is not one of samples for the port.
func sampleShape(port compiler.Port, stack []int) []int {
	switch {
	case fitsShape(port.Shape, stack):
		return stack
	case len(stack) == 0 || slices.Contains(stack, 0):
		return nil
	case fitsShape(port.Shape, stack[1:]):
		return stack[1:]
	case len(port.Shape) == len(stack) && port.Shape[0] > 0 && stack[0]%port.Shape[0] == 0 &&
		fitsShape(port.Shape[1:], stack[1:]):
		return slices.Concat(port.Shape[:1], stack[1:])
	}
	return nil
}

func unstack(t *compiler.Tensor, shape []int) (samples []*compiler.Tensor, err error) {
	if shape == nil || slices.Equal(shape, t.Shape()) {
		return []*compiler.Tensor{t}, nil
	}
	size := t.DType().Size()
	for _, extent := range shape {
		size *= extent
	}
	for data := range slices.Chunk(t.Bytes(), size) {
		sample, sampleErr := compiler.NewRawTensor(t.DType(), shape, data)
		samples, err = append(samples, sample), cmp.Or(err, sampleErr)
	}
	return samples, err
}
