package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler/internal/onnx/onnxpb"
)

// externalFiles maps the files that hold a model's weights, each once.
type externalFiles struct {
	model  string // its path
	mapped map[string][]byte
	paths  map[string]string
	files  []fs.FileInfo
}

// read returns the bytes that a tensor's entries point to. Without a length, they are size bytes.
func (e *externalFiles) read(entries []*onnxpb.Entry, size int) ([]byte, error) {
	var location string
	offset, length := 0, size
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
	data, err := e.open(location)
	if err != nil {
		return nil, fmt.Errorf("external data %q: %w", location, err)
	}
	if offset > len(data) || length > len(data)-offset {
		if strings.Contains(foreignKind(data), "LFS") {
			return nil, fmt.Errorf("external data %q: %s", location, foreignKind(data))
		}
		return nil, fmt.Errorf("external data %q is cut short: it has %d bytes, and %d are wanted from offset %d", location, len(data), length, offset)
	}
	return data[offset:][:length], nil
}

func (e *externalFiles) open(location string) (data []byte, err error) {
	location = filepath.Clean(strings.ReplaceAll(location, `\`, "/"))
	if data, ok := e.mapped[location]; ok {
		return data, nil
	}
	if e.model == "" {
		return nil, errors.New("only a model that is loaded from a file can have external data")
	}
	path, err := confine(e.model, location)
	if err != nil {
		return nil, err
	}
	data, info, err := e.mapFile(location, path)
	if err == nil {
		e.files = append(e.files, info)
	}
	return data, err
}

func (e *externalFiles) mapFile(location, path string) (data []byte, info fs.FileInfo, err error) {
	if info, err = os.Stat(path); err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, errors.New("not a regular file")
	}
	if info.Size() == 0 {
		return nil, info, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if data, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE); err != nil {
		return nil, nil, err
	}
	if e.mapped == nil {
		e.mapped, e.paths = map[string][]byte{}, map[string]string{}
	}
	e.mapped[location], e.paths[location] = data, path
	return data, info, nil
}

// confine returns the real path of a file in the model's folder, and refuses one that lies elsewhere, also by way of a link.
// If the model is itself a link, as in Hugging Face's cache, the folder that it really lies in counts too.
func confine(model, location string) (string, error) {
	errOutside := errors.New("it lies outside the model's folder")
	if !filepath.IsLocal(location) {
		return "", errOutside
	}
	path, pathErr := realPath(filepath.Join(filepath.Dir(model), location))
	folder, folderErr := realPath(filepath.Dir(model))
	target, targetErr := realPath(model)
	if err := cmp.Or(pathErr, folderErr, targetErr); err != nil {
		return "", err
	}
	for _, root := range []string{folder, filepath.Dir(target)} {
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

func (e *externalFiles) find(data []byte) (path string, offset int64) {
	for location, mapping := range e.mapped {
		if start := address(data) - address(mapping); start >= 0 && start < len(mapping) {
			return e.paths[location], int64(start)
		}
	}
	return "", 0
}

func (e *externalFiles) holds(data []byte) bool {
	path, _ := e.find(data)
	return path != ""
}

func (e *externalFiles) evict(data []byte) {
	page := os.Getpagesize()
	for _, mapping := range e.mapped {
		start := address(data) - address(mapping)
		if start < 0 || start+len(data) > len(mapping) {
			continue
		}
		if low, high := ceilDiv(start, page)*page, (start+len(data))/page*page; low < high {
			_ = unix.Madvise(mapping[low:high], unix.MADV_DONTNEED) // only advice: if it fails, the pages stay
		}
	}
}

func (e *externalFiles) evictAll() {
	for _, mapping := range e.mapped {
		e.evict(mapping)
	}
}

func (e *externalFiles) close() (err error) {
	for _, data := range e.mapped {
		err = errors.Join(err, unix.Munmap(data))
	}
	e.mapped = nil
	return err
}
