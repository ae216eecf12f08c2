package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"slices"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/nnc/nnc/internal/room"
)

func isPicture(data []byte) bool {
	starts := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	isWebP := starts("RIFF") && bytes.HasPrefix(data[min(8, len(data)):], []byte("WEBP"))
	signatures := []string{"\x89PNG", "\xff\xd8", "GIF8", "BM", "P5", "P6", "II*\x00", "MM\x00*"}
	return isWebP || slices.ContainsFunc(signatures, starts)
}

// decodeStored returns a file's first frame on its whole canvas, in the colours that Pillow gives, and its Exif data.
func decodeStored(data []byte) (stored image.Image, exif []byte, err error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, nil, undecodable(err)
	}
	if config.Width < 1 || config.Height < 1 || config.Width > maxPixels/config.Height {
		return nil, nil, fmt.Errorf("a picture of %dx%d is empty or past the limit of %d million pixels",
			config.Width, config.Height, maxPixels/1000000)
	}
	const bytesPerPixel = 16 // at most, as decoded and as kept
	if err := room.Check(config.Width * config.Height * bytesPerPixel); err != nil {
		return nil, nil, fmt.Errorf("a picture of %dx%d: %w", config.Width, config.Height, err)
	}
	switch canvas := image.Rect(0, 0, config.Width, config.Height); format {
	case "webp":
		stored, exif, err = decodeWebP(data, canvas)
	case "gif":
		stored, err = decodeGIF(data, canvas)
	case "tiff": // Exif data is laid out as such a file is
		stored, err = decodeTIFF(data)
		exif = data
	default:
		stored, _, err = image.Decode(bytes.NewReader(data))
		if planes, ok := stored.(*image.YCbCr); ok {
			stored = interpolated{YCbCr: planes}
		}
		exif = exifOf(format, data)
	}
	if err != nil {
		return nil, nil, undecodable(err)
	}
	return stored, exif, nil
}

func undecodable(err error) error {
	if errors.Is(err, bmp.ErrUnsupported) || errors.As(err, new(jpeg.UnsupportedError)) ||
		errors.As(err, new(png.UnsupportedError)) || errors.As(err, new(tiff.UnsupportedError)) {
		return fmt.Errorf("the picture is stored in a way that nnc cannot read; save it as PNG: %w", err)
	}
	return fmt.Errorf("the picture is damaged or cut short: %w", err)
}

// onCanvas is a frame that may cover only a part of its picture.
type onCanvas struct {
	image.Image
	canvas image.Rectangle
	offset image.Point // of the frame's coordinates
	around color.Color
}

func (f onCanvas) Bounds() image.Rectangle { return f.canvas }

func (f onCanvas) At(x, y int) color.Color {
	if at := image.Pt(x, y).Sub(f.offset); at.In(f.Image.Bounds()) {
		return f.Image.At(at.X, at.Y)
	}
	return f.around
}
