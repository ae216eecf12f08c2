package policyfile

import (
	"github.com/nnc/nnc/internal/onnxfile"
	"github.com/nnc/nnc/internal/savedmodel"
)

// Files lists the path of a policy of either format, and all other files that belong to it.
func Files(path string) []string {
	if onnxfile.Is(path) {
		return onnxfile.Files(path)
	}
	return savedmodel.Files(path)
}
