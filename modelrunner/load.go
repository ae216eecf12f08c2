package modelrunner

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/jsonfile"
	"github.com/nnc/nnc/internal/onnxfile"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/internal/savedmodel/tfpb"
	"github.com/nnc/nnc/modelrunner/internal/program"
)

// Load reads a SavedModel's folder or an ONNX file, to be evaluated in Go. Ops that the evaluator lacks are reported
// when a signature that needs them is started.
func Load(path string) (*Policy, error) {
	policy, _, err := load(path)
	return policy, err
}

// A compileFunc compiles one of a loaded policy's signatures, for inputs of the given shapes.
type compileFunc func(signature *Signature, shapes [][]int) (*program.Program, error)

func load(path string) (*Policy, compileFunc, error) {
	read := loadSavedModel
	if onnxfile.Is(path) {
		read = loadONNX
	}
	policy, compile, err := read(path)
	if err != nil {
		return nil, nil, fmt.Errorf("policy %s: %w", path, err)
	}
	for i, signature := range policy.Signatures {
		policy.Signatures[i].Start = func(shapes [][]int) (*Runner, error) {
			compiled, err := compile(&signature, shapes)
			if err != nil {
				return nil, err
			}
			inputs, outputs, run := compiled.Start()
			return &Runner{
				Inputs: inputs, Outputs: outputs, OutputShapes: compiled.OutputShapes,
				Run: func() error { run(); return nil },
			}, nil
		}
	}
	return policy, compile, nil
}

// A source is the SavedModel behind a loaded policy.
type source struct {
	mutex sync.Mutex
	model *savedmodel.Model
}

func loadSavedModel(dir string) (*Policy, compileFunc, error) {
	model, err := savedmodel.Load(dir)
	if err != nil {
		return nil, nil, err
	}
	policy, src := &Policy{Name: dir}, &source{model: model}
	if _, err := model.Metadata(&policy.Info); err != nil {
		return nil, nil, err
	}
	definitions := model.Signatures()
	if len(definitions) == 0 {
		return nil, nil, errors.New("it has no signature")
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		definition := definitions[name]
		signature := Signature{
			Name: name, Inputs: specs(definition.GetInputs()), Outputs: specs(definition.GetOutputs()),
		}
		if name == savedmodel.LLVMSignature {
			if signature.Aliases, err = llvmAliases(model.Dir, definition); err != nil {
				return nil, nil, err
			}
		}
		policy.Signatures = append(policy.Signatures, signature)
	}
	return policy, src.compile, nil
}

func specs(tensors map[string]*tfpb.TensorInfo) []features.Spec {
	var list []features.Spec
	for _, key := range slices.Sorted(maps.Keys(tensors)) {
		list = append(list, features.Spec{
			Name:  key,
			Type:  savedmodel.TypeOf(tensors[key].GetDtype()),
			Shape: savedmodel.ShapeOf(tensors[key].GetTensorShape()),
		})
	}
	return list
}

func (s *source) compile(signature *Signature, shapes [][]int) (*program.Program, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	graph, err := s.model.Flatten(s.model.TensorNames(signature.Name))
	if err != nil {
		return nil, err
	}
	feeds := slices.Clone(signature.Inputs)
	for i := range feeds {
		feeds[i].Shape = shapes[i]
	}
	return program.Compile(s.model, graph, feeds)
}

// llvmAliases follows LLVM, which ignores signature keys: it feeds the tensor action_FEATURE, and finds
// the outputs through output_spec.json.
func llvmAliases(dir string, signature *tfpb.Signature) (map[string]string, error) {
	aliases := map[string]string{}
	for key, tensor := range signature.GetInputs() {
		node := savedmodel.ParseReference(tensor.GetName()).Node
		if name, ok := strings.CutPrefix(node, savedmodel.LLVMSignature+"_"); ok && name != key {
			aliases[key] = name
		}
	}
	data, err := os.ReadFile(filepath.Join(dir, savedmodel.OutputSpecFile))
	if errors.Is(err, fs.ErrNotExist) {
		return aliases, nil
	} else if err != nil {
		return nil, err
	}
	var outputs []savedmodel.OutputSpec
	if err := jsonfile.Decode(data, &outputs); err != nil {
		return nil, fmt.Errorf("%s: %w", savedmodel.OutputSpecFile, err)
	}
	for _, output := range outputs {
		for key, tensor := range signature.GetOutputs() {
			logged := savedmodel.Reference{Node: output.Tensor.Name, Port: output.Tensor.Port}
			if savedmodel.ParseReference(tensor.GetName()) == logged && key != output.LoggingName {
				aliases[key] = output.LoggingName
			}
		}
	}
	return aliases, nil
}
