package caffe2

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// The values of the argument legacy_pad.
const (
	explicitPadding = iota
	validPadding
	samePadding
	caffePadding // rounds a pooling's extents up
)

// window holds lists with one number for all spatial axes, or one for each.
// Pads go before each axis, and then after each.
type window struct {
	size, strides, dilations, pads []int
	padding                        int
}

// geometry reads an argument in any of its spellings.
// As in Caffe2, one of a pair such as stride_h counts only with the other.
func (o *operator) geometry(name string, fallback int) []int {
	o.accept(name, name+"_h", name+"_w")
	switch {
	case o.ints(name+"s") != nil:
		return o.ints(name + "s")
	case !o.has(name) && o.has(name+"_h", name+"_w"):
		return []int{o.int(name+"_h", 0), o.int(name+"_w", 0)}
	}
	return []int{o.int(name, fallback)}
}

func (o *operator) pads() []int {
	o.accept("pad", "pad_t", "pad_l", "pad_b", "pad_r")
	if !o.has("pads") && !o.has("pad") && o.has("pad_t", "pad_l", "pad_b", "pad_r") {
		return []int{o.int("pad_t", 0), o.int("pad_l", 0), o.int("pad_b", 0), o.int("pad_r", 0)}
	}
	if pads := o.ints("pads"); pads != nil {
		return pads
	}
	return []int{o.int("pad", 0)}
}

func (o *operator) window() window {
	w := window{
		o.geometry("kernel", 0), o.geometry("stride", 1), o.geometry("dilation", 1),
		o.pads(), o.int("legacy_pad", explicitPadding),
	}
	if w.padding < explicitPadding || w.padding > caffePadding {
		failf("legacy_pad %d is not known", w.padding)
	}
	if w.padding == validPadding || w.padding == samePadding {
		w.pads = []int{0}
	}
	return w
}

// repeatOver returns a new list of that length.
func repeatOver(list []int, length int) []int {
	if len(list) == 1 {
		return slices.Repeat(list, length)
	}
	if len(list) != length {
		failf("the window's %v has not %d numbers, which the input's axes call for", list, length)
	}
	return slices.Clone(list)
}

// over spells the window out for x.
func (w window) over(x value) window {
	axes := x.Rank() - 2
	if axes < 1 {
		failf("%v has no spatial axes", x.Type)
	}
	w.size, w.strides = repeatOver(w.size, axes), repeatOver(w.strides, axes)
	w.dilations, w.pads = repeatOver(w.dilations, axes), repeatOver(w.pads, 2*axes)
	if slices.Min(slices.Concat(w.size, w.strides)) < 1 {
		failf("the kernel %v or the strides %v are missing or not positive", w.size, w.strides)
	}
	return w
}

func (w window) explicit() ops.Window {
	return ops.Window{Size: w.size, Strides: w.strides, Dilations: w.dilations, Pads: w.pads}
}

// slide makes legacy padding explicit. SAME crops x where a stride is much longer than the kernel.
func (w window) slide(b algebra, x value) (ops.Window, value) {
	w = w.over(x)
	before, after := w.pads[:len(w.size)], w.pads[len(w.size):]
	for i, extent := range x.Shape[2:] {
		stride, size := w.strides[i], w.size[i]
		switch w.padding {
		case samePadding:
			needed := size - 1 - sym.Mod(sym.Sub(extent, 1), stride).Fix()
			before[i], after[i] = max(needed/2, 0), max(needed-needed/2, 0)
			x = b.Narrow(x, 2+i, sym.Of(before[i]-needed/2), sym.Add(extent, needed/2-before[i]))
		case caffePadding:
			if !extent.IsConst() && before[i] < size { // this much makes the same windows at every extent
				if after[i] = before[i] + stride - 1; before[i] > 0 {
					after[i] = min(after[i], size-1)
				}
				continue
			}
			extent := extent.Fix()
			count := (extent+2*before[i]-size+stride-1)/stride + 1
			if before[i] > 0 && (count-1)*stride >= extent+before[i] {
				count--
			}
			after[i] = max((count-1)*stride+size-before[i]-extent, 0)
		}
	}
	return w.explicit(), x
}

// withWeights reads a convolution's weights, which give a kernel that is not stated.
func withWeights(o *operator, f func(b algebra, w window, x, weights, bias value) value) build {
	o.refuseFlags("global_pooling")
	stated, isChannelsLast := o.window(), o.isChannelsLast()
	return single(func(b algebra, in []value) value {
		w, weights := stated, in[1]
		if isChannelsLast {
			weights = toChannelsFirst(b, weights)
		}
		if slices.Max(w.size) == 0 && weights.Rank() > 2 {
			w.size = weights.Shape[2:].Fix()
		}
		return f(b, w, in[0], weights, append(in, nil)[2])
	})
}

func conv(o *operator) build {
	groups := o.int("group", 1)
	activation := o.text("activation", "identity") // the optimiser for phones moves a Relu here
	if activation != "identity" && activation != "Relu" {
		failf("the activation %q is not supported", activation)
	}
	return withWeights(o, func(b algebra, w window, x, weights, bias value) value {
		explicit, x := w.slide(b, x)
		y := b.Conv(x, weights, bias, ops.Convolution{Window: explicit, Groups: groups})
		if activation == "Relu" {
			return b.Relu(y)
		}
		return y
	})
}

func convTranspose(o *operator) build {
	groups, extra := o.int("group", 1), o.geometry("adj", 0)
	return withWeights(o, func(b algebra, w window, x, weights, bias value) value {
		return b.ConvTranspose(x, weights, bias, ops.TransposedConvolution{
			Convolution:   ops.Convolution{Window: w.over(x).explicit(), Groups: groups},
			OutputPadding: repeatOver(extra, x.Rank()-2),
		})
	})
}

func pool(kind graph.Reduction) func(*operator) build {
	return func(o *operator) build {
		w, countsPadding := o.window(), o.flag("count_include_pad", false)
		if o.flag("global_pooling", false) {
			return unary(func(b algebra, x value) value { return b.OverSpace(kind, x) })
		}
		return unary(func(b algebra, x value) value {
			explicit, x := w.slide(b, x)
			return b.Pool(kind, x, ops.Pooling{Window: explicit, CountsPadding: countsPadding})
		})
	}
}
