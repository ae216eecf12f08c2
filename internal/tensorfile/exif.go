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
	5: {transposed: true}, 6: {mirrored: true, transposed: true}, 7: {true, true, true}, 8: {flipped: true, transposed: true},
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

// orientationOf reads a JPEG file's tag. Like a viewer, it ignores damaged metadata.
func orientationOf(data []byte) orientation {
	data, isJPEG := bytes.CutPrefix(data, []byte("\xff\xd8"))
	const startOfScan = 0xda
	for isJPEG && len(data) >= 4 && data[0] == 0xff && data[1] != startOfScan {
		end := min(2+max(int(binary.BigEndian.Uint16(data[2:])), 2), len(data))
		if tiff, ok := bytes.CutPrefix(data[4:end], []byte("Exif\x00\x00")); ok && len(tiff) >= 8 {
			return tiffOrientation(tiff)
		}
		data = data[end:]
	}
	return orientation{}
}

func tiffOrientation(tiff []byte) orientation {
	const tag, entrySize = 0x112, 12
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int(order.Uint32(tiff[4:]))
	for i := 0; start+2+(i+1)*entrySize <= len(tiff) && i < int(order.Uint16(tiff[start:])); i++ {
		entry := tiff[start+2+i*entrySize:]
		if value := int(order.Uint16(entry[8:])); order.Uint16(entry) == tag && value < len(orientations) {
			return orientations[value]
		}
	}
	return orientation{}
}
