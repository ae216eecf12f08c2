package tensorfile

import (
	"bytes"
	"encoding/binary"
	"image"
)

// An orientation says how a camera's stored pixels differ from what viewers show.
type orientation struct{ mirrored, flipped, transposed bool }

// The values 1 to 8 of Exif's orientation tag.
var orientations = [...]orientation{
	2: {mirrored: true}, 3: {mirrored: true, flipped: true}, 4: {flipped: true},
	5: {transposed: true}, 6: {mirrored: true, transposed: true},
	7: {true, true, true}, 8: {flipped: true, transposed: true},
}

// source returns the stored pixel that is shown at p, in an upright picture of that size.
func (o orientation) source(p, size image.Point) image.Point {
	if o.mirrored {
		p.X = size.X - 1 - p.X
	}
	if o.flipped {
		p.Y = size.Y - 1 - p.Y
	}
	if o.transposed {
		p.X, p.Y = p.Y, p.X
	}
	return p
}

// exifOf returns the Exif data of a JPEG or PNG file, if it has any.
func exifOf(format string, data []byte) []byte {
	switch format {
	case "jpeg":
		return exifOfJPEG(data[len("\xff\xd8"):])
	case "png":
		return exifOfPNG(data[len("\x89PNG\r\n\x1a\n"):])
	}
	return nil
}

const exifMark = "Exif\x00\x00"

func exifOfJPEG(segments []byte) []byte {
	const startOfScan = 0xda
	for len(segments) >= 4 && segments[0] == 0xff && segments[1] != startOfScan {
		end := min(2+max(int(binary.BigEndian.Uint16(segments[2:])), 2), len(segments))
		if segments[1] == 0xff { // padding
			end = 1
		} else if bytes.HasPrefix(segments[4:end], []byte(exifMark)) {
			return segments[4:end]
		}
		segments = segments[end:]
	}
	return nil
}

func exifOfPNG(chunks []byte) []byte {
	const header, checksum = 8, 4
	for len(chunks) >= header+checksum {
		end := min(header+int(binary.BigEndian.Uint32(chunks)), len(chunks)-checksum)
		if string(chunks[4:header]) == "eXIf" {
			return chunks[header:end]
		}
		chunks = chunks[end+checksum:]
	}
	return nil
}

// orientationOf reads the tag from Exif data. Like a viewer, it ignores damaged metadata.
func orientationOf(exif []byte) orientation {
	const orientationTag = 0x112
	if value := tiffTag(bytes.TrimPrefix(exif, []byte(exifMark)), orientationTag); value < len(orientations) {
		return orientations[value]
	}
	return orientation{}
}
