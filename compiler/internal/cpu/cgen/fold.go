package cgen

import (
	"fmt"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Reduce combines in[0] along the operator's axes, and applies the epilogue, whose further operands are in[1:].
// All may have any strides. Unless the result is float32, the epilogue must be the identity.
func Reduce(t *target.Target, op graph.Reduce, epilogue graph.Expr, out Operand, in []Operand) Launch {
	walk := newGroupWalk(op.Axes, out, in...)
	kind, mean := op.Kind, op.Kind == graph.Mean
	if mean {
		kind = graph.Sum
	}
	switch {
	case kind == graph.ArgMax:
		return walk.launch("arg_reduce", typedef("element", in[0].DType)+macro("NO_BETTER", "<="), "within")
	case kind == graph.ArgMin:
		return walk.launch("arg_reduce", typedef("element", in[0].DType)+macro("NO_BETTER", ">="), "within")
	case out.DType != tensor.Float32:
		return walk.launch("plain_reduce", macro("REDUCE_MEAN", mean)+accumulation(kind, out.DType), "within")
	}
	return newFold(t, walk, 1).launch("reduce", macro("REDUCE_KIND", "FOLD_"+kind)+macro("REDUCE_MEAN", mean)+
		macro("REDUCE_WRITE", "write_"+writeAccess(walk.between.strides[0])+"_float")+
		groupEpilogue(epilogue, walk.between))
}

// Softmax takes float32 operands of any strides. It is fastest when both have the same innermost axis.
func Softmax(t *target.Target, op graph.Softmax, out, x Operand) Launch {
	return newFold(t, newGroupWalk([]int{op.Axis}, out, x), 4).launch("softmax", "")
}

// Normalize normalises in[0] and applies the epilogue, whose further operands are in[1:].
// All are float32, of any strides. It is fastest when out and in[0] have the same innermost axis.
func Normalize(t *target.Target, op graph.Normalize, epilogue graph.Expr, out Operand, in []Operand) Launch {
	f := newFold(t, newGroupWalk(op.Axes, out, in...), 2)
	return f.launch("normalize", macro("NORMALIZE_CENTERED", op.Centered)+
		macro("NORMALIZE_EPSILON", floatLiteral(tensor.Float32, float64(float32(op.Epsilon))))+
		groupEpilogue(epilogue, f.vectorLoop()))
}

// fold is a walk through groups on vectors, as fold.h takes it.
type fold struct {
	groupWalk
	isWithin bool // whether a vector holds neighbours in a run, and not one element from each of several groups
}

const (
	cacheLineFloats = 16
	maxBatchGroups  = 128 // FOLD_GROUPS
)

// newFold chooses the direction of the vectors, and batches that stay in cache if there are several passes over them.
func newFold(t *target.Target, walk groupWalk, passes int) fold {
	size := max(walk.groupSize().Usual(), 1)
	isShort := isShortAxis(walk.groupSize(), 4, sym.Mul(size, walk.groupCount())) &&
		walk.between.extent.Usual() >= t.Lanes
	isWithin := walk.within.strides[1].Is(1) || walk.between.extent.Is(1)
	if isWithin && !isShort {
		walk.taskGroups = min(max(t.L1/16/size, 1), t.Lanes)
		return fold{walk, true}
	}
	batchGroups := maxBatchGroups
	if passes > 1 {
		batchGroups = min(max(t.L2/16/size, 4*cacheLineFloats), maxBatchGroups)
	}
	walk.taskGroups, walk.batchTasks = cacheLineFloats, batchGroups/cacheLineFloats
	return fold{walk, false}
}

func (f fold) vectorLoop() loop {
	if f.isWithin {
		return f.within
	}
	return f.between
}

func (f fold) launch(family, prelude string) Launch {
	steps, innermost := f.vectorLoop().strides, "between"
	if f.isWithin {
		innermost = "within"
	}
	return f.groupWalk.launch(family, macro("FOLD_WITHIN", f.isWithin)+
		macro("FOLD_READ_INPUT", "read_"+readAccess(steps[1])+"_float")+
		macro("FOLD_READ_OUTPUT", "read_"+readAccess(steps[0])+"_float")+
		macro("FOLD_WRITE", "write_"+writeAccess(steps[0])+"_float")+prelude, innermost)
}

// groupEpilogue prints an epilogue whose vectors lie along a loop.
func groupEpilogue(e graph.Expr, along loop) string {
	var inputs []string
	for operand := 2; operand < len(along.strides); operand++ {
		inputs = append(inputs, fmt.Sprintf("X(%d, %s)", operand, readAccess(along.strides[operand])))
	}
	return macro("EPILOGUE_INPUTS(X)", strings.Join(inputs, " ")) + vectorFunction("epilogue", e, len(inputs)+1)
}
