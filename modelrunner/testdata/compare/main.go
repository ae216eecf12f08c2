// Command compare requires generated policies to give the evaluator's answers to the last bit, and not
// to allocate. Its test adds the files that fill in generated.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/nnc/nnc/modelrunner"
)

var generated = map[string]*modelrunner.Policy{} // by the folder that each came from

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	random := rand.New(rand.NewPCG(1, 1))
	for dir, policy := range generated {
		for _, signature := range must(modelrunner.Load(dir)).Signatures {
			want, got := must(signature.NewRunner()), must(policy.Signature(signature.Name).NewRunner())
			for range 200 {
				for i, input := range want.Inputs {
					for j := range input {
						input[j] = float64(random.IntN(2) * random.IntN(1000))
					}
					copy(got.Inputs[i], input)
				}
				if want.Run() != nil || got.Run() != nil || !reflect.DeepEqual(want.Outputs, got.Outputs) {
					log.Fatalf("%s: got %v, want %v", dir, got.Outputs, want.Outputs)
				}
			}
			if testing.AllocsPerRun(10, func() { _ = got.Run() }) > 0 {
				log.Fatalf("%s allocates", dir)
			}
		}
		fmt.Println(dir, "agrees")
	}
}
