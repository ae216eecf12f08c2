package driver

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/builtin"
	"github.com/nnc/nnc/compiler/internal/front/caffe"
	"github.com/nnc/nnc/compiler/internal/front/caffe2"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/onnx"
	"github.com/nnc/nnc/compiler/internal/front/tflite"
)

const zooPrefix = "zoo:"

// Source is a model that can be read again, so that its weights need not stay in memory.
type Source struct {
	Label string // in messages
	Name  string // in logs, replay files and generated code

	// Open reads the model as it is now. A planner reads a model's files by way of a snapshot instead.
	Open func() (frontend.Model, error)

	origin *origin            // nil unless the model is in files
	files  *snapshot.Snapshot // the planner takes it over, or else makes one
}

type format int

const (
	onnxFormat format = iota
	onnxBytesFormat
	caffeFormat
	caffe2Format
	tfliteFormat
)

// origin says how to read a model's files.
type origin struct {
	Format     format
	Path, Name string
	Weights    string // the second file of a Caffe or Caffe2 model, or the folder of external data for bytes
}

func (o *origin) read(files *snapshot.Snapshot) (frontend.Model, error) {
	switch o.Format {
	case caffeFormat:
		return caffe.LoadFrom(files, o.Path, o.Weights)
	case caffe2Format:
		return caffe2.LoadFrom(files, o.Path, o.Weights)
	case tfliteFormat:
		return tflite.LoadFrom(files, o.Path)
	}
	return o.readONNX(files)
}

func (o *origin) readONNX(files *snapshot.Snapshot) (*onnx.Model, error) {
	if o.Format == onnxBytesFormat {
		return onnx.LoadDetached(files, o.Path, o.Weights)
	}
	return onnx.LoadFrom(files, o.Path)
}

func (o *origin) source(files *snapshot.Snapshot) Source {
	return Source{Label: o.Path, Name: o.Name, origin: o, files: files, Open: func() (frontend.Model, error) {
		if o.Format != onnxFormat && o.Format != onnxBytesFormat { // these keep no file mapped
			return o.read(snapshot.Live())
		}
		return onnx.Glance(o.readONNX)
	}}
}

// SourceWith returns the source that a MODEL argument names: a file, a Caffe2 folder, or a built-in model.
// Weights is the second file of a Caffe or Caffe2 model. If that is empty, it lies beside the first.
func SourceWith(path, weights string) Source {
	name, isBuiltin := strings.CutPrefix(path, zooPrefix)
	isTFLite := tflite.IsModel(path)
	if weights != "" && (isBuiltin || isTFLite || strings.EqualFold(filepath.Ext(path), ".onnx")) {
		return Source{Label: path, Open: func() (frontend.Model, error) {
			return nil, fmt.Errorf("%s holds its own weights; a second file such as %s is for Caffe and Caffe2 models",
				path, weights)
		}}
	}
	if isBuiltin {
		return Source{Label: path, Name: name, Open: func() (frontend.Model, error) {
			g, err := builtin.Build(name)
			return frontend.Fixed(g), err
		}}
	}
	o := &origin{Path: path, Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Weights: weights}
	switch {
	case isTFLite:
		o.Format = tfliteFormat
	case caffe2.IsModel(path, weights):
		o.Format, o.Name = caffe2Format, caffe2.Name(path)
	case weights != "" || caffe.IsModel(path):
		o.Format = caffeFormat
	}
	return o.source(nil)
}

// SourceOfBytes takes over a file that holds an ONNX or TFLite model and will never change. Any external data
// lies in folder.
func (c *Compiler) SourceOfBytes(label string, file *os.File, folder string) (Source, error) {
	files := c.newSnapshot()
	o := &origin{Format: onnxBytesFormat, Path: label, Name: "model", Weights: folder}
	if tflite.Holds(file) {
		o.Format = tfliteFormat
	}
	return o.source(files), files.Adopt(label, file)
}

func (c *Compiler) newSnapshot() *snapshot.Snapshot {
	store, err := cache.Open(c.CacheDir)
	if err != nil { // it is reported when C is built
		return snapshot.New(nil)
	}
	return snapshot.New(store)
}

type exportedSource struct {
	Origin origin
	Record snapshot.Record
}

// ExportSource returns what another process needs to read the very model that the planner has, or nothing if that is
// in no file. The files remain the planner's.
func (p *Planner) ExportSource() (description []byte, files []*os.File, err error) {
	if p.source.origin == nil {
		return nil, nil, nil
	}
	record, files := p.source.files.Export()
	var encoded bytes.Buffer // JSON would spoil a path that is not UTF-8
	err = gob.NewEncoder(&encoded).Encode(exportedSource{*p.source.origin, record})
	return encoded.Bytes(), files, err
}

// ImportSource is the inverse of ExportSource. It takes over the files.
func ImportSource(description []byte, files []*os.File) (Source, error) {
	var exported exportedSource
	if err := gob.NewDecoder(bytes.NewReader(description)).Decode(&exported); err != nil {
		return Source{}, err
	}
	restored, err := snapshot.Restore(exported.Record, files)
	return exported.Origin.source(restored), err
}
