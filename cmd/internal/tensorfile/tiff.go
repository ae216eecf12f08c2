package tensorfile

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"

	"golang.org/x/image/tiff"
)

// decodeTIFF refuses the layouts that Go's decoder would misread.
func decodeTIFF(data []byte) (image.Image, error) {
	const fillOrderTag, samplesTag, planarTag = 266, 277, 284
	if tiffTag(data, planarTag) > 1 && tiffTag(data, samplesTag) > 1 {
		return nil, tiff.UnsupportedError("a plane for each colour")
	}
	if tiffTag(data, fillOrderTag) > 1 {
		return nil, tiff.UnsupportedError("bits in reverse order")
	}
	stored, err := tiff.Decode(bytes.NewReader(data))
	if indexed, ok := stored.(*image.Paletted); ok {
		// Writers widen levels of 8 bits in different ways, so only those bits count.
		for i, entry := range indexed.Palette {
			indexed.Palette[i] = color.RGBAModel.Convert(entry)
		}
	}
	return stored, err
}

// tiffTag returns a tag of the first picture that holds one whole number, or zero.
func tiffTag(data []byte, tag uint16) int {
	const headerSize, entrySize, longType = 8, 12, 4
	if len(data) < headerSize {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if data[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int(order.Uint32(data[4:]))
	for i := 0; start+2+(i+1)*entrySize <= len(data) && i < int(order.Uint16(data[start:])); i++ {
		switch entry := data[start+2+i*entrySize:]; {
		case order.Uint16(entry) != tag:
		case order.Uint16(entry[2:]) == longType:
			return int(order.Uint32(entry[8:]))
		default:
			return int(order.Uint16(entry[8:]))
		}
	}
	return 0
}
