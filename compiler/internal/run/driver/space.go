package driver

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// space is all the inputs that one set of shapes allows.
type space struct {
	request  Request          // for the first stage; its point has the user's examples, and 0 elsewhere
	examples []*tensor.Tensor // for each input; one that was not given has no data
	formulas map[int]sym.Int  // what the names of some symbols say that they are
	ceilings []int
}

// spaceOf keeps open each extent that neither the model nor the shapes fix.
func (s Shapes) spaceOf(ports []frontend.Port) (sp space, _ error) {
	dims, err := s.namedDims(ports)
	if err != nil {
		return sp, err
	}
	isOpen := func(input, axis int) (string, bool) {
		if ports[input].AnyRank {
			return "", false
		}
		dim := ports[input].Dims[axis]
		_, isGiven := s.given(ports[input])
		_, isSet := dims[dim.Name]
		_, isBounded := s.Ranges[dim.Name]
		return dim.Name, isBounded || dim.Extent < 0 && !isSet && !isGiven
	}
	r := &sp.request
	for i, port := range ports {
		typ, isGiven := s.given(port)
		if !isGiven {
			port.Dims = slices.Clone(port.Dims)
			for axis, dim := range port.Dims {
				if _, ok := isOpen(i, axis); ok {
					port.Dims[axis].Extent = dims[dim.Name]
				}
			}
			if typ, err = fill(port, dims); err != nil {
				return sp, err
			}
		}
		r.Inputs = append(r.Inputs, typ)
	}
	r.open(ports, isOpen)
	sp.examples = s.examples(ports, r.Inputs)

	scope, named := sym.NewScope(), map[string]sym.Int{}
	for name, extent := range dims {
		named[name] = sym.Of(extent)
	}
	for i, symbol := range r.symbols {
		named[symbol.name] = scope.Symbol(symbol.name, sym.AnyExtent, 0, 0)
		ceiling := map[bool]int{true: 1, false: usualExtent}[symbol.isLeading]
		if within, isBounded := s.Ranges[symbol.name]; isBounded {
			r.symbols[i].within, ceiling = sym.Range{Low: within[0], High: within[1]}, within[1]
		}
		sp.ceilings = append(sp.ceilings, ceiling)
	}
	sp.formulas = map[int]sym.Int{}
	formulas, plain := frontend.Formulas(ports), 0
	for i, symbol := range r.symbols {
		if formula := formulas[symbol.name]; formula == nil || symbol.within != sym.AnyExtent {
			plain++
		} else {
			sp.formulas[i] = formula(named)
		}
	}
	for i, formula := range sp.formulas {
		sp.ceilings[i] = max(formula.At(sp.ceilings), 0)
	}
	if plain == 0 && len(r.symbols) > 0 { // so the names settle the rest
		r.symbols, r.symbolAt, r.point, sp.formulas, sp.ceilings = nil, nil, nil, nil, nil
		r.Inputs, err = s.Settle(ports)
	}
	return sp, err
}

// requestAt returns the request for a first stage.
func (sp space) requestAt(point []int) Request {
	r := sp.request
	r.point, r.symbols = point, slices.Clone(r.symbols)
	isSmall := r.hasOnlyBatches()
	for i, s := range r.symbols {
		isSmall = isSmall || !s.isLeading && point[i] == 1
	}
	for i, s := range r.symbols {
		usual := usualExtent
		if s.isLeading {
			usual = map[bool]int{true: usualBatch, false: 1}[isSmall]
		}
		r.symbols[i].usual = min(max(usual, s.within.Low), s.within.High)
	}
	return r
}

// search starts from the user's examples, and from what the names of the dimensions say.
func (sp space) search() *search {
	s := newSearch(sp.request.symbols, nil, [][]int{{}})
	if slices.ContainsFunc(sp.request.point, func(extent int) bool { return extent > 0 }) {
		s.add(sp.request.point)
	}
	if len(sp.formulas) > 0 {
		hinted := slices.Clone(s.points[0])
		for i, formula := range sp.formulas {
			hinted[i] = formula.At(hinted)
		}
		s.first = hinted
	}
	return s
}

// provenFormulas returns what makes a point obey the formulas that the first plan was made under. Exporters also write
// wrong ones. Points that break a right one may still be legal, as by broadcasting, but nobody wants plans for them.
func (sp space) provenFormulas(t *retracing) func([]int) {
	proven := map[int]sym.Int{}
	for i, formula := range sp.formulas {
		if oddness(t.point) == 0 && t.point[i] == formula.At(t.point) {
			proven[i] = formula
		}
	}
	return func(point []int) {
		for i, formula := range proven {
			point[i] = formula.At(point)
		}
	}
}

func (s Shapes) checkRanges() error {
	for name, within := range s.Ranges {
		if _, isSet := s.Dims[name]; isSet {
			return fmt.Errorf("dimension %q is given both a size and a range", name)
		}
		if within[0] > within[1] || !sym.AnyExtent.Holds(within[0]) || !sym.AnyExtent.Holds(within[1]) {
			return fmt.Errorf("dimension %q cannot run from %d to %d: the ends must be in order, and from 0 to %d",
				name, within[0], within[1], sym.AnyExtent.High)
		}
	}
	return nil
}
