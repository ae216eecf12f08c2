package room

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// ReadFile is [os.ReadFile] for a file that may be larger than memory.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := ReadAll(file, int(info.Size()))
	if errors.As(err, new(Shortage)) {
		err = &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, err
}

// ReadAll is [io.ReadAll] for a stream that may be larger than memory. It copies nothing if the size is as expected.
func ReadAll(r io.Reader, expected int) ([]byte, error) {
	var data []byte
	for size := expected + 512; ; size *= 2 {
		if err := Check(size); err != nil {
			return nil, err
		}
		data = append(make([]byte, 0, size), data...)
		for len(data) < size {
			n, err := r.Read(data[len(data):size])
			if data = data[:len(data)+n]; errors.Is(err, io.EOF) {
				return data, nil
			} else if err != nil {
				return nil, err
			}
		}
	}
}
