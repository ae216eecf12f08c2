package tensorfile

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"slices"
)

// decodeGIF gives the transparent entry of the palette its colour back, which Go's decoder makes black. As in Pillow,
// that entry surrounds a small frame, or else the first one does.
func decodeGIF(data []byte, canvas image.Rectangle) (image.Image, error) {
	decoded, err := gif.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	frame := decoded.(*image.Paletted)
	around := slices.Index(frame.Palette, color.Color(color.RGBA{}))
	if table := firstColourTable(data); around >= 0 && 3*around < len(table) {
		frame.Palette[around] = color.NRGBA{R: table[3*around], G: table[3*around+1], B: table[3*around+2]}
	}
	return onCanvas{Image: frame, canvas: canvas, around: frame.Palette[max(around, 0)]}, nil
}

// firstColourTable returns the red, green and blue levels for the first frame of a file that has been decoded.
func firstColourTable(data []byte) []byte {
	const screenFlags, screenSize, frameFlags, frameSize, extension, hasTable = 10, 13, 9, 10, 0x21, 0x80
	tableAt := func(start int, flags byte) []byte {
		if flags&hasTable == 0 {
			return nil
		}
		return data[start:min(start+3<<(flags&7+1), len(data))]
	}
	global := tableAt(screenSize, data[screenFlags])
	at := screenSize + len(global)
	for at < len(data) && data[at] == extension {
		for at += 2; at < len(data) && data[at] != 0; {
			at += 1 + int(data[at])
		}
		at++
	}
	if at+frameSize < len(data) && data[at+frameFlags]&hasTable != 0 {
		return tableAt(at+frameSize, data[at+frameFlags])
	}
	return global
}
