package ops

import (
	"cmp"
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// This file finds what a tensor holds when a shape depends on it. It may be a constant, follow from shapes, or be
// computable from constants. Only otherwise does the stage end.

// Settled returns v as a constant if an earlier stage has made its contents known, and otherwise as it is.
func (b *Builder) Settled(v value) value {
	if contents := b.answers[v]; contents != nil {
		return b.Constant(contents)
	}
	return v
}

// Known returns v's contents. Each different value gets a plan of its own, so prefer Sizes.
func (b *Builder) Known(v value) *tensor.Tensor {
	if contents := cmp.Or(v.Constant(), b.answers[v]); contents != nil {
		return contents
	}
	if _, reshaped := graph.ProducedBy[graph.Reshape](v); reshaped {
		return b.Known(v.Node.Inputs[0]).Reshaped(v.Shape.Fix())
	}
	if values, ok := b.Calculate(v); ok {
		contents := tensor.New(v.DType, v.Shape.Fix())
		for i, element := range values {
			contents.SetInt(i, int64(element.Fix()))
		}
		return contents
	}
	if contents := b.forced(v); contents != nil {
		return contents
	}
	var need frontend.Need
	answer := b.endStage(v, &need, nil)
	contents := answer.Contents(need)
	if !contents.Equal(need.Type) {
		failf("the known value is %v, not %v", contents.Type, need.Type)
	}
	if b.answers[v] = contents; v.IsList() && (v.DType == tensor.Int64 || v.DType == tensor.Int32) {
		v.Assume(sym.Ints(contents.Ints()...))
	}
	return contents
}

// KnownList is Known for a short list, such as one of axes.
func (b *Builder) KnownList(x value) *tensor.Tensor {
	if x.Count().Example() > MaxList {
		failf("%v is past the limit of %d elements for a list of sizes or axes", x.Type, MaxList)
	}
	return b.Known(x)
}

// forced returns v's contents if they depend only on constants, and otherwise nil.
func (b *Builder) forced(v value) *tensor.Tensor {
	contents, err := b.folder.Force(b.ctx, v)
	if err != nil && !errors.Is(err, interp.ErrNotConstant) {
		failf("%w", err)
	}
	return contents
}

// Size is Sizes for one number.
func (b *Builder) Size(x value) sym.Int {
	checkSingle(x)
	return b.Sizes(x)[0]
}

// Sizes returns the elements of a list, as integers that may be open. One plan then serves all their values.
func (b *Builder) Sizes(x value) []sym.Int { return b.SizesOfEach(x)[0] }

// SizesOfEach is Sizes for several lists, which share a stage. It gives nil for a list that is nil.
func (b *Builder) SizesOfEach(lists ...value) [][]sym.Int {
	sizes := make([][]sym.Int, len(lists))
	// gather fills in what can be had, and returns the int64 forms of the other lists.
	gather := func() (missing []value) {
		for i, x := range lists {
			if x != nil && sizes[i] == nil {
				if sizes[i] = b.sizesSoFar(x); sizes[i] == nil {
					missing = append(missing, b.integers[x])
				}
			}
		}
		return missing
	}
	var origins []value
	for _, x := range gather() {
		unknowns, _ := graph.Unknowns(x)
		origins = append(origins, unknowns...)
	}
	b.learn(origins)
	b.learn(gather())
	gather()
	return sizes
}

// sizesSoFar returns nil if a stage must end first.
func (b *Builder) sizesSoFar(x value) []sym.Int {
	if x.Constant() != nil || b.answers[x] != nil || x.Shape.IsEmpty() || !x.IsList() {
		return sym.Ints(b.KnownList(x).Ints()...)
	}
	if b.integers[x] == nil {
		b.integers[x] = b.Cast(x, tensor.Int64)
	}
	if sizes, ok := b.Calculate(b.integers[x]); ok {
		return sizes
	}
	if contents := b.forced(x); contents != nil {
		return sym.Ints(contents.Ints()...)
	}
	return nil
}

// learn gives lists of integers a symbol for each element. Those that have to be computed share one stage.
func (b *Builder) learn(lists []value) {
	var computed, parts []value
	for i, x := range lists {
		if slices.Contains(lists[:i], x) {
			continue
		}
		if contents := b.forced(x); contents != nil {
			x.Assume(sym.Ints(contents.Ints()...))
		} else if b.isStored(x) && x.DType == tensor.Int64 {
			x.Assume(b.askSizes(x, frontend.Need{}, nil))
		} else {
			computed, parts = append(computed, x), append(parts, b.Cast(x, tensor.Int64))
		}
	}
	if len(parts) == 0 {
		return
	}
	all := parts[0]
	if len(parts) > 1 {
		for i, part := range parts {
			parts[i] = b.Flat(part)
		}
		all = b.Concat(0, parts...)
	}
	sizes := b.askSizes(all, frontend.Need{}, nil)
	for _, x := range computed {
		count := x.Count().Fix()
		x.Assume(sizes[:count])
		sizes = sizes[count:]
	}
}

// Counted is Size for an int64 that the operator itself has counted, and that lies from 0 to most.
// Keep lists costly values that it has computed on the way, and reads afterwards.
func (b *Builder) Counted(count value, most sym.Int, keep ...value) sym.Int {
	if _, reshaped := graph.ProducedBy[graph.Reshape](count); reshaped {
		count = count.Node.Inputs[0]
	}
	if contents := b.forced(count); contents != nil {
		return sym.Of(int(contents.Int(0)))
	}
	return b.askSizes(count, frontend.Need{IsCount: true, Most: most}, keep)[0]
}

func (b *Builder) askSizes(x value, need frontend.Need, keep []value) []sym.Int {
	need.IsSizes = true
	answer := b.endStage(x, &need, keep)
	sizes := answer.Sizes(need)
	if len(sizes) != need.Type.Count() {
		failf("%d sizes are known for %v", len(sizes), need.Type)
	}
	return sizes
}
