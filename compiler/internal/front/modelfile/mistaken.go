package modelfile

import (
	"bytes"
	"errors"
	"fmt"
)

// NotA returns the error for a file that could not be read as what it should be: what it is instead, or else the cause.
func NotA(what, path string, data []byte, cause error) error {
	if kind := Mistaken(data); kind != "" {
		cause = errors.New(kind)
	}
	return fmt.Errorf("%s: not a valid %s: %w", path, what, cause)
}

// Mistaken names the things that people mistake for a model.
func Mistaken(data []byte) string {
	text := bytes.TrimSpace(bytes.TrimPrefix(data[:min(len(data), 1024)], []byte("\ufeff")))
	starts := func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) }
	switch {
	case len(data) == 0:
		return "the file is empty"
	case starts("version https://git-lfs"):
		return "it is a Git LFS pointer; fetch the file itself with `git lfs pull`"
	case starts("<"):
		return "it is a web page; download the raw file, not the page that shows it"
	case starts("{"):
		return "it is JSON text"
	case starts("ir_version"):
		return "it is a model in text form; save it in the binary form"
	case starts("PK\x03\x04"):
		return "it is a zip archive, as PyTorch's checkpoints are; unpack it or export it to ONNX"
	case starts("\x1f\x8b"):
		return "it is compressed with gzip; unpack it"
	case starts("\x93NUMPY"):
		return "it is a NumPy array"
	case starts("\x89HDF"):
		return "it is an HDF5 file, as Keras writes; export it to ONNX"
	case starts("GGUF"):
		return "it is a GGUF file"
	case bytes.HasPrefix(data[min(len(data), 4):], []byte("TFL3")):
		return "it is a TensorFlow Lite model, whose name should end in .tflite"
	case bytes.HasPrefix(data[min(len(data), 4):], []byte("ORTM")):
		return "it is in ONNX Runtime's own format; use the .onnx file that it was made from"
	}
	return ""
}
