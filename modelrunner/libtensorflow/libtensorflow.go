// Package libtensorflow runs a SavedModel in TensorFlow's own C library, for graphs that are beyond the
// Go evaluator. It needs no cgo. It is a package apart because importing it makes a program link to libc.
package libtensorflow

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/onnxfile"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/internal/savedmodel/tfpb"
	"github.com/nnc/nnc/modelrunner"
)

// output is TF_Output.
type output struct {
	operation uintptr
	index     int32
}

// api holds the functions of the C API, each named as its field with TF_ in front.
type api struct {
	NewStatus                 func() uintptr
	DeleteStatus              func(status uintptr)
	GetCode                   func(status uintptr) int32
	Message                   func(status uintptr) string
	NewGraph                  func() uintptr
	DeleteGraph               func(graph uintptr)
	GraphOperationByName      func(graph uintptr, name string) uintptr
	OperationNumOutputs       func(operation uintptr) int32
	NewSessionOptions         func() uintptr
	DeleteSessionOptions      func(options uintptr)
	SetConfig                 func(options uintptr, proto []byte, size, status uintptr)
	LoadSessionFromSavedModel func(
		options, runOptions uintptr, dir string, tags **byte, tagCount int32, graph, metaGraph, status uintptr,
	) uintptr
	DeleteSession func(session, status uintptr)
	SessionRun    func(
		session, runOptions uintptr,
		inputs []output, inputValues []uintptr, inputCount int32,
		outputs []output, outputValues []uintptr, outputCount int32,
		targets uintptr, targetCount int32, metadata, status uintptr,
	)
	AllocateTensor func(dtype int32, dims []int64, rank int32, size uintptr) uintptr
	DeleteTensor   func(tensor uintptr)
	TensorType     func(tensor uintptr) int32
	TensorData     func(tensor uintptr) *byte
	TensorByteSize func(tensor uintptr) uintptr
	NumDims        func(tensor uintptr) int32
	Dim            func(tensor uintptr, axis int32) int64
}

func open(library string) (*api, error) {
	if _, set := os.LookupEnv("TF_CPP_MIN_LOG_LEVEL"); !set {
		if err := os.Setenv("TF_CPP_MIN_LOG_LEVEL", "3"); err != nil {
			return nil, err
		}
	}
	// The library stays open: TensorFlow starts threads that it never stops.
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("cannot open TensorFlow's C library (name it with -libtensorflow=PATH): %w", err)
	}
	tf := &api{}
	for field, function := range reflect.ValueOf(tf).Elem().Fields() {
		symbol, err := purego.Dlsym(handle, "TF_"+field.Name)
		if err != nil {
			return nil, fmt.Errorf("%s is not TensorFlow's C library: %w", library, err)
		}
		purego.RegisterFunc(function.Addr().Interface(), symbol)
	}
	return tf, nil
}

// call runs a function that reports through a TF_Status.
func (tf *api) call(function func(status uintptr)) error {
	status := tf.NewStatus()
	defer tf.DeleteStatus(status)
	if function(status); tf.GetCode(status) != 0 {
		return errors.New("TensorFlow: " + tf.Message(status))
	}
	return nil
}

func (tf *api) bytes(tensor uintptr) []byte {
	return unsafe.Slice(tf.TensorData(tensor), tf.TensorByteSize(tensor))
}

func (tf *api) deleteTensors(tensors []uintptr) {
	for _, tensor := range tensors {
		if tensor != 0 {
			tf.DeleteTensor(tensor)
		}
	}
}

type session struct {
	tf            *api
	mutex         sync.RWMutex // Close waits for runs
	handle, graph uintptr
}

// singleThreaded is a ConfigProto with one intra-op thread and -1 inter-op threads, which runs the graph
// on the caller's thread. For a model this small that is several times faster.
var singleThreaded = []byte{2 << 3, 1, 5 << 3, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1}

// Load opens the SavedModel in dir with the given library: a libtensorflow.so, or the
// libtensorflow_cc.so.2 of TensorFlow's Python package. The function that it returns frees the model.
func Load(library, dir string) (policy *modelrunner.Policy, closeModel func() error, err error) {
	if onnxfile.Is(dir) {
		return nil, nil, fmt.Errorf("policy %s: TensorFlow runs only SavedModels; leave out -runner", dir)
	}
	if policy, err = modelrunner.Load(dir); err != nil {
		return nil, nil, err
	}
	model, err := savedmodel.Load(dir)
	if err != nil {
		return nil, nil, err
	}
	tf, err := open(library)
	if err != nil {
		return nil, nil, err
	}
	s := &session{tf: tf, graph: tf.NewGraph()}
	options := tf.NewSessionOptions()
	defer tf.DeleteSessionOptions(options)
	tag := &[]byte("serve\x00")[0]
	err = errors.Join(
		tf.call(func(status uintptr) { tf.SetConfig(options, singleThreaded, uintptr(len(singleThreaded)), status) }),
		tf.call(func(status uintptr) {
			s.handle = tf.LoadSessionFromSavedModel(options, 0, model.Dir, &tag, 1, s.graph, 0, status)
		}))
	if err != nil {
		tf.DeleteGraph(s.graph)
		return nil, nil, fmt.Errorf("policy %s: %w", dir, err)
	}
	for i := range policy.Signatures {
		signature := &policy.Signatures[i]
		inputs, outputs := model.TensorNames(signature.Name)
		signature.Start = func(shapes [][]int) (*modelrunner.Runner, error) {
			return s.start(signature, shapes, inputs, outputs)
		}
	}
	return policy, s.close, nil
}

var errClosed = errors.New("the TensorFlow model is closed")

func (s *session) close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.handle == 0 {
		return nil
	}
	err := s.tf.call(func(status uintptr) { s.tf.DeleteSession(s.handle, status) })
	s.tf.DeleteGraph(s.graph)
	s.handle = 0
	return err
}

func (s *session) find(names []string, specs []features.Spec) ([]output, error) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.handle == 0 {
		return nil, errClosed
	}
	var found []output
	for i, name := range names {
		if specs[i].Type.Size() == 0 {
			return nil, fmt.Errorf("%q has type %s, and only numbers can be passed", specs[i].Name, specs[i].Type)
		}
		ref := savedmodel.ParseReference(name)
		operation := s.tf.GraphOperationByName(s.graph, ref.Node)
		if operation == 0 || ref.Port >= int(s.tf.OperationNumOutputs(operation)) {
			return nil, fmt.Errorf("the graph has no tensor %q", name)
		}
		found = append(found, output{operation, int32(ref.Port)})
	}
	return found, nil
}

func (s *session) start(
	signature *modelrunner.Signature, shapes [][]int, inputs, outputs []string,
) (*modelrunner.Runner, error) {
	feeds, feedErr := s.find(inputs, signature.Inputs)
	fetches, fetchErr := s.find(outputs, signature.Outputs)
	if err := errors.Join(feedErr, fetchErr); err != nil {
		return nil, err
	}
	runner := &modelrunner.Runner{
		Outputs: make([]features.Values, len(fetches)), OutputShapes: make([][]int, len(fetches)),
	}
	for _, shape := range shapes {
		count, err := savedmodel.Elements(shape)
		if err != nil {
			return nil, err
		}
		runner.Inputs = append(runner.Inputs, make(features.Values, count))
	}
	runner.Run = func() error {
		s.mutex.RLock()
		defer s.mutex.RUnlock()
		if s.handle == 0 {
			return errClosed
		}
		tf, fed, fetched := s.tf, make([]uintptr, len(feeds)), make([]uintptr, len(fetches))
		defer tf.deleteTensors(fed)
		defer tf.deleteTensors(fetched)
		for i, values := range runner.Inputs {
			fed[i] = tf.newTensor(signature.Inputs[i].Type, shapes[i], values)
		}
		err := tf.call(func(status uintptr) {
			tf.SessionRun(s.handle, 0, feeds, fed, int32(len(fed)),
				fetches, fetched, int32(len(fetched)), 0, 0, 0, status)
		})
		if err != nil {
			return err
		}
		for i, tensor := range fetched {
			elements := savedmodel.TypeOf(tfpb.DataType(tf.TensorType(tensor)))
			runner.Outputs[i] = elements.Decode(runner.Outputs[i][:0], tf.bytes(tensor))
			runner.OutputShapes[i] = make([]int, tf.NumDims(tensor))
			for axis := range runner.OutputShapes[i] {
				runner.OutputShapes[i][axis] = int(tf.Dim(tensor, int32(axis)))
			}
		}
		return nil
	}
	return runner, nil
}

func (tf *api) newTensor(t features.Type, shape []int, values features.Values) uintptr {
	dims := make([]int64, len(shape))
	for axis, extent := range shape {
		dims[axis] = int64(extent)
	}
	data := t.Encode(nil, values)
	tensor := tf.AllocateTensor(int32(savedmodel.DataTypeOf(t)), dims, int32(len(dims)), uintptr(len(data)))
	copy(tf.bytes(tensor), data)
	return tensor
}
