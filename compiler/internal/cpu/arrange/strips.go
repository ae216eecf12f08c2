package arrange

import (
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

const (
	columnAxis     = 3
	narrowestStrip = 6
	mostStripSteps = 192 // in all the strips of a group, since each has calls of its own
)

// strips cut the most crowded group of images into strips side by side, each of which can then go band by band. That
// makes its windows narrower. The columns that two strips share are computed twice.
//
// The strips' results are kept whole, so they may also start a way earlier, and end at the next smaller tensors.
func (s *survey) strips(ways, crowded []*way) (rewrites []rewrite) {
	const mostEnds = 3
	widest := slices.MaxFunc(crowded, func(a, b *way) int { return a.least - b.least })
	from := widest.from
	for at := slices.Index(ways, widest) - 1; at >= 0 && at >= slices.Index(ways, widest)-2; at-- {
		if s.AliveBefore(ways[at].from) < s.AliveBefore(from) && s.canStrip(ways[at].from, widest.to) {
			from = ways[at].from
		}
	}
	to := widest.to
	for ; to > from+1 && !s.canStrip(from, to); to-- {
	}
	for ends, least := 0, math.MaxInt; ends < mostEnds && to <= min(len(s.Steps), from+longestGroup); to++ {
		if left := s.AliveBefore(to); left < least && to > from+1 && s.canStrip(from, to) {
			rewrites, ends, least = append(rewrites, s.stripsOf(from, to)...), ends+1, left*6/10
		}
	}
	return rewrites
}

func (s *survey) stripsOf(from, to int) (rewrites []rewrite) {
	narrowest := s.Steps[from].Output().Shape[columnAxis].Fix()
	for _, step := range s.Steps[from:to] {
		narrowest = min(narrowest, step.Output().Shape[columnAxis].Fix())
	}
	for _, count := range []int{2, 4} {
		if narrowest/count < narrowestStrip || count*(to-from) > mostStripSteps {
			break
		}
		var tiled []band.Work
		for strip := range count {
			tiled = append(tiled, s.strip(from, to, strip, count)...)
		}
		name := fmt.Sprintf("strips%dx%d:%s", count, to-from, s.Steps[from].Name)
		rewrites = append(rewrites, rewrite{name, slices.Replace(s.Works(), from, to, tiled...)})
	}
	return rewrites
}

// canStrip reports whether the steps make whole channels-last images, and read each other's as such. A step may also
// write elsewhere, if none of the others reads that.
func (s *survey) canStrip(from, to int) bool {
	for _, step := range s.Steps[from:to] {
		cut := band.Along(step.Node, columnAxis)
		_, isMap := step.Op.(graph.Map)
		if cut.Rows == 0 || step.Output().Rank() != 4 || !isMap && !kind.IsImage(step.Node) {
			return false
		}
		if storage := step.Accesses[0].Storage; !isMap || isReadIn(storage, from, to) {
			firstRead, lastWrite := to, from
			for _, use := range storage.Uses {
				if use.Step < from || use.Step >= to {
					continue
				}
				user := s.Steps[use.Step]
				v := slices.Concat(user.Outputs, user.Inputs)[slices.Index(user.Accesses, use)]
				if storage.First() < from || !isImageOf(v, storage.Value) {
					return false
				}
				if use.Writes {
					lastWrite = use.Step
				} else {
					firstRead = min(firstRead, use.Step)
				}
			}
			// All writers of a storage make the same columns of it, so none can have a halo from another.
			if firstRead <= lastWrite {
				return false
			}
		}
	}
	return true
}

func isReadIn(storage *band.Storage, from, to int) bool {
	return slices.ContainsFunc(
		storage.Uses,
		func(a *band.Access) bool { return !a.Writes && from <= a.Step && a.Step < to },
	)
}

var channelsLast = []int{0, 2, 3, 1}

// isImageOf reports whether v is some of the channels of a channels-last storage, at all of its pixels.
func isImageOf(v, storage *graph.Value) bool {
	if v.Rank() != 4 || storage.Rank() != 4 || !v.Shape.With(1, storage.Shape[1]).Same(storage.Shape) {
		return false
	}
	return v.Shape[columnAxis].Fix() > 1 && v.Place.Offset.Fix() < storage.Shape[1].Fix() &&
		sym.Shape(v.Place.Strides).Same(sym.Ordered(storage.Shape, channelsLast).Strides)
}

type columns struct{ from, to int }

func (c columns) and(other columns) columns {
	if c.from == c.to {
		return other
	}
	return columns{min(c.from, other.from), max(c.to, other.to)}
}

// strip returns the work for one of so many strips.
func (s *survey) strip(from, to, strip, count int) (works []band.Work) {
	own := func(v *graph.Value) columns {
		width := v.Shape[columnAxis].Fix()
		return columns{strip * width / count, (strip + 1) * width / count}
	}
	outlives := func(storage *band.Storage) bool { return !storage.InArena || storage.Last() >= to }
	wanted := map[*graph.Value]columns{} // what the steps read of each storage
	// Each step has a span of its own, since two may write views of unlike widths into one storage.
	spans := make([]columns, to-from)
	for at, step := range slices.Backward(s.Steps[from:to]) {
		out, cut := step.Accesses[0].Storage, band.Along(step.Node, columnAxis)
		if spans[at] = wanted[out.Value]; outlives(out) {
			spans[at] = spans[at].and(own(step.Output()))
		}
		for i, v := range step.Inputs {
			if first, end, isCut := cut.Reads(1+i, spans[at].from, spans[at].to); isCut {
				wanted[v.Place.Storage] = wanted[v.Place.Storage].and(columns{first, end})
			}
		}
	}

	narrowed, firstColumn := map[*graph.Value]*graph.Value{}, map[*graph.Value]int{}
	// inStrip moves a view of whole images to the strip's own storage, if that has one.
	inStrip := func(v *graph.Value) *graph.Value {
		whole := v.Place.Storage
		if narrowed[whole] == nil {
			return v
		}
		offset := sym.Sub(v.Place.Offset, sym.Mul(whole.Shape[1], firstColumn[whole]))
		return band.View(
			v,
			narrowed[whole],
			sym.Layout{Shape: v.Shape, Strides: narrowed[whole].Place.Strides, Offset: offset},
		)
	}
	for at, step := range s.Steps[from:to] {
		out, cut, span := step.Accesses[0].Storage, band.Along(step.Node, columnAxis), spans[at]
		if narrowed[out.Value] == nil && (kind.IsImage(step.Node) || isReadIn(out, from, to)) {
			shape := out.Value.Shape.With(columnAxis, sym.Of(span.to-span.from))
			narrowed[out.Value], firstColumn[out.Value] = stored(out.Value, sym.Ordered(shape, channelsLast)), span.from
		}
		part := cut.Part(span.from, span.to)
		part.Outputs[0] = inStrip(part.Output())
		for i, v := range part.Inputs {
			part.Inputs[i] = inStrip(v)
			if v = part.Inputs[i]; kind.IsImage(part) && i >= graph.AsFused(part).Arity &&
				!kind.IsPixelMatrix(v.Place.Layout) {
				part.Inputs[i] = stored(v, sym.Ordered(v.Shape, channelsLast))
				works = append(works, copyOf(step.Name, step.Node, part.Inputs[i], v))
			}
		}
		works = append(works, band.Work{Node: part, Name: step.Name})
		if narrowed[out.Value] != nil && outlives(out) {
			share := own(step.Output())
			result := cut.Part(share.from, share.to).Output()
			works = append(works, copyOf(step.Name, step.Node, result, inStrip(result)))
		}
	}
	return works
}
