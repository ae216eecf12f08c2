package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
)

// externalFiles maps the files that hold a model's weights, each once.
type externalFiles struct {
	files  *snapshot.Snapshot
	folder string // where they lie; if it is empty, they are refused
	model  string // its path, if it has one

	unsearched *onnxpb.Model // until the first of them is wanted
	inline     []byte        // the model's own file, if that is mapped too
	mapped     map[string][]byte
}

// ErrNoFolder is the error for external data of a model that did not come from a file.
var ErrNoFolder = errors.New("only a model that is loaded from a file can have external data")

// Companions names the files that hold external weights, by their paths from the model's folder.
func (m *Model) Companions() []string {
	return slices.Collect(maps.Keys(m.external.mapped))
}

// read returns the bytes that a tensor's entries point to. Without a length, or with 0, they are size bytes.
func (e *externalFiles) read(entries []*onnxpb.Entry, size int) ([]byte, error) {
	var location string
	var offset, length int
	for _, entry := range entries {
		var err error
		switch entry.GetKey() {
		case "location":
			location = entry.GetValue()
		case "offset":
			offset, err = strconv.Atoi(entry.GetValue())
		case "length":
			length, err = strconv.Atoi(entry.GetValue())
		}
		if err != nil || offset < 0 || length < 0 {
			return nil, fmt.Errorf("external data has the %s %q", entry.GetKey(), entry.GetValue())
		}
	}
	length = cmp.Or(length, size)
	data, err := e.open(location)
	if err != nil {
		return nil, fmt.Errorf("external data %q: %w", location, err)
	}
	if offset > len(data) || length > len(data)-offset {
		if strings.Contains(modelfile.Mistaken(data), "LFS") {
			return nil, fmt.Errorf("external data %q: %s", location, modelfile.Mistaken(data))
		}
		return nil, fmt.Errorf("external data %q is cut short: it has %d bytes, and %d are wanted from offset %d",
			location, len(data), length, offset)
	}
	return data[offset:][:length], nil
}

func cleanLocation(location string) string {
	return filepath.Clean(strings.ReplaceAll(location, `\`, "/"))
}

func (e *externalFiles) open(location string) ([]byte, error) {
	location = cleanLocation(location)
	if data, ok := e.mapped[location]; ok {
		return data, nil
	}
	if e.folder == "" {
		return nil, ErrNoFolder
	}
	path, err := e.find(location)
	if err != nil {
		return nil, err
	}
	if e.unsearched != nil && !e.files.Holds(path) {
		e.keepAll()
	}
	data, err := e.files.Map(path)
	if err != nil {
		return nil, err
	}
	if e.mapped == nil {
		e.mapped = map[string][]byte{}
	}
	e.mapped[location] = data
	return data, nil
}

// keepAll has the files kept together, since a model may have more of them than a process can have open.
// What is wrong with one is reported when its tensor is read.
func (e *externalFiles) keepAll() {
	var paths []string
	for location := range locationsIn(e.unsearched.ProtoReflect(), map[string]bool{}) {
		if path, err := e.find(location); err == nil {
			paths = append(paths, path)
		}
	}
	_ = e.files.Keep(paths...)
	e.unsearched = nil
}

// locationsIn adds those of the tensors anywhere in a message.
func locationsIn(message protoreflect.Message, found map[string]bool) map[string]bool {
	if t, ok := message.Interface().(*onnxpb.Tensor); ok {
		for _, entry := range t.ExternalData {
			if entry.GetKey() == "location" && t.GetDataLocation() == externalLocation {
				found[cleanLocation(entry.GetValue())] = true
			}
		}
		return found
	}
	for field, value := range message.Range {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				locationsIn(value.List().Get(i).Message(), found)
			}
		default:
			locationsIn(value.Message(), found)
		}
	}
	return found
}

// find returns the real path of a regular file in the model's folder.
func (e *externalFiles) find(location string) (string, error) {
	return e.files.Recall("the path of "+location, func() (string, error) {
		path, err := e.confine(location)
		if err != nil {
			return "", err
		}
		info, err := os.Stat(path)
		if err == nil && !info.Mode().IsRegular() {
			err = errors.New("not a regular file")
		}
		return path, err
	})
}

// confine returns the real path of a file in the model's folder, and refuses one that lies elsewhere, also by way of a
// link. If the model is itself a link, as in Hugging Face's cache, the folder that it really lies in counts too.
func (e *externalFiles) confine(location string) (string, error) {
	errOutside := errors.New("it lies outside the model's folder")
	if !filepath.IsLocal(location) {
		return "", errOutside
	}
	path, pathErr := realPath(filepath.Join(e.folder, location))
	folder, folderErr := realPath(e.folder)
	if err := cmp.Or(pathErr, folderErr); err != nil {
		return "", err
	}
	roots := []string{folder}
	if target, err := realPath(e.model); err == nil && e.model != "" {
		roots = append(roots, filepath.Dir(target))
	}
	for _, root := range roots {
		if relative, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(relative) {
			return path, nil
		}
	}
	return "", errOutside
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func (e *externalFiles) holds(data []byte) bool {
	_, isMapped := e.files.Locate(data)
	return isMapped
}

func (e *externalFiles) evict(data []byte) { e.files.Evict(data) }

func (e *externalFiles) evictAll() {
	e.evict(e.inline)
	for _, data := range e.mapped {
		e.evict(data)
	}
}
