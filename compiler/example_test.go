package compiler_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/compiler"
)

// A model is compiled on one machine, and its folder runs on others that have no C compiler.
func ExampleModel_Save() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	source, err := compiler.Load(filepath.Join("testdata", "double.onnx"), compiler.Options{})
	check(err)
	_, err = source.Save(ctx, dir,
		compiler.Shapes{Dims: map[string]int{"n": 3}}, compiler.Shapes{Dims: map[string]int{"n": 8}})
	check(err)
	check(source.Close())

	model, err := compiler.Load(dir, compiler.Options{})
	check(err)
	x, err := compiler.NewTensor([]int{3}, []float32{1, 2, 3})
	check(err)
	outputs, err := model.Run(ctx, x)
	check(err)
	y, err := compiler.Values[float32](outputs[0])
	check(err)
	check(model.Close())
	fmt.Println(outputs[0], y)
	// Output: float32[3] [2 4 6]
}
