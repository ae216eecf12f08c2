package arrange

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// partsApart gives the first part of each large concatenation storage of its own, and copies it in when the last part
// is written. Written in place, a U-Net's skip connection would claim all of that memory from the start.
func (s *survey) partsApart(goal int) []rewrite {
	works, copies := s.Works(), map[int][]band.Work{}
	for _, storage := range s.Storages {
		first, last := storage.Uses[0], lastWriter(storage)
		if storage.Bytes <= goal/4 || last-first.Step < 2 || works[first.Step].Info().Region {
			continue
		}
		part := works[first.Step].Output()
		own := stored(part, sym.Ordered(part.Shape, part.Place.Order()))
		if changed, ok := redirected(works[first.Step:last], part, own); ok {
			copy(works[first.Step:], changed)
			copies[last] = append(copies[last], copyOf(works[first.Step].Name, works[first.Step].Node, part, own))
		}
	}
	if len(copies) == 0 {
		return nil
	}
	var all []band.Work
	for at, work := range works {
		all = append(append(all, copies[at]...), work)
	}
	return []rewrite{{"apart", all}}
}

func lastWriter(storage *band.Storage) (step int) {
	for _, use := range storage.Uses {
		if use.Writes {
			step = use.Step
		}
	}
	return step
}

// redirected makes works, of which the first writes a part, use another value in its place. It is false if one of them
// reads the part's storage in any other way.
func redirected(works []band.Work, part, other *graph.Value) (_ []band.Work, ok bool) {
	isPart := func(v *graph.Value) bool {
		return v.Place.Storage == part.Place.Storage && v.Shape.Same(part.Shape) &&
			sym.Same(v.Place.Offset, part.Place.Offset) && sym.Shape(v.Place.Strides).Same(part.Place.Strides)
	}
	works, ok = slices.Clone(works), true
	for i := range works {
		works[i] = withOperands(works[i], func(v *graph.Value, isInput bool) *graph.Value {
			if isPart(v) {
				return other
			}
			ok = ok && (!isInput || v.Place.Storage != part.Place.Storage)
			return v
		})
	}
	return works, ok
}
