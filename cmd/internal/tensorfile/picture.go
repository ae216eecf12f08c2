package tensorfile

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"

	"golang.org/x/image/draw"

	"github.com/nnc/nnc/compiler"
)

const maxPixels = 1 << 28

// A Picture is upright and opaque.
type Picture struct {
	pixels   *image.RGBA64
	grey     bool
	channels int // that the file stores
	changes  []string
}

func decodePicture(data []byte) (*Picture, error) {
	stored, exif, err := decodeStored(data)
	if err != nil {
		return nil, err
	}
	bounds, turn := stored.Bounds(), orientationOf(exif)
	size := bounds.Size()
	if turn.transposed {
		size.X, size.Y = size.Y, size.X
	}
	p := &Picture{pixels: image.NewRGBA64(image.Rectangle{Max: size}), grey: true, channels: 3}
	if model := stored.ColorModel(); model == color.GrayModel || model == color.Gray16Model {
		p.channels = 1
	}
	opaque := true
	for y := range size.Y {
		for x := range size.X {
			at := turn.source(image.Pt(x, y), size).Add(bounds.Min)
			c := straight(stored.At(at.X, at.Y))
			p.pixels.SetRGBA64(x, y, color.RGBA64{c.R, c.G, c.B, 0xffff})
			p.grey, opaque = p.grey && c.R == c.G && c.G == c.B, opaque && c.A == 0xffff
		}
	}
	if turn != (orientation{}) {
		p.changes = append(p.changes, "turned upright")
	}
	if !opaque {
		p.changes = append(p.changes, "alpha dropped")
	}
	return p, nil
}

// straight keeps the colour under a transparent pixel, as Pillow and OpenCV do when they drop alpha.
func straight(c color.Color) color.NRGBA64 {
	if c, ok := c.(color.NRGBA); ok {
		return color.NRGBA64{uint16(c.R) * 0x101, uint16(c.G) * 0x101, uint16(c.B) * 0x101, uint16(c.A) * 0x101}
	}
	return color.NRGBA64Model.Convert(c).(color.NRGBA64)
}

// Scalings are the ways to turn pixels into floats, the default first.
var Scalings = []string{"0to1", "0to255", "neg1to1", "imagenet"}

// scale maps a red, green or blue level between 0 and 1.
func scale(scaling string, channel int, level float64) float64 {
	switch scaling {
	case "0to255":
		return 255 * level
	case "neg1to1":
		return 2*level - 1
	case "imagenet":
		return (level - [...]float64{0.485, 0.456, 0.406}[channel]) / [...]float64{0.229, 0.224, 0.225}[channel]
	}
	return level
}

// pictureAxes finds which axes of a shape are channels and rows; columns follow rows.
// The channel axis is -1 if there is none.
func pictureAxes(shape []int) (channel, row int, ok bool) {
	rank := len(shape)
	isChannel := func(axis int) bool { return shape[axis] == 1 || shape[axis] == 3 }
	switch {
	case rank == 2:
		return -1, 0, true
	case rank != 3 && rank != 4 || rank == 4 && shape[0] > 1:
		return 0, 0, false
	case isChannel(rank - 3):
		return rank - 3, rank - 2, true
	case isChannel(rank - 1):
		return rank - 1, rank - 3, true
	}
	return rank - 3, rank - 2, shape[rank-3] < 0
}

// Tensor fits the picture to an input, and says what it did. Integer inputs get levels from 0 to 255.
func (p *Picture) Tensor(port compiler.Port, scaling string, bgr bool) (*compiler.Tensor, []string, error) {
	if !IsFloat(port.DType) {
		scaling = "0to255"
	}
	t, changes, err := p.fit(port, scaling, bgr)
	return t, append(changes, "levels scaled as -image-mode="+scaling), err
}

// Planes returns levels from 0 to 255, with these extents, and says what it did. An extent of -1 is the file's own.
func (p *Picture) Planes(channels, height, width int, bgr bool) (*compiler.Tensor, []string, error) {
	if channels < 0 {
		channels = p.channels
	}
	return p.fit(compiler.Port{DType: compiler.Float32, Shape: []int{channels, height, width}}, "0to255", bgr)
}

func (p *Picture) fit(port compiler.Port, scaling string, bgr bool) (*compiler.Tensor, []string, error) {
	shape := slices.Clone(port.Shape)
	if shape == nil {
		shape = []int{1, -1, -1, -1}
	}
	channelAxis, rowAxis, ok := pictureAxes(shape)
	if !ok || slices.Contains(shape, 0) || port.DType == compiler.Bool || port.DType == compiler.Int8 {
		return nil, nil, fmt.Errorf("one picture with 1 or 3 channels does not fit %s%v", port.DType, port.Shape)
	}
	size := p.pixels.Bounds().Size()
	natural := map[int]int{channelAxis: 3, rowAxis: size.Y, rowAxis + 1: size.X}
	for axis, extent := range shape {
		if extent < 0 {
			shape[axis] = max(natural[axis], 1)
		}
	}
	pixels, changes, height, width := p.pixels, slices.Clone(p.changes), shape[rowAxis], shape[rowAxis+1]
	if width > maxPixels/height {
		return nil, nil, fmt.Errorf("%dx%d is too large for a picture", width, height)
	}
	t, err := compiler.NewRawTensor(port.DType, shape, nil)
	if err != nil {
		return nil, nil, err
	}
	if size != image.Pt(width, height) {
		pixels = image.NewRGBA64(image.Rect(0, 0, width, height))
		draw.BiLinear.Scale(pixels, pixels.Bounds(), p.pixels, p.pixels.Bounds(), draw.Src, nil)
		changes = append(changes, fmt.Sprintf("resized from %dx%d to %dx%d", size.X, size.Y, width, height))
	}
	channels, isFloat := t.Len()/(height*width), IsFloat(port.DType)
	if channels == 1 && !p.grey {
		changes = append(changes, "made grey")
	}
	pixelStride, channelStride := 1, height*width
	if channelAxis > rowAxis {
		pixelStride, channelStride = channels, 1
	}
	for i := range height * width {
		c := pixels.RGBA64At(i%width, i/width)
		levels := [...]uint16{c.R, c.G, c.B}
		if channels == 1 {
			levels[0] = color.Gray16Model.Convert(c).(color.Gray16).Y
		}
		for channel := range channels {
			colour := channel
			if bgr {
				colour = channels - 1 - channel
			}
			value := scale(scaling, colour, float64(levels[colour])/0xffff)
			if !isFloat {
				value = math.Round(value)
			}
			t.SetFloat(i*pixelStride+channel*channelStride, value)
		}
	}
	return t, changes, nil
}
