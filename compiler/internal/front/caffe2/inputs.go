package caffe2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A predict net does not tell its inputs from its weights, and the init net often fills both.

// use is where the predict net first reads a blob that it has not written.
type use struct {
	*operator
	place int
}

func (u use) blob() string { return u.Input[u.place] }

// isData reports whether the blob stands where data goes, and not weights or a table.
func (u use) isData() bool {
	kind := u.GetType()
	if strings.HasPrefix(kind, "SparseLengths") || kind == "Gather" {
		return u.typeHint() != 0
	}
	return u.place == 0 && !isFill(u.Operator) || kind == "Concat" || kind == "Sum"
}

// isWeight reports whether the blob stands where only weights go.
func (u use) isWeight() bool {
	kind := u.GetType()
	return u.place > 0 && (strings.Contains(kind, "Conv") || kind == "SpatialBN")
}

func (u use) typeHint() tensor.DType {
	if takes := definitions[u.GetType()].takes; u.place < len(takes) {
		return takes[u.place]
	}
	return 0
}

func (t *translator) firstUses() (uses []use) {
	isSeen := map[string]bool{}
	for _, o := range t.predict {
		for place, name := range o.Input {
			if !isSeen[name] {
				isSeen[name], uses = true, append(uses, use{o, place})
			}
		}
		for _, name := range o.Output {
			isSeen[name] = true
		}
	}
	return uses
}

// isPlaceholder reports whether a fill only makes a blob exist.
// Exporters write one zero, or the whole shape in zeros or ones.
func (u use) isPlaceholder(fill *operator) bool {
	typ, element, isUniform := fill.uniformFill()
	if typ.Count() == 1 {
		return isUniform && element == 0 && (u.isData() || typ.Rank() == 2 && !u.isWeight())
	}
	return isUniform && (element == 0 || element == 1) && typ.Rank() > 1 && u.place == 0 && u.isData()
}

// declareInputs returns their names. They are in the order that the net lists them in, and otherwise of use.
func (t *translator) declareInputs(listed []string, declared map[string]tensor.Type) map[string]bool {
	uses := t.firstUses()
	inputs := slices.DeleteFunc(slices.Clone(uses), func(u use) bool {
		fill := t.filled[u.blob()]
		_, isDeclared := declared[u.blob()]
		return !isDeclared && (fill == nil && u.isWeight() || fill != nil && !u.isPlaceholder(fill))
	})
	// An exporter that saves the whole workspace saves the last batch with it.
	if len(inputs) == 0 && len(uses) > 0 && uses[0].isData() {
		inputs = uses[:1]
	}
	rank := map[string]int{}
	for i, name := range slices.Backward(listed) {
		rank[name] = i - len(listed)
	}
	slices.SortStableFunc(inputs, func(p, q use) int { return rank[p.blob()] - rank[q.blob()] })
	isInput := map[string]bool{}
	for _, u := range inputs {
		isInput[u.blob()] = true
		t.Inputs = append(t.Inputs, network.Input{Port: t.portOf(u, declared[u.blob()]), IfNeeded: true})
	}
	for _, u := range uses {
		if name := u.blob(); !isInput[name] && t.filled[name] == nil {
			u.lacks = cmp.Or(u.lacks, name)
		}
	}
	return isInput
}

func (t *translator) portOf(u use, typ tensor.Type) frontend.Port {
	if fill := t.filled[u.blob()]; fill != nil && typ.DType == 0 {
		// One zero says nothing of the shape, and is a float whatever the input is.
		if typ, _, _ = fill.uniformFill(); typ.Count() == 1 {
			typ.Shape = nil
		}
		if typ.Shape == nil && typ.DType == tensor.Float32 || fill.isInt8() {
			typ.DType = 0
		}
	}
	if typ.DType = cmp.Or(typ.DType, u.typeHint(), tensor.Float32); typ.Shape == nil {
		typ.Shape = t.imageShape(u)
	}
	port := frontend.PortOf(u.blob(), typ)
	port.AnyRank = len(typ.Shape) == 0
	if port.Resizable = !port.AnyRank && !port.IsOpen(); len(port.Dims) > 1 && len(t.Inputs) == 0 {
		port.Dims[0].Name = "batch"
	}
	return port
}

// imageShape returns what an input's first reader tells of its shape, with -1 for an open extent.
func (t *translator) imageShape(u use) tensor.Shape {
	kind := strings.TrimSuffix(u.GetType(), "Relu")
	if u.place == 0 && kind == stylizerPreprocess {
		return tensor.Shape{-1, -1, -1, 4}
	}
	if u.place > 0 || kind != "Conv" || len(u.Input) < 2 || t.filled[u.Input[1]] == nil {
		return nil
	}
	weights := t.filled[u.Input[1]].given
	if weights == nil || weights.Rank() < 3 {
		return nil
	}
	axis := 1
	if u.isChannelsLast() {
		axis = weights.Rank() - 1
	}
	return slices.Repeat(tensor.Shape{-1}, weights.Rank()).With(axis, weights.Shape[axis]*u.int("group", 1))
}
