package onnx

import "github.com/nnc/nnc/compiler/internal/front/modelfile"

const newestOpset = 26

func checkNesting(depth int) {
	if depth > modelfile.MaxNesting {
		failf("%w", modelfile.ErrTooDeep)
	}
}
