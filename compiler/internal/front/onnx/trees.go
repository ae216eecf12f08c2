package onnx

import (
	"maps"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("ai.onnx.ml.TreeEnsemble", 5, treeEnsemble)
	define("ai.onnx.ml.TreeEnsembleRegressor", 1, treeRegressor)
	defineMulti("ai.onnx.ml.TreeEnsembleClassifier", 1, treeClassifier)
}

// In the order in which TreeEnsemble numbers them.
var (
	aggregates  = []string{"AVERAGE", "SUM", "MIN", "MAX"}
	branchModes = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}
)

// ensemble is what a node's trees come to. Laying a large one out takes seconds, so that is done once.
type ensemble struct {
	forest         *ops.Forest
	trees          int
	isSingleTarget bool // all votes are for one target, which has become the only one
	hasNegative    bool // among the votes
}

// walk returns the aggregate of the votes, with the node's base values.
func (n *node) walk(b *builder, aggregate string, read func(*ensemble) ops.Trees) (value, *ensemble) {
	x, dtype := rowsOf(b, n.input(0)), tensor.Float32
	for _, a := range n.attributes {
		if a.weight != nil && a.weight.DType == tensor.Float64 {
			dtype = tensor.Float64
		}
	}
	if x.DType == tensor.Float64 {
		dtype = tensor.Float64
	}
	e := prepared(n, dtype, func() *ensemble {
		e := &ensemble{}
		trees := read(e)
		if trees.Targets < 1 || trees.Targets > ops.MaxList || len(trees.Roots) == 0 {
			failf("it has %d targets and %d trees", trees.Targets, len(trees.Roots))
		}
		kinds := map[string]graph.Reduction{"AVERAGE": graph.Sum, "SUM": graph.Sum, "MIN": graph.Min, "MAX": graph.Max}
		trees.Kind = kinds[aggregate]
		e.forest, e.trees = ops.Plant(trees, dtype), len(trees.Roots)
		return e
	})
	scores := b.Walk(e.forest, x)
	if aggregate == "AVERAGE" {
		scores = b.Div(scores, b.Scalar(scores, float64(e.trees)))
	}
	if base := n.reals("base_values"); len(base) > 0 {
		if e.isSingleTarget {
			base = base[len(base)-1:]
		}
		scores = b.Add(scores, perColumn(b, "base_values", base, scores))
	}
	return scores, e
}

func treeRegressor(b *builder, n *node) value {
	aggregate := n.choice("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX")
	scores, _ := n.walk(b, aggregate, func(*ensemble) ops.Trees {
		return n.listedTrees("target", n.int("n_targets", 0))
	})
	return transformed(b, b.Cast(scores, tensor.Float32), n.transform())
}

func treeClassifier(b *builder, n *node) []value {
	labels, transform := n.classLabels("classlabels_int64s"), n.transform()
	scores, e := n.walk(b, "SUM", func(e *ensemble) ops.Trees {
		trees := n.listedTrees("class", labels.Count())
		e.isSingleTarget = trees.Targets == 2 && len(slices.Compact(n.ints("class_ids"))) == 1
		for _, votes := range trees.Leaves {
			for i, vote := range votes {
				if e.hasNegative = e.hasNegative || vote.Weight < 0; e.isSingleTarget {
					trees.Targets, votes[i].Target = 1, 0
				}
			}
		}
		return trees
	})
	// The one score of two classes is the second's. It is a probability if it can be, and otherwise a margin.
	if e.isSingleTarget && transform == "NONE" && !e.hasNegative {
		scores = b.Concat(1, b.Sub(b.Scalar(scores, 1), scores), scores)
	} else if e.isSingleTarget {
		scores = bothSides(b, scores)
	}
	return n.classified(b, labels, scores, transformed(b, b.Cast(scores, tensor.Float32), transform))
}

// listedTrees reads the form in which nodes are named by their tree and their number in it.
func (n *node) listedTrees(voter string, targets int) ops.Trees {
	type name struct{ tree, node int }
	modes, values := n.strings("nodes_modes"), n.reals("nodes_values")
	list := func(attribute string) []int { return n.intsLike(attribute, len(values)) }
	treeOf, numbers, features := list("nodes_treeids"), list("nodes_nodeids"), list("nodes_featureids")
	thens, elses := list("nodes_truenodeids"), list("nodes_falsenodeids")
	missing := n.intsOfLength("nodes_missing_value_tracks_true", len(values), 0)
	if len(modes) != len(values) {
		failf("it has %d modes for %d nodes", len(modes), len(values))
	}
	trees, links, branches := ops.Trees{Targets: targets}, make(map[name]int, len(modes)), 0
	for i, mode := range modes {
		link := branches
		if mode == "LEAF" {
			link, trees.Leaves = ^len(trees.Leaves), append(trees.Leaves, nil)
		} else {
			branches++
		}
		if links[name{treeOf[i], numbers[i]}] = link; len(links) <= i {
			failf("tree %d has two nodes numbered %d", treeOf[i], numbers[i])
		}
	}
	roots := map[int]int{} // each tree's first node
	linkTo := func(tree, node int) int {
		link, exists := links[name{tree, node}]
		if !exists {
			failf("tree %d has no node %d", tree, node)
		}
		return link
	}
	for i, mode := range modes {
		if _, isSeen := roots[treeOf[i]]; !isSeen {
			roots[treeOf[i]] = i
		}
		if test := slices.Index(branchModes, mode); test >= 0 {
			trees.Branches = append(trees.Branches, ops.Branch{
				Feature: features[i], Test: ops.Test(test), Values: values[i : i+1], MissingHolds: missing[i] != 0,
				Then: linkTo(treeOf[i], thens[i]), Else: linkTo(treeOf[i], elses[i]),
			})
		} else if mode != "LEAF" {
			failf("a node's mode is %q, not LEAF or one of %q", mode, branchModes)
		}
	}
	for _, i := range slices.Sorted(maps.Values(roots)) {
		trees.Roots = append(trees.Roots, linkTo(treeOf[i], numbers[i]))
	}
	weights := n.reals(voter + "_weights")
	list = func(attribute string) []int { return n.intsLike(voter+attribute, len(weights)) }
	treeOf, numbers = list("_treeids"), list("_nodeids")
	for i, target := range list("_ids") {
		// Old converters also wrote weights for branches, which no walk ends at.
		if leaf := ^linkTo(treeOf[i], numbers[i]); leaf >= 0 {
			trees.Leaves[leaf] = append(trees.Leaves[leaf], ops.Vote{Target: target, Weight: weights[i]})
		}
	}
	return trees
}

func treeEnsemble(b *builder, n *node) value {
	scores, _ := n.walk(b, n.numbered("aggregate_function", 1, aggregates), func(*ensemble) ops.Trees {
		return n.indexedTrees()
	})
	return transformed(b, b.Cast(scores, n.input(0).DType), n.numbered("post_transform", 0, transforms))
}

// indexedTrees reads the form in which branches and leaves are listed apart.
func (n *node) indexedTrees() ops.Trees {
	trees := ops.Trees{Roots: n.ints("tree_roots"), Targets: n.int("n_targets", 0)}
	weights, splits, members := n.elements("leaf_weights"), n.elements("nodes_splits"), n.elements("membership_values")
	for i, target := range n.intsLike("leaf_targetids", len(weights)) {
		trees.Leaves = append(trees.Leaves, []ops.Vote{{Target: target, Weight: weights[i]}})
	}
	links := func(side string) []int {
		links := n.intsLike("nodes_"+side+"nodeids", len(splits))
		for i, isLeaf := range n.intsLike("nodes_"+side+"leafs", len(splits)) {
			if links[i] < 0 {
				failf("node %d leads to node %d", i, links[i])
			} else if isLeaf != 0 {
				links[i] = ^links[i]
			}
		}
		return links
	}
	thens, elses, modes := links("true"), links("false"), n.elements("nodes_modes")
	missing := n.intsOfLength("nodes_missing_value_tracks_true", len(splits), 0)
	for i, feature := range n.intsLike("nodes_featureids", len(splits)) {
		if i >= len(modes) || modes[i] < 0 || modes[i] > float64(ops.IsAmong) {
			failf("node %d has no mode that is known", i)
		}
		branch := ops.Branch{
			Feature: feature, Test: ops.Test(modes[i]), Values: splits[i : i+1], MissingHolds: missing[i] != 0,
			Then: thens[i], Else: elses[i],
		}
		if branch.Test == ops.IsAmong {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				failf("membership_values has no set, ended by NaN, for node %d", i)
			}
			branch.Values, members = members[:end], members[end+1:]
		}
		trees.Branches = append(trees.Branches, branch)
	}
	return trees
}
