// Command thresholds holds the best rule for clang's inliner that we could write by hand. It inlines a function that
// can vanish, and the larger a one the fewer uses it has.
//
//	thresholds clone POLICY CORPUS...   writes the policy that training starts from
//	thresholds measure CORPUS           prints the linked sizes under the rule and the built-in policy, over clang's
//
// From clang's heuristic, training does not get as far in as many steps, because a function vanishes only when all its
// calls are inlined.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/policies"
	"github.com/nnc/nnc/training"
)

// limits are in LLVM's unit of cost, by the number of uses. The last is for all larger numbers.
var limits = []float64{math.Inf(1), math.Inf(1), 65, 35, 25, 20, 15, 5}

func rule(q *advisor.Query) (int, error) {
	feature := func(name string) float64 {
		return q.Shared[slices.IndexFunc(q.Schema.Shared, func(f features.Feature) bool { return f.Name == name })]
	}
	isShared := feature("nnc_callee_is_shared")
	canVanish := isShared+feature("nnc_callee_is_local") > 0 && feature("nnc_callee_addresses") == 0
	uses := int(feature("callee_users") - isShared)
	if canVanish && feature("nnc_heuristic_cost") < limits[min(uses, len(limits)-1)] {
		return 1, nil
	}
	return q.Default, nil
}

func clone(ctx context.Context, policy string, dirs []string) error {
	corpus, err := clang.NewEnvironment(ctx, dirs, "")
	if err == nil {
		_, err = training.Train(ctx, corpus, policy, training.TrainOptions{
			Algorithm: training.Cloning, Teacher: advisor.Func(rule), Start: "thresholds", Seed: 1,
			// The size of the module says nothing about a call, and lets one decision change unrelated ones.
			// Clang 20 and earlier cannot send the last beside the names of calls.
			Ignore: []string{"node_count", "edge_count", "callee_basic_block_count"},
		})
	}
	return err
}

func measure(ctx context.Context, dir string) error {
	corpus, err := clang.NewEnvironment(ctx, []string{dir}, "")
	if err != nil {
		return err
	}
	builtIn, err := policies.Policy(policies.Clang)
	if err != nil {
		return err
	}
	policy, err := advisor.NewTrained(builtIn, clang.Schemas())
	if err != nil {
		return err
	}
	for _, a := range []advisor.Advisor{advisor.Func(rule), policy} {
		metrics, err := corpus.(training.CorpusMeasurer).MeasureCorpus(ctx, advisor.Default(), a)
		if err != nil {
			return err
		}
		fmt.Println(metrics[0].B[0] / metrics[0].A[0])
	}
	return nil
}

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) > 2 && args[0] == "clone":
		err = clone(context.Background(), args[1], args[2:])
	case len(args) == 2 && args[0] == "measure":
		err = measure(context.Background(), args[1])
	default:
		log.Fatal("usage: thresholds clone POLICY CORPUS... | measure CORPUS")
	}
	if err != nil {
		log.Fatal(err)
	}
}
