// Jobqueue plugs an optimiser that is no compiler into the training loop. It orders the jobs of one
// machine to keep their weighted waiting time low; its heuristic runs the shortest job first. A policy
// is trained on some queues, and compared with the heuristic on others.
//
//	go run ./examples/jobqueue
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training"
)

type job struct{ id, length, weight int }

var (
	queueFeatures = features.Table[[]job]{
		features.Int("waiting", "jobs in the queue", func(queue []job) int { return len(queue) }),
	}
	jobFeatures = features.Table[job]{
		features.Int("length", "time that the job takes", func(j job) int { return j.length }),
		features.Int("weight", "cost of each unit of time until it is done", func(j job) int { return j.weight }),
	}
	schema = &features.Schema{
		Kind: "next", Version: 1, Width: 6, Shared: queueFeatures.Features(), PerOption: jobFeatures.Features(),
	}
)

// schedule runs a seeded queue and returns its cost. The optimiser lists the legal options and knows
// its heuristic's choice; the advisor only picks.
func schedule(seed uint64, a advisor.Advisor) (cost int, err error) {
	random, now := rand.New(rand.NewPCG(seed, 0)), 0
	var queue []job
	for id := range schema.Width {
		queue = append(queue, job{id, 1 + random.IntN(20), 1 + random.IntN(20)})
	}
	for len(queue) > 0 {
		query := &advisor.Query{
			Schema: schema, Site: strconv.Itoa(len(queue)), Shared: queueFeatures.Measure(nil, queue),
		}
		for i, j := range queue {
			advisor.AddOption(query, strconv.Itoa(j.id), jobFeatures, j)
			if j.length < queue[query.Default].length {
				query.Default = i
			}
		}
		advice, err := a.Advise(query)
		if err != nil {
			return 0, err
		}
		next := advice.Choice()
		now += queue[next].length
		cost += now * queue[next].weight
		queue = slices.Delete(queue, next, next+1)
		advice.Report(advisor.Applied)
	}
	return cost, nil
}

// queues is the Environment. Its modules are named by their seeds.
type queues struct{ first, count int }

func (q queues) Describe() training.Description {
	description := training.Description{Compiler: "jobqueue", Objective: "waiting", Schemas: []*features.Schema{schema}}
	for i := range q.count {
		description.Modules = append(description.Modules, training.Module{Name: strconv.Itoa(q.first + i)})
	}
	return description
}

func (queues) Run(_ context.Context, module string, a advisor.Advisor) (training.Result, error) {
	seed, nameErr := strconv.ParseUint(module, 10, 64)
	baseline, baselineErr := schedule(seed, advisor.Default())
	cost, err := schedule(seed, a)
	return training.Result{Reward: math.Log(float64(baseline) / float64(cost))}, errors.Join(nameErr, baselineErr, err)
}

func run(ctx context.Context, dir string) (*training.Comparison, error) {
	path := filepath.Join(dir, "policy")
	if _, err := training.Train(ctx, queues{0, 200}, path, training.TrainOptions{Iterations: 50}); err != nil {
		return nil, err
	}
	policy, err := modelrunner.Load(path)
	if err != nil {
		return nil, err
	}
	trained, err := advisor.NewTrained(policy, []*features.Schema{schema})
	if err != nil {
		return nil, err
	}
	heuristic := training.Contender{Name: "shortest first", Advisor: advisor.Default()}
	learnt := training.Contender{Name: "the policy", Advisor: trained}
	return training.Compare(ctx, queues{1000, 10}, heuristic, learnt, training.CompareOptions{})
}

func main() {
	dir, err := os.MkdirTemp("", "jobqueue")
	if err != nil {
		log.Fatal(err)
	}
	comparison, err := run(context.Background(), dir)
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Print(comparison)
}
