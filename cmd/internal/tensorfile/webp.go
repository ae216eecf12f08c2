package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"io"
	"slices"

	"golang.org/x/image/riff"
	"golang.org/x/image/webp"
)

// decodeWebP also returns the Exif data. Go's decoder reads only still pictures, so it is given a file of one frame.
func decodeWebP(data []byte, canvas image.Rectangle) (image.Image, []byte, error) {
	const riffHeader, frameHeader = 8, 16
	chunks := firstChunks(data[riffHeader:])
	exif, place := chunks["EXIF"], canvas
	if frame := chunks["ANMF"]; len(frame) >= frameHeader {
		field := func(i int) int { return int(binary.LittleEndian.Uint32(frame[3*i:]) & 0xffffff) }
		place = image.Rect(0, 0, field(2)+1, field(3)+1).Add(image.Pt(2*field(0), 2*field(1)))
		chunks = firstChunks(frame[frameHeader-len(riff.FourCC{}):])
	}
	if !place.In(canvas) {
		return nil, nil, errors.New("its first frame lies outside it")
	}
	frame, err := webp.Decode(bytes.NewReader(stillWebP(chunks, place.Size())))
	switch planes := frame.(type) {
	case *image.YCbCr:
		frame = interpolated{YCbCr: planes, isVideo: true}
	case *image.NYCbCrA:
		frame = interpolated{YCbCr: &planes.YCbCr, isVideo: true, alpha: planes}
	}
	return onCanvas{frame, canvas, place.Min, color.NRGBA{}}, exif, err
}

// firstChunks returns the first chunk of each name in a list, which starts with four bytes for its type.
// It stops at damage, which matters only if the picture comes after it.
func firstChunks(list []byte) map[string][]byte {
	chunks := map[string][]byte{}
	_, reader, err := riff.NewListReader(uint32(len(list)), bytes.NewReader(list))
	for err == nil {
		var name riff.FourCC
		var contents io.Reader
		if name, _, contents, err = reader.Next(); err == nil && chunks[string(name[:])] == nil {
			chunks[string(name[:])], err = io.ReadAll(contents)
		}
	}
	return chunks
}

func stillWebP(chunks map[string][]byte, size image.Point) []byte {
	const hasAlpha = 0x10
	chunk := func(name string, contents ...[]byte) []byte {
		joined := slices.Concat(contents...)
		header := binary.LittleEndian.AppendUint32([]byte(name), uint32(len(joined)))
		return slices.Concat(header, joined, make([]byte, len(joined)%2))
	}
	extent := func(pixels int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(pixels-1))[:3] }
	flags, frame := []byte{0, 0, 0, 0}, chunk("VP8 ", chunks["VP8 "])
	if lossless := chunks["VP8L"]; lossless != nil {
		frame = chunk("VP8L", lossless)
	} else if alpha := chunks["ALPH"]; alpha != nil {
		flags[0], frame = hasAlpha, append(chunk("ALPH", alpha), frame...)
	}
	return chunk("RIFF", []byte("WEBP"), chunk("VP8X", flags, extent(size.X), extent(size.Y)), frame)
}
