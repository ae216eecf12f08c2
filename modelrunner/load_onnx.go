package modelrunner

import (
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/onnxfile"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/modelrunner/internal/program"
)

const decisionSuffix = "_decision"

// loadONNX makes a signature KIND of each output KIND_decision, with the inputs that it depends on.
func loadONNX(path string) (*Policy, compileFunc, error) {
	model, err := onnxfile.Load(path)
	if err != nil {
		return nil, nil, err
	}
	policy, graphs := &Policy{Name: path, Info: Info{Training: model.Metadata}}, map[string]*onnxfile.Graph{}
	for kind, outputs := range outputsByKind(model.Outputs) {
		var fetches []string
		for _, output := range outputs {
			fetches = append(fetches, output.Name)
		}
		graph := model.Extract(fetches)
		signature := Signature{Name: kind, Inputs: graph.Inputs, Outputs: outputs, Aliases: map[string]string{}}
		// One graph has one input of each name, where two kinds may give that name different shapes.
		prefix := kind + "."
		if kind == "inlining" && followsLLVM(graph.Inputs) {
			signature.Name, prefix = savedmodel.LLVMSignature, savedmodel.LLVMSignature+"_"
		}
		for _, input := range graph.Inputs {
			if feature, hasPrefix := strings.CutPrefix(input.Name, prefix); hasPrefix {
				signature.Aliases[input.Name] = feature
			}
		}
		graphs[signature.Name], policy.Signatures = graph, append(policy.Signatures, signature)
	}
	slices.SortFunc(policy.Signatures, func(a, b Signature) int { return strings.Compare(a.Name, b.Name) })
	return policy, func(signature *Signature, shapes [][]int) (*program.Program, error) {
		return program.CompileONNX(graphs[signature.Name], shapes)
	}, nil
}

func followsLLVM(inputs []features.Spec) bool {
	return len(inputs) > 0 && !slices.ContainsFunc(inputs, func(input features.Spec) bool {
		return !strings.HasPrefix(input.Name, savedmodel.LLVMSignature+"_")
	})
}

// outputsByKind leaves out others than decisions and their logits, such as a critic's. A file with no decision has one
// signature of all its outputs, so that it can still be shown and evaluated.
func outputsByKind(outputs []features.Spec) map[string][]features.Spec {
	byName := map[string]features.Spec{}
	for _, output := range outputs {
		byName[output.Name] = output
	}
	kinds, all := map[string][]features.Spec{}, []features.Spec(nil)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
		if kind, isDecision := strings.CutSuffix(name, decisionSuffix); isDecision {
			kinds[kind] = []features.Spec{byName[name]}
			if logits, hasLogits := byName[kind+"_logits"]; hasLogits {
				kinds[kind] = append(kinds[kind], logits)
			}
		}
	}
	if len(kinds) == 0 {
		kinds["serving_default"] = all
	}
	return kinds
}
