package policies_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/policies"
)

// This compiles a model as nnc -advisor=release -threads=1 does.
func ExampleAdvisor() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	instructionSet, err := compiler.InstructionSet("") // this machine's
	check(err)
	release, err := policies.Advisor(policies.Speed, instructionSet, compiler.Schemas())
	check(err)

	model, err := compiler.Load("zoo:perceptron-0", compiler.Options{Advisor: release, Threads: 1})
	check(err)
	plan, err := model.Compile(context.Background(), compiler.Shapes{})
	check(err)
	check(model.Close())
	fmt.Println("advised:", len(plan.Decisions) > 0)
	// Output: advised: true
}
