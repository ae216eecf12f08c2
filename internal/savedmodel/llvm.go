package savedmodel

import "github.com/nnc/nnc/features"

// What LLVM's ML inliner expects of a policy.
const (
	LLVMSignature  = "action"
	OutputSpecFile = "output_spec.json"
)

// An OutputSpec is an entry of output_spec.json. The decision comes first.
type OutputSpec struct {
	LoggingName string        `json:"logging_name"`
	Tensor      features.Spec `json:"tensor_spec"`
}

// TimeStep lists the inputs that LLVM feeds beside the features, always with zeros.
var TimeStep = []features.Spec{
	{Name: "discount", Type: features.Float32, Shape: []int{1}},
	{Name: "reward", Type: features.Float32, Shape: []int{1}},
	{Name: "step_type", Type: features.Int32, Shape: []int{1}},
}
