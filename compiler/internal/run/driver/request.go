package driver

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Request selects a stage of a model, and says which of its sizes stay open. One with only Inputs selects the first
// stage, for exactly those types.
type Request struct {
	Inputs  []tensor.Type
	Outputs []string // any of the model's tensors; none means its own outputs

	settled  bool    // the inputs have been checked
	symbolAt [][]int // for each axis of each input, its symbol or noSymbol; nil if there are none
	symbols  []symbol
	point    []int // the symbols' values in the run that the stage is made from
	purpose  []int // if set, those of another run, which the plan is of no use unless it serves
	cuts     []cut // one for each stage before it
}

const noSymbol = -1

type symbol struct {
	name      string
	within    sym.Range
	usual     int
	isLeading bool // it is only ever a first axis, and that of more than a list, as a batch is
}

// cut is the end of an earlier stage.
type cut struct {
	point    []int // that the stage was made from; import finds the same cut again only there
	contents *tensor.Tensor
	symbolAt []int // for each element; nil if no element is a symbol
}

// Plans are tuned for this extent, unless a run has shown a larger one.
const usualExtent = 128

// usualBatch is for a batch whose members are so small that a plan tuned for one would be slow for many.
const usualBatch = 8

// usualFor is the same for similar examples, so that they get the same plan, and find it in the cache.
func usualFor(example, least int) int { return max(least, 1<<bits.Len(uint(example-1))) }

// openRequest keeps open the extents of a run's inputs that the model leaves open. An extent of 0 or 1 is kept as it
// is: the model then does other work, and such an extent seldom changes.
func openRequest(ports []frontend.Port, inputs []tensor.Type, outputs []string) Request {
	r := Request{Inputs: inputs, Outputs: outputs}
	if checkInputs(ports, inputs) != nil {
		return r // import will say why
	}
	r.open(ports, func(input, axis int) (name string, isOpen bool) {
		port, extent := ports[input], inputs[input].Shape[axis]
		if port.AnyRank {
			return "", extent > 1
		}
		// A Caffe model is seldom run on other extents than its defaults, but for the batch.
		dim := port.Dims[axis]
		return dim.Name, extent > 1 && extent != dim.Extent
	})
	for i, s := range r.symbols {
		switch {
		case !s.isLeading:
			r.symbols[i].usual = usualFor(r.point[i], usualExtent)
		case r.hasOnlyBatches():
			r.symbols[i].usual = usualFor(r.point[i], usualBatch)
		default:
			r.symbols[i].usual = usualFor(r.point[i], 1)
		}
	}
	return r
}

// open gives symbols to the chosen axes. Those of one name share a symbol if they are equal in the example: exporters
// reuse names.
func (r *Request) open(ports []frontend.Port, choose func(input, axis int) (name string, isOpen bool)) {
	type identity struct {
		name   string
		extent int
	}
	numbers, isInner := map[identity]int{}, map[int]bool{}
	for i, typ := range r.Inputs {
		r.symbolAt = append(r.symbolAt, slices.Repeat([]int{noSymbol}, typ.Rank()))
		for axis, extent := range typ.Shape {
			name, isOpen := choose(i, axis)
			if !isOpen {
				continue
			}
			if name == "" {
				name = fmt.Sprintf("%s[%d]", ports[i].Name, axis)
			}
			number, isKnown := numbers[identity{name, extent}]
			if !isKnown {
				number, numbers[identity{name, extent}] = len(r.symbols), len(r.symbols)
				r.symbols = append(r.symbols, symbol{name: name, within: sym.AnyExtent})
				r.point = append(r.point, extent)
			}
			r.symbolAt[i][axis], isInner[number] = number, isInner[number] || axis > 0
			r.symbols[number].isLeading = !isInner[number] && (r.symbols[number].isLeading || typ.Rank() > 1)
		}
	}
}

func (r Request) hasOnlyBatches() bool {
	return !slices.ContainsFunc(r.symbols, func(s symbol) bool { return !s.isLeading })
}

// following returns the request for the next stage, in a run at which this one's symbols have some values and the
// needed tensor some contents. The elements that isOpen chooses become symbols, if the need allows it.
func (r Request) following(need *frontend.Need, at []int, contents *tensor.Tensor, isOpen func(int) bool) Request {
	end := cut{point: r.point, contents: clone(contents)}
	r.point, r.purpose, r.symbols = slices.Clone(at), nil, slices.Clip(r.symbols)
	if need.IsSizes && isOpen != nil {
		end.symbolAt = slices.Repeat([]int{noSymbol}, contents.Count())
	}
	for i := range end.symbolAt {
		size, within := int(contents.Int(i)), sym.AnyNumber
		if need.IsCount {
			within = sym.AnyExtent
		}
		if isOpen(size) && within.Holds(size) {
			name := fmt.Sprint("size", len(r.cuts)+1)
			if len(end.symbolAt) > 1 {
				name += fmt.Sprintf("[%d]", i)
			}
			end.symbolAt[i], r.point = len(r.symbols), append(r.point, size)
			usual := usualFor(max(size, 1), usualExtent)
			r.symbols = append(r.symbols, symbol{name: name, within: within, usual: usual})
		}
	}
	r.cuts = append(slices.Clip(r.cuts), end)
	return r
}

// valuesIn returns the values of the symbols in a run, and the contents that it has needed after the request's cuts.
func (r Request) valuesIn(inputs []tensor.Type, needs []byte) (point []int, rest []byte) {
	point = make([]int, len(r.symbols))
	for i, symbols := range r.symbolAt {
		for axis, number := range symbols {
			if number != noSymbol {
				point[number] = inputs[i].Shape[axis]
			}
		}
	}
	for _, c := range r.cuts {
		var contents *tensor.Tensor
		contents, needs = takeTensor(c.contents.Type, needs)
		for i, number := range c.symbolAt {
			if number != noSymbol {
				point[number] = int(contents.Int(i))
			}
		}
	}
	return point, needs
}

func takeTensor(typ tensor.Type, data []byte) (_ *tensor.Tensor, rest []byte) {
	t := tensor.New(typ.DType, typ.Shape)
	return t, data[copy(t.Data, data):]
}

func clone(t *tensor.Tensor) *tensor.Tensor {
	copied, _ := takeTensor(t.Type, t.Data)
	return copied
}

// enter returns where the stage starts, given what the one before it leaves. That is ignored for a first stage.
func (r Request) enter(before crt.Trail) (trail crt.Trail, pins []crt.Pin) {
	if len(r.cuts) == 0 {
		return crt.Start(r.Inputs, r.symbolAt), nil
	}
	end, place := r.cuts[len(r.cuts)-1], before.Needs[len(before.Needs)-1].Place
	if end.symbolAt == nil {
		return before, []crt.Pin{{Place: place, Data: end.contents.Data}}
	}
	for i, number := range end.symbolAt {
		if number == noSymbol {
			pins = append(pins, crt.Pin{Place: place.Plus(8 * i), Data: end.contents.Data[8*i : 8*i+8]})
		} else {
			before = before.WithSize(place.Plus(8 * i))
		}
	}
	return before, pins
}

// retracing takes one import through a request's earlier stages, each at the point that it was made from.
type retracing struct {
	Request
	scope  *sym.Scope // nil if there are no symbols
	known  []sym.Int  // the symbols so far
	inputs []sym.Type
	stage  int
}

func (r Request) retrace(folder *interp.Folder) (*retracing, frontend.Request) {
	t := &retracing{Request: r}
	if len(r.symbols) > 0 {
		t.scope = sym.NewScope()
	}
	t.arrive()
	for i, typ := range r.Inputs {
		t.inputs = append(t.inputs, sym.TypeOf(typ))
		for axis := range typ.Shape {
			if r.symbolAt != nil && r.symbolAt[i][axis] != noSymbol {
				t.inputs[i].Shape[axis] = t.known[r.symbolAt[i][axis]]
			}
		}
	}
	answers := slices.Repeat([]frontend.Answer{t}, len(r.cuts))
	return t, frontend.Request{Inputs: t.inputs, Folder: folder, Scope: t.scope, Answers: answers}
}

// arrive moves to the point of the present stage, and declares its new symbols.
func (t *retracing) arrive() {
	point := t.point
	if t.stage < len(t.cuts) {
		point = t.cuts[t.stage].point
	}
	if len(t.known) > 0 {
		if err := t.scope.Move(point[:len(t.known)]); err != nil {
			panic(err) // a run gets here only by the earlier stage's plan, which has all these guards
		}
	}
	for i := len(t.known); i < len(point); i++ {
		s := t.symbols[i]
		t.known = append(t.known, t.scope.Symbol(s.name, s.within, point[i], s.usual))
	}
}

func (t *retracing) Contents(frontend.Need) *tensor.Tensor {
	t.stage++
	t.arrive()
	return t.cuts[t.stage-1].contents
}

func (t *retracing) Sizes(need frontend.Need) (sizes []sym.Int) {
	contents := t.Contents(need)
	for i := range contents.Count() {
		if at := t.cuts[t.stage-1].symbolAt; at != nil && at[i] != noSymbol {
			sizes = append(sizes, t.known[at[i]])
		} else {
			sizes = append(sizes, sym.Of(int(contents.Int(i))))
		}
	}
	return sizes
}

// openness counts the symbols that the guards have left open.
func (t *retracing) openness() (count int) {
	for _, x := range t.known {
		if !x.IsConst() {
			count++
		}
	}
	return count
}

func (t *retracing) guards() []sym.Guard {
	if t.scope == nil {
		return nil
	}
	return t.scope.Guards()
}
