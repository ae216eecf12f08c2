package onnx

import "github.com/nnc/nnc/compiler/internal/front/modelfile"

const newestOpset, newestMLOpset = 29, 5

func checkNesting(depth int) {
	if depth > modelfile.MaxNesting {
		failf("%w", modelfile.ErrTooDeep)
	}
}
