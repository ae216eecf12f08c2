package pyserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler/internal/front/onnx"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// open reads the model that the client names, and returns the greeting.
func (s *server) open(path string, config driver.Config, in *json.Decoder) (greeting, error) {
	var o opening
	if err := in.Decode(&o); err != nil {
		return greeting{}, err
	}
	var files []*os.File
	for _, descriptor := range o.Files {
		unix.CloseOnExec(descriptor)
		files = append(files, os.NewFile(uintptr(descriptor), path))
	}
	defer func() { _ = unix.Close(o.Socket) }()
	compiler, err := driver.NewCompiler(config)
	if err != nil {
		return greeting{}, err
	}
	var source driver.Source
	switch {
	case o.Source != nil:
		source, err = driver.ImportSource(o.Source, files)
	case files != nil:
		source, err = compiler.SourceOfBytes(path, files[0], string(o.ExternalFolder))
	default:
		source = driver.SourceWith(path, config.WeightsFile)
	}
	if err == nil {
		s.planner, err = compiler.NewPlanner(source)
	}
	if errors.Is(err, onnx.ErrNoFolder) {
		err = fmt.Errorf("%w; open it by its path, or name the folder in the session option %s", err, folderOption)
	}
	if err != nil {
		return greeting{}, err
	}
	p := s.planner
	g := greeting{Inputs: p.Inputs, Outputs: p.Outputs, Overridable: p.Overridable, Threads: compiler.Threads}
	g.Metadata = p.Metadata
	if o.Source == nil {
		g.Source, err = s.handOver(o.Socket)
	}
	return g, err
}

const folderOption = "session.model_external_initializers_file_folder_path"

// handOver gives the client the model's copy, for the servers that it starts later.
func (s *server) handOver(socket int) (description []byte, err error) {
	description, files, err := s.planner.ExportSource()
	if err != nil || files == nil {
		return nil, err
	}
	descriptors := make([]int, len(files))
	for i, file := range files {
		descriptors[i] = int(file.Fd())
	}
	if err := unix.Sendmsg(socket, []byte{0}, unix.UnixRights(descriptors...), nil, 0); err != nil {
		return nil, fmt.Errorf("cannot hand over the model's copy: %w", err)
	}
	return description, nil
}
