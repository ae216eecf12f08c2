package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// TransposedConvolution holds the options of ConvTranspose, whose padding crops the result.
type TransposedConvolution struct {
	Convolution
	OutputPadding []int // added to the end of each spatial axis; nil for zeros
	OutputShape   []int // the extent of each spatial axis; if given, it overrides the pads
}

// ConvTranspose takes weights [channels, filters/groups, size...], and a bias that may be nil.
//
// It never spreads its input out. Along an axis of stride s, the outputs fall into s phases, each of which is
// a plain convolution with some of the kernel's taps. A Conv computes phases as channels, and views interleave them.
func (b *Builder) ConvTranspose(x, w, bias value, c TransposedConvolution) value {
	stated, groups := c.windowFor(w).stated(x), c.Groups
	if !sym.Equal(w.Shape[0], x.Shape[1]) || !Divides(groups, x.Shape[1]) {
		failf("weights %v do not fit input %v with %d groups", w.Type, x.Type, groups)
	}
	starts, extents := c.output(x, stated)
	checkTable(stated.Strides)
	t := transposed{Builder: b, x: x, w: w, bias: bias, groups: groups, stated: stated}
	for axis, stride := range stated.Strides {
		first, end := starts[axis]/stride, sym.CeilDiv(sym.Add(starts[axis], extents[axis]), stride)
		firstRead := max(first-(stated.Reach(axis)-1)/stride, 0)
		t.x = b.Narrow(t.x, 2+axis, sym.Of(firstRead), sym.Sub(sym.Min(end, x.Shape[2+axis]), firstRead))
		t.firsts, t.places = append(t.firsts, first-firstRead), append(t.places, sym.Sub(end, first))
	}
	y := t.allPhases(nil)

	rank := len(stated.Size)
	// [N, group, phases..., channel, places...] becomes [N, group, channel, place 0, phase 0, ...].
	perm, shape := []int{0, 1, 2 + rank}, sym.Dims(x.Shape[0], sym.Mul(groups, w.Shape[1]))
	for axis, stride := range stated.Strides {
		perm, shape = append(perm, 3+rank+axis, 2+axis), append(shape, sym.Mul(t.places[axis], stride))
	}
	y = b.Reshape(b.Transpose(y, perm...), shape)
	for axis, stride := range stated.Strides {
		y = b.Narrow(y, 2+axis, sym.Of(starts[axis]%stride), extents[axis])
	}
	return y
}

// output returns the part of the uncropped result that is wanted.
func (c TransposedConvolution) output(x value, w graph.Window) (starts []int, extents sym.Shape) {
	extra, wanted := listOf(c.OutputPadding, len(w.Size), 0), c.OutputShape
	for axis, extent := range x.Shape[2:] {
		stride := w.Strides[axis]
		whole := sym.Add(sym.Mul(sym.Sub(extent, 1), stride), w.Reach(axis)+extra[axis])
		start, size := w.Before[axis], sym.Sub(whole, w.Before[axis]+w.After[axis])
		if len(wanted) > 0 || c.Padding.isSame() {
			if size = sym.Mul(extent, stride); len(wanted) > 0 {
				size = sym.Of(wanted[axis])
			}
			before, _ := c.Padding.split(sym.Of(sym.Sub(whole, size).Fix()))
			start = before.Fix()
		}
		if sym.Less(size, 1) || size.Example() > maxWindowNumber {
			failf("the output would have extent %v on axis %d", size, 2+axis)
		}
		starts, extents = append(starts, start), append(extents, size)
	}
	return starts, extents
}

// phaseRun is neighbouring phases that one Conv can compute, since they read the same inputs. Phases with fewer taps
// than others are not padded with zeros to join them: zero times an infinite input would be NaN.
type phaseRun struct {
	taps      [][]int // of each phase, ascending
	lag, step int     // place p reads the inputs from p-lag on, so far apart
}

// phaseRuns lists the runs along one axis. Tap k carries input i to output i*stride + k*dilation.
func phaseRuns(size, stride, dilation int) (runs []phaseRun) {
	taps := make([][]int, stride)
	for tap := range size {
		taps[tap*dilation%stride] = append(taps[tap*dilation%stride], tap)
	}
	for _, own := range taps {
		run := phaseRun{step: 1}
		if len(own) > 0 {
			run.lag = own[len(own)-1] * dilation / stride
		}
		if len(own) > 1 {
			run.step = (own[1] - own[0]) * dilation / stride
		}
		if last := len(runs) - 1; last < 0 || runs[last].lag != run.lag || len(runs[last].taps[0]) != len(own) {
			runs = append(runs, run)
		}
		runs[len(runs)-1].taps = append(runs[len(runs)-1].taps, own)
	}
	return runs
}

// transposed is a ConvTranspose that is being built. Its weights are [C, M/groups, size...], and its bias may be nil.
type transposed struct {
	*Builder
	x, w, bias value
	groups     int
	stated     graph.Window
	firsts     []int     // along each axis, where the part of every phase that is wanted starts
	places     sym.Shape // and its extent, which differs from x's by a constant
}

// allPhases returns [N, group, phases..., M/groups, places...], given one run for each of the first few axes.
func (t transposed) allPhases(chosen []phaseRun) value {
	axis := len(chosen)
	if axis == len(t.places) {
		return t.convolve(chosen)
	}
	var parts []value
	for _, run := range phaseRuns(t.stated.Size[axis], t.stated.Strides[axis], t.stated.Dilations[axis]) {
		parts = append(parts, t.allPhases(append(slices.Clip(chosen), run)))
	}
	return t.Concat(2+axis, parts...)
}

func (t transposed) convolve(runs []phaseRun) value {
	t.Spend(1)
	x, width, plain := t.x, t.w.Shape[1], graph.NewWindow(make([]int, len(runs))...)
	phases := make(tensor.Shape, len(runs))
	for axis, run := range runs {
		phases[axis], plain.Size[axis], plain.Dilations[axis] = len(run.taps), len(run.taps[0]), run.step
		first := t.firsts[axis] - run.lag
		plain.Before[axis] = max(-first, 0)
		plain.After[axis] = max(first+sym.Sub(t.places[axis], x.Shape[2+axis]).Fix()+plain.Reach(axis)-1, 0)
	}
	var y value
	if slices.Contains(plain.Size, 0) {
		y = t.Full(x.DType, sym.Dims(x.Shape[0], sym.Mul(t.groups*phases.Count(), width), t.places), 0)
	} else {
		y = t.Node(graph.Conv{Window: plain, Groups: t.groups}, x, t.kernel(runs))[0]
	}
	if t.bias != nil {
		bias := t.Broadcast(t.Shaped(t.bias, t.groups, 1, width), sym.Dims(t.groups, phases.Count(), width))
		y = t.Add(y, t.ChannelVector(bias, y))
	}
	for axis, run := range runs {
		if sym.Less(t.places[axis], y.Shape[2+axis]) {
			y = t.Narrow(y, 2+axis, sym.Of(max(t.firsts[axis]-run.lag, 0)), t.places[axis])
		}
	}
	return t.Shaped(y, x.Shape[0], t.groups, phases, width, t.places)
}

// kernel returns the weights of the plain Conv, whose output channels are [group, phases..., M/groups].
func (t transposed) kernel(runs []phaseRun) value {
	w, depth := t.w, sym.Div(t.w.Shape[0], t.groups)
	split, filters := sym.Dims(t.groups, depth, w.Shape[1]), sym.Mul(t.groups, w.Shape[1])
	var phaseAxes, tapAxes, sizes []int
	for axis, run := range runs {
		var picks []int
		for i := range run.taps[0] {
			for _, own := range run.taps {
				picks = append(picks, own[i])
			}
		}
		// Views alone keep quantised weights fit for the integer kernels.
		if !slices.Equal(picks, tensor.Axes(t.stated.Size[axis])) {
			w = t.Gather(w, 2+axis, t.Ints(picks...))
		}
		tapAxes, phaseAxes = append(tapAxes, len(split)), append(phaseAxes, len(split)+1)
		split, sizes = sym.Dims(split, len(run.taps[0]), len(run.taps)), append(sizes, len(run.taps[0]))
		filters = sym.Mul(filters, len(run.taps))
	}
	w = t.Reshape(w, split)
	for _, axis := range tapAxes {
		w = t.Reverse(w, axis)
	}
	w = t.Transpose(w, slices.Concat([]int{0}, phaseAxes, []int{2, 1}, tapAxes)...)
	return t.Shaped(w, filters, depth, sizes)
}
