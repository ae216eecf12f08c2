package tensorfile

import (
	"bufio"
	"errors"
	"image"
	"image/color"
	"io"
	"regexp"
	"strconv"
)

// Go's image packages lack the binary PGM and PPM formats, which Glow's tools read.
func init() {
	config := func(r io.Reader) (image.Config, error) {
		h, err := readNetpbmHeader(bufio.NewReader(r))
		return h.Config, err
	}
	image.RegisterFormat("pgm", "P5", decodeNetpbm, config)
	image.RegisterFormat("ppm", "P6", decodeNetpbm, config)
}

type netpbmHeader struct {
	image.Config
	channels, brightest int
}

const netpbmField = `(?:\s|#[^\r\n]*[\r\n])+(\d{1,9})`

var netpbmFields = regexp.MustCompile(`^P([56])` + netpbmField + netpbmField + netpbmField + `\s`)

func readNetpbmHeader(r *bufio.Reader) (netpbmHeader, error) {
	start, _ := r.Peek(r.Size()) // a small file has less
	fields := netpbmFields.FindSubmatch(start)
	if fields == nil {
		return netpbmHeader{}, errors.New("the header has no width, height and greatest level")
	}
	number := func(field int) int {
		value, _ := strconv.Atoi(string(fields[field])) // nine digits fit
		return value
	}
	h := netpbmHeader{image.Config{ColorModel: color.RGBA64Model, Width: number(2), Height: number(3)}, 3, number(4)}
	if number(1) == 5 {
		h.ColorModel, h.channels = color.Gray16Model, 1
	}
	if h.brightest < 1 || h.brightest > 0xffff {
		return h, errors.New("the greatest level is not from 1 to 65535")
	}
	_, err := r.Discard(len(fields[0]))
	return h, err
}

func decodeNetpbm(file io.Reader) (image.Image, error) {
	r := bufio.NewReader(file)
	h, err := readNetpbmHeader(r)
	if err != nil {
		return nil, err
	}
	samples, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	sampleBytes := 1
	if h.brightest > 0xff {
		sampleBytes = 2
	}
	// After a header that ends in CRLF, every sample would be read one byte early.
	if extra := len(samples) - h.Width*h.Height*h.channels*sampleBytes; extra < 0 || extra > 0 && samples[0] == '\n' {
		return nil, errors.New("its size does not fit its header")
	}
	next := func() uint16 {
		level := 0
		for _, b := range samples[:sampleBytes] {
			level = level<<8 | int(b)
		}
		samples = samples[sampleBytes:]
		return uint16(min(level, h.brightest) * 0xffff / h.brightest)
	}
	bounds := image.Rect(0, 0, h.Width, h.Height)
	if h.channels == 1 {
		grey := image.NewGray16(bounds)
		for i := range h.Width * h.Height {
			grey.SetGray16(i%h.Width, i/h.Width, color.Gray16{next()})
		}
		return grey, nil
	}
	colour := image.NewRGBA64(bounds)
	for i := range h.Width * h.Height {
		colour.SetRGBA64(i%h.Width, i/h.Width, color.RGBA64{next(), next(), next(), 0xffff})
	}
	return colour, nil
}
