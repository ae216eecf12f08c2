package tensorfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/room"
)

func decodeNPZ(data []byte) ([]Array, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	// Members' names are only keys here, and those of tensors may well start with a slash.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("the .npz archive is damaged or cut short: %w", err)
	}
	members := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		return !strings.HasSuffix(f.Name, ".npy") || strings.HasPrefix(f.Name, "__MACOSX/")
	})
	if len(members) == 0 {
		return nil, errors.New("the archive holds no .npy arrays; if torch.save made it, use numpy.savez instead")
	}
	left := uint64(maxBytes)
	for _, member := range members {
		if member.UncompressedSize64 > left {
			return nil, fmt.Errorf("the archive unpacks to more than %d GiB", maxBytes>>30)
		}
		left -= member.UncompressedSize64
	}
	arrays := make([]Array, len(members))
	for i, member := range members {
		arrays[i].Name = strings.TrimSuffix(member.Name, ".npy")
		data, err := unpack(member)
		if err == nil {
			arrays[i].Tensor, err = decodeNPY(data)
		}
		if err != nil {
			return nil, fmt.Errorf("array %q: %w", arrays[i].Name, err)
		}
	}
	return arrays, nil
}

func unpack(member *zip.File) ([]byte, error) {
	reader, err := member.Open()
	if err != nil {
		return nil, err
	}
	data, err := room.ReadAll(reader, int(member.UncompressedSize64))
	return data, errors.Join(err, reader.Close())
}

// WriteNPZ writes an archive that numpy.load reads, keyed by the arrays' names.
func WriteNPZ(path string, arrays []Array) error {
	return outfile.Stream(path, func(file io.Writer) error {
		archive := zip.NewWriter(file)
		for _, array := range arrays {
			member, err := archive.CreateHeader(&zip.FileHeader{Name: array.Name + ".npy", Method: zip.Store})
			if err != nil {
				return err
			}
			if err := writeArray(member, array); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

// WriteNPY writes one array.
func WriteNPY(path string, array Array) error {
	return outfile.Stream(path, func(file io.Writer) error { return writeArray(file, array) })
}

func writeArray(w io.Writer, array Array) error {
	header, body, err := encodeNPY(array.Tensor)
	if err == nil {
		_, err = io.Copy(w, io.MultiReader(bytes.NewReader(header), bytes.NewReader(body)))
	}
	return err
}
