package glow

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

type interval struct{ low, high float64 }

var (
	imageModes = map[string]interval{
		"0to1": {0, 1}, "neg1to1": {-1, 1}, "0to255": {0, 255},
		"neg128to127": {-128, 127}, "U16": {0, 65535}, "S16": {-32768, 32767},
	}
	storedRanges = map[string]interval{"U8": {0, 255}, "S8": {-128, 127}, "U16": {0, 65535}, "S16": {-32768, 32767}}
	rangeOfType  = map[compiler.DType]string{compiler.Int8: "S8", compiler.Uint16: "U16", compiler.Int16: "S16"}
)

// preparation turns a file into a tensor for one input. An empty field is a flag that was not given.
type preparation struct {
	mode, layout              string
	storedLayout, storedRange string // of arrays
	bgr, imagenet             bool
	mean, deviation           []float64
}

// planes is an image whatever its layout: the level of a channel at a pixel, counted in rows.
type planes struct {
	channels, height, width int
	level                   func(channel, pixel int) float64
	stored                  interval
	isBGR                   bool
}

// hasBatch reports whether the port's first axis counts images.
func (p preparation) hasBatch(port compiler.Port) bool {
	return p.layout != "NonImage" && (port.Shape == nil || len(port.Shape) == 4)
}

// load returns one image, and says how it had to be changed.
func (p preparation) load(path string, port compiler.Port) (*compiler.Tensor, []string, error) {
	contents, err := tensorfile.Read(path)
	if err != nil {
		return nil, nil, err
	}
	t, changes, err := p.fit(contents, port)
	if err != nil {
		return nil, nil, fmt.Errorf("%s, for input %q (%s): %w", path, port.Name, feed.Describe(port), err)
	}
	return t, changes, nil
}

func (p preparation) fit(contents tensorfile.Contents, port compiler.Port) (*compiler.Tensor, []string, error) {
	if contents.Picture == nil && len(contents.Arrays) != 1 {
		return nil, nil, errors.New("want a picture, or one array")
	}
	if p.layout == "NonImage" {
		if contents.Picture != nil {
			return nil, nil, errors.New("-image-layout=NonImage takes arrays, not pictures")
		}
		array := contents.Arrays[0].Tensor
		flat := planes{1, 1, array.Len(), func(_, i int) float64 { return array.Float(i) }, p.rangeOf(array), false}
		t, err := p.store(flat, port.DType, array.Shape(), false)
		return t, nil, err
	}
	wanted, channelsLast, err := p.extents(port)
	var image planes
	var changes []string
	switch {
	case err != nil:
	case contents.Picture != nil:
		image, changes, err = p.picturePlanes(contents.Picture, wanted)
	default:
		image, err = p.arrayPlanes(contents.Arrays[0].Tensor, wanted, channelsLast)
	}
	if err != nil {
		return nil, nil, err
	}
	shape := []int{image.channels, image.height, image.width}
	if channelsLast {
		shape = []int{image.height, image.width, image.channels}
	}
	if p.hasBatch(port) {
		shape = slices.Insert(shape, 0, 1)
	}
	t, err := p.store(image, port.DType, shape, channelsLast)
	return t, changes, err
}

func isChannels(extent int) bool { return extent == 1 || extent == 3 }

// extents returns the channels, height and width that a port takes, with -1 for those that are open.
func (p preparation) extents(port compiler.Port) (_ [3]int, channelsLast bool, _ error) {
	shape := port.Shape
	if shape == nil {
		shape = []int{-1, -1, -1}
	}
	if len(shape) != 3 && len(shape) != 4 {
		return [3]int{}, false, errors.New("an image has 3 or 4 axes; give an .npy file with -image-layout=NonImage")
	}
	shape = shape[len(shape)-3:]
	if p.layout == "NHWC" || p.layout == "" && !isChannels(shape[0]) && isChannels(shape[2]) {
		return [3]int{shape[2], shape[0], shape[1]}, true, nil
	}
	return [3]int(shape), false, nil
}

func (p preparation) picturePlanes(picture *tensorfile.Picture, wanted [3]int) (planes, []string, error) {
	if wanted[0] >= 0 && !isChannels(wanted[0]) {
		return planes{}, nil, fmt.Errorf("with -image-layout=%s it has %d channels, and a picture has 1 or 3",
			cmp.Or(p.layout, "NCHW"), wanted[0])
	}
	t, changes, err := picture.Planes(wanted[0], wanted[1], wanted[2], p.bgr)
	if err != nil {
		return planes{}, nil, err
	}
	shape := t.Shape()
	level := func(channel, pixel int) float64 { return t.Float(channel*shape[1]*shape[2] + pixel) }
	return planes{shape[0], shape[1], shape[2], level, storedRanges["U8"], p.bgr}, changes, nil
}

// arrayPlanes keeps the order of the channels, as Glow does.
func (p preparation) arrayPlanes(array *compiler.Tensor, wanted [3]int, channelsLast bool) (planes, error) {
	shape := array.Shape()
	if len(shape) == 4 && shape[0] == 1 {
		shape = shape[1:]
	}
	if len(shape) != 3 {
		return planes{}, fmt.Errorf("it holds %v, which is not one image", array)
	}
	image := planes{channels: shape[0], height: shape[1], width: shape[2], stored: p.rangeOf(array)}
	image.level = func(channel, pixel int) float64 { return array.Float(channel*shape[1]*shape[2] + pixel) }
	if p.storedLayout == "NHWC" || p.storedLayout != "NCHW" && channelsLast {
		image.channels, image.height, image.width = shape[2], shape[0], shape[1]
		image.level = func(channel, pixel int) float64 { return array.Float(pixel*shape[2] + channel) }
	}
	for axis, extent := range []int{image.channels, image.height, image.width} {
		if wanted[axis] >= 0 && wanted[axis] != extent {
			return planes{}, fmt.Errorf("it holds %v, which does not fit; "+
				"arrays are not resized, and -input-layout gives their layout", array)
		}
	}
	return image, nil
}

func (p preparation) rangeOf(array *compiler.Tensor) interval {
	return storedRanges[cmp.Or(p.storedRange, rangeOfType[array.DType()], "U8")]
}

// statistics returns each channel's mean and deviation. ImageNet's stay with their colours in either order.
func (p preparation) statistics(image planes) (mean, deviation []float64, _ error) {
	if p.imagenet {
		if !isChannels(image.channels) {
			return nil, nil, fmt.Errorf("-use-imagenet-normalization does not fit %d channels", image.channels)
		}
		mean = []float64{255 * .485, 255 * .456, 255 * .406}[:image.channels]
		deviation = []float64{.229, .224, .225}[:image.channels]
		if image.isBGR {
			slices.Reverse(mean)
			slices.Reverse(deviation)
		}
		return mean, deviation, nil
	}
	mean, deviation = p.mean, p.deviation
	if mean == nil {
		mean = make([]float64, image.channels)
	}
	if deviation == nil {
		deviation = slices.Repeat([]float64{1}, image.channels)
	}
	if len(mean) != image.channels || len(deviation) != image.channels {
		return nil, nil, fmt.Errorf("-mean and -stddev need a number for each of the %d channel(s)", image.channels)
	}
	return mean, deviation, nil
}

func (p preparation) store(
	image planes, dtype compiler.DType, shape []int, channelsLast bool,
) (*compiler.Tensor, error) {
	mean, deviation, err := p.statistics(image)
	if err != nil {
		return nil, err
	}
	to := cmp.Or(imageModes[p.mode], image.stored)
	scale, isFloat := (to.high-to.low)/(image.stored.high-image.stored.low), tensorfile.IsFloat(dtype)
	if !isFloat && to.high == 1 {
		return nil, fmt.Errorf("-image-mode=%s gives fractions, and the input takes integers", p.mode)
	}
	pixels := image.height * image.width
	pixelStride, channelStride := 1, pixels
	if channelsLast {
		pixelStride, channelStride = image.channels, 1
	}
	values := make([]float64, image.channels*pixels)
	for channel := range image.channels {
		for pixel := range pixels {
			value := ((image.level(channel, pixel)-mean[channel])/deviation[channel]-image.stored.low)*scale + to.low
			if !isFloat {
				value = math.Round(value)
			}
			values[channel*channelStride+pixel*pixelStride] = value
		}
	}
	t, err := compiler.NewTensor(shape, values)
	if err != nil {
		return nil, err
	}
	return tensorfile.Convert(t, dtype)
}
