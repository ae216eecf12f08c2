package glow

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

// Dataset is a value of -input-dataset: a file for each sample of one input.
type Dataset struct {
	input, format, source, path, base string
}

// ParseDataset reads NAME,FORMAT,dir,DIR or NAME,FORMAT,file,LIST[,BASE].
func ParseDataset(value string) (Dataset, error) {
	fields := strings.Split(value, ",")
	if len(fields) < 4 || len(fields) > 5 || slices.Contains(fields, "") || len(fields) == 5 && fields[2] == "dir" {
		return Dataset{}, errors.New("want NAME,FORMAT,dir,DIR or NAME,FORMAT,file,LIST[,BASE]")
	}
	fields = append(fields, "")
	d := Dataset{fields[0], fields[1], fields[2], fields[3], fields[4]}
	switch {
	case d.format != "rawbin" && d.format != "rawtxt":
		return d, fmt.Errorf("the format is rawbin or rawtxt, not %q", d.format)
	case d.source != "dir" && d.source != "file":
		return d, fmt.Errorf("the source is dir or file, not %q", d.source)
	}
	return d, nil
}

// isSeparator includes what spreadsheets put around a field.
// A decimal comma cannot pass unseen: it doubles the count of numbers.
func isSeparator(r rune) bool { return r == ',' || r == ';' || r == '"' || unicode.IsSpace(r) }

func (d Dataset) files() ([]string, error) {
	if d.source == "dir" {
		return ListFolder(d.path)
	}
	return readPaths(d.path, func(line string) string { return filepath.Join(d.base, firstField(line)) })
}

// Reads lists the dataset's samples, and their list. A list that is a pipe is left for [RunSamples] to read.
func (d Dataset) Reads() []string {
	if info, err := os.Stat(d.path); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	files, _ := d.files() // RunSamples reports it
	return append(files, d.path)
}

// firstField drops what follows a path, such as its label. A spreadsheet quotes a path that has a comma.
func firstField(line string) string {
	if rest, isQuoted := strings.CutPrefix(line, `"`); isQuoted {
		path, _, _ := strings.Cut(rest, `"`)
		return path
	}
	if end := strings.IndexFunc(line, isSeparator); end >= 0 {
		return line[:end]
	}
	return line
}

func (d Dataset) read(path string, dtype compiler.DType, shape []int) (*compiler.Tensor, error) {
	t, err := compiler.NewRawTensor(dtype, shape, nil)
	if err != nil {
		return nil, err
	}
	if d.format == "rawtxt" {
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		if t, err = parseNumbers(text, t); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return t, nil
	}
	data, err := readFile(path, len(t.Bytes()))
	if err == nil && len(data) < len(t.Bytes()) {
		err = fmt.Errorf("%s has %d bytes, not %d", path, len(data), len(t.Bytes()))
	}
	if err != nil {
		return nil, fmt.Errorf("reading %v: %w", t, err)
	}
	copy(t.Bytes(), data)
	return t, nil
}

// parseNumbers returns a tensor of the same type as like.
func parseNumbers(text string, like *compiler.Tensor) (*compiler.Tensor, error) {
	var values []float64
	for field := range strings.FieldsFuncSeq(text, isSeparator) {
		value, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a number; numbers are separated by commas or spaces", field)
		}
		if !tensorfile.IsFloat(like.DType()) && math.Abs(value) >= 1<<53 {
			return nil, fmt.Errorf("%.40s is too large an integer for rawtxt; use rawbin", field)
		}
		values = append(values, value)
	}
	if len(values) != like.Len() {
		return nil, fmt.Errorf("it has %d numbers, but %v takes %d", len(values), like, like.Len())
	}
	t, err := compiler.NewTensor(like.Shape(), values)
	if err != nil {
		return nil, err
	}
	return tensorfile.Convert(t, like.DType())
}
