// Command thresholds writes the policy that the built-in clang policy's training starts from: a clone of a rule that
// inlines larger callees the fewer users they have. From LLVM's own rule, training does not get there in as many steps,
// because a function vanishes only when all its calls are inlined.
package main

import (
	"context"
	"log"
	"os"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/training"
)

// limits are in LLVM's unit of cost, by the feature callee_users. The last is for all larger counts.
var limits = []float64{125, 125, 125, 45, 25, 25, 25, 5}

func rule(q *advisor.Query) (int, error) {
	feature := func(name string) float64 {
		return q.Shared[slices.IndexFunc(q.Schema.Shared, func(f features.Feature) bool { return f.Name == name })]
	}
	cost := feature("cost_estimate") - 10*feature("nr_ctant_params") - feature("sroa_savings")*3/4
	if cost < limits[min(int(feature("callee_users")), len(limits)-1)] {
		return 1, nil
	}
	return 0, nil
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: thresholds POLICY CORPUS...")
	}
	ctx := context.Background()
	corpus, err := clang.NewEnvironment(ctx, os.Args[2:], "")
	if err == nil {
		_, err = training.Train(ctx, corpus, os.Args[1], training.TrainOptions{
			Algorithm: training.Cloning, Teacher: advisor.Func(rule), Start: "thresholds", Seed: 1,
			// The size of the module says nothing about a call, and lets one decision change unrelated ones.
			Ignore: []string{"node_count", "edge_count"},
		})
	}
	if err != nil {
		log.Fatal(err)
	}
}
