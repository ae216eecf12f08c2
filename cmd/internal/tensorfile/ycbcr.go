package tensorfile

import (
	"image"
	"image/color"
	"math"
)

// interpolated shows the planes of a JPEG or lossy WebP picture as libjpeg and libwebp do. Where colour is stored at
// half the resolution, those blend the nearest samples, and Go's image.YCbCr repeats one.
type interpolated struct {
	*image.YCbCr
	isVideo bool           // brightness runs from 16 to 235 and colour from 16 to 240, as in WebP
	alpha   *image.NYCbCrA // or nil
}

func (p interpolated) ColorModel() color.Model { return color.NRGBAModel }

func (p interpolated) At(x, y int) color.Color {
	otherX, otherY := x, y
	ratio := p.SubsampleRatio
	if ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422 {
		otherX = inNextPair(x, p.Rect.Max.X)
	}
	if ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440 {
		otherY = inNextPair(y, p.Rect.Max.Y)
	}
	blend := func(plane []uint8) float64 {
		row := func(y int) float64 { return 3*float64(plane[p.COffset(x, y)]) + float64(plane[p.COffset(otherX, y)]) }
		return math.Round((3*row(y)+row(otherY))/16) - 128
	}
	luma, blue, red := float64(p.Y[p.YOffset(x, y)]), blend(p.Cb), blend(p.Cr)
	if p.isVideo {
		luma, blue, red = (luma-16)*255/219, blue*255/224, red*255/224
	}
	level := func(exact float64) uint8 { return uint8(min(max(exact+0.5, 0), 255)) }
	c := color.NRGBA{level(luma + 1.402*red), level(luma - 0.344136*blue - 0.714136*red), level(luma + 1.772*blue), 255}
	if p.alpha != nil {
		c.A = p.alpha.A[p.alpha.AOffset(x, y)]
	}
	return c
}

// inNextPair returns a pixel of the pair that is nearest to a pixel after its own. At an edge, that is its own again.
func inNextPair(pixel, extent int) int { return min(max(pixel-1+pixel%2*2, 0), extent-1) }
