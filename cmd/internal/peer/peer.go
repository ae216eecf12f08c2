// Package peer runs a model in the ONNX Runtime that the user has installed, by way of its Python package.
package peer

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/onnxfile/graphpb"
	"github.com/nnc/nnc/internal/room"
)

//go:embed serve.py
var script string

// Session is one model in a child process.
type Session struct {
	Version string // of ONNX Runtime, once it has run

	common   request
	child    *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
	stderr   bytes.Buffer
}

type request struct {
	Model   string              `json:"model"`
	Threads int                 `json:"threads"`
	Folder  string              `json:"folder"` // has inputN.npy, and gets outputN.npy
	Inputs  []string            `json:"inputs"`
	Outputs []string            `json:"outputs"`
	Words   []string            `json:"words"`
	Classes map[string][]string `json:"classes"`

	Optimized bool    `json:"optimized"`
	Suffix    string  `json:"suffix"`  // in hex, to append to the model's file
	Seconds   float64 `json:"seconds"` // to time runs for, instead of giving outputs
}

// Open starts Python for the ONNX file at path, which nnc has loaded as model.
func Open(ctx context.Context, python, path string, model *compiler.Model, threads int) (_ *Session, err error) {
	s := &Session{common: request{Model: path, Threads: threads, Classes: map[string][]string{}}}
	name := func(names []string, ports []compiler.Port) []string {
		for _, port := range ports {
			if names, s.common.Classes[port.Name] = append(names, port.Name), port.Classes; port.Words != nil {
				s.common.Words = port.Words
			}
		}
		return names
	}
	s.common.Inputs, s.common.Outputs = name(nil, model.Inputs()), name(nil, model.Outputs())
	if s.common.Folder, err = os.MkdirTemp("", "nnc-check-"); err != nil {
		return nil, err
	}
	// A script of its own keeps Python from importing whatever lies in the working directory.
	file := filepath.Join(s.common.Folder, "serve.py")
	s.child = exec.CommandContext(ctx, python, file)
	s.child.Stderr = &s.stderr
	requests, inErr := s.child.StdinPipe()
	replies, outErr := s.child.StdoutPipe()
	if err = cmp.Or(inErr, outErr, os.WriteFile(file, []byte(script), 0o600)); err == nil {
		err = s.child.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("-python: %w", err), os.RemoveAll(s.common.Folder))
	}
	s.requests, s.replies = requests, json.NewDecoder(replies)
	return s, nil
}

// Close ends the child.
func (s *Session) Close() error {
	_ = s.requests.Close()
	_ = s.child.Wait() // ask has reported any failure
	return os.RemoveAll(s.common.Folder)
}

func (s *Session) file(role string, number int) string {
	return filepath.Join(s.common.Folder, fmt.Sprintf("%s%d.npy", role, number))
}

func (s *Session) ask(r request, inputs []*compiler.Tensor) (seconds float64, err error) {
	for i, input := range inputs {
		if err := tensorfile.WriteNPY(s.file("input", i), tensorfile.Array{Tensor: input}); err != nil {
			return 0, err
		}
	}
	var reply struct {
		Error, Version string
		Seconds        float64
	}
	if json.NewEncoder(s.requests).Encode(r) != nil || s.replies.Decode(&reply) != nil {
		return 0, fmt.Errorf("ONNX Runtime's process ended (%v): %s", s.child.Wait(), bytes.TrimSpace(s.stderr.Bytes()))
	}
	if s.Version = reply.Version; reply.Error != "" {
		return 0, fmt.Errorf("ONNX Runtime: %s", reply.Error)
	}
	return reply.Seconds, nil
}

// take reads an output of the last request. It is nil for one that is no tensor.
func (s *Session) take(number int) (*compiler.Tensor, error) {
	contents, err := tensorfile.Read(s.file("output", number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return contents.Arrays[0].Tensor, os.Remove(s.file("output", number))
}

// Run returns the model's outputs, with all of ONNX Runtime's optimisations or with none.
func (s *Session) Run(inputs []*compiler.Tensor, optimized bool) ([]*compiler.Tensor, error) {
	r := s.common
	r.Optimized = optimized
	_, err := s.ask(r, inputs)
	outputs := make([]*compiler.Tensor, len(r.Outputs))
	for i := 0; i < len(outputs) && err == nil; i++ {
		outputs[i], err = s.take(i)
	}
	return outputs, err
}

// Time returns the median seconds of the optimised runs in a span of time.
func (s *Session) Time(inputs []*compiler.Tensor, span time.Duration) (float64, error) {
	r := s.common
	r.Optimized, r.Seconds = true, span.Seconds()
	return s.ask(r, inputs)
}

// Result is one that a node computed, unoptimised.
type Result struct {
	Node, Operator string
	Read           func() (*compiler.Tensor, error) // may be called once, before the next run; nil if it is no tensor
}

// Results runs the model, and returns the results of its main graph's nodes by name.
func (s *Session) Results(inputs []*compiler.Tensor) (map[string]Result, error) {
	var model graphpb.Model
	data, err := room.ReadFile(s.common.Model)
	if err == nil {
		err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &model)
	}
	if err != nil {
		return nil, err
	}
	isOutput := map[string]bool{"": true}
	for _, name := range s.common.Outputs {
		isOutput[name] = true
	}
	r, results, more := s.common, map[string]Result{}, &graphpb.Graph{}
	r.Outputs = nil
	for _, node := range model.GetGraph().GetNodes() {
		for _, name := range node.Outputs {
			if !isOutput[name] {
				more.Outputs = append(more.Outputs, &graphpb.Value{Name: name})
			}
			if number := len(r.Outputs); name != "" {
				r.Outputs = append(r.Outputs, name)
				read := func() (*compiler.Tensor, error) { return s.take(number) }
				results[name] = Result{cmp.Or(node.Name, name), node.Op, read}
			}
		}
	}
	// A message that follows another is merged into it.
	suffix, err := proto.Marshal(&graphpb.Model{Graph: more})
	if r.Suffix = hex.EncodeToString(suffix); err == nil {
		_, err = s.ask(r, inputs)
	}
	return results, err
}
