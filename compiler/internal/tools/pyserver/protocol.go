// Package pyserver plans for the Python package, which runs the plans in its own process.
//
// The server states the protocol's number, is told which model to open, greets, and then answers each request. Messages
// are lines of JSON. If a reply names files of packed weights, the client says which of them it could not use. Then a
// reply with plans is followed by the weights that the client lacks, as chunks that end with an empty header.
// Only releases that belong together speak to each other, so the protocol may change freely, with its number.
package pyserver

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

const protocol = 3

// opening refers to files by descriptors that the server has inherited.
type opening struct {
	Source []byte `json:"source"` // from an earlier server's greeting; Files are then those that came with it
	Files  []int  `json:"files"`  // or else one that holds the model, if that was given as bytes
	Socket int    `json:"socket"` // for the files that come with a greeting

	ExternalFolder []byte `json:"external_folder"` // of a model that was given as bytes
}

type greeting struct {
	Error   string          `json:"error,omitempty"`
	Source  []byte          `json:"source,omitempty"` // describes the model's copy, unless the opening did
	Inputs  []frontend.Port `json:"inputs"`
	Outputs []frontend.Port `json:"outputs"`
	Threads int             `json:"threads"`

	Overridable []frontend.Port    `json:"overridable,omitempty"`
	Metadata    *frontend.Metadata `json:"metadata,omitempty"`
}

type request struct {
	// Op is one of
	//
	//	plan     make a plan for a run that none serves; Outputs may name other tensors than the model's outputs
	//	hot      hear of a much used shape, and reply with any plans that have been baked since the last time
	//	tensors  list the named tensors that are computed from Inputs
	//	outputs  infer what the model does not declare about its outputs
	//	weights  list the weights, or give the one named in Outputs
	Op      string   `json:"op"`
	Outputs []string `json:"outputs"`

	// These are the run's native.Progress.
	Inputs []bundle.Type `json:"inputs"`
	After  int           `json:"after"`
	Needs  []byte        `json:"needs"`

	// Unread comes alone, after a reply that names files: the segments whose files are gone or damaged.
	Unread []int `json:"unread"`
}

type value struct {
	bundle.Type
	Data []byte `json:"data"`
}

type reply struct {
	Error   string          `json:"error,omitempty"`
	Invalid bool            `json:"invalid,omitempty"` // the caller asked for a tensor that there is not
	Stale   bool            `json:"stale,omitempty"`   // the run must start again
	Freed   []int           `json:"freed,omitempty"`   // segments that no plan uses any more
	Names   []string        `json:"names,omitempty"`
	Outputs []frontend.Port `json:"outputs,omitempty"`
	Weight  *value          `json:"weight,omitempty"`

	// These come with new plans.
	Plans        []plan               `json:"plans,omitempty"`
	Listed       []int                `json:"listed,omitempty"` // all that remain, in the order in which runs try them
	Only         bool                 `json:"only,omitempty"`   // the model can need no other
	Runtime      string               `json:"runtime,omitempty"`
	Quantization *driver.Quantization `json:"quantization,omitempty"`
}

type plan struct {
	Number     int                  `json:"number"`
	Terms      []byte               `json:"terms"`
	Table      []byte               `json:"table,omitempty"`
	Libraries  []driver.Library     `json:"libraries,omitempty"`
	Kernels    []driver.KernelPlace `json:"kernels,omitempty"`
	Segments   []segment            `json:"segments,omitempty"`
	Threads    int                  `json:"threads"`
	IsLean     bool                 `json:"is_lean"`
	StateBytes int                  `json:"state_bytes"`
	FirstCall  int                  `json:"first_call"`
	Labels     []string             `json:"labels,omitempty"` // of the calls
}

type segment struct {
	ID       int    `json:"id"`
	Size     int    `json:"size"`
	File     []byte `json:"file,omitempty"`     // holds its contents, which then do not come in chunks
	Checksum uint64 `json:"checksum,omitempty"` // of that

	InPlace *weights.FilePart `json:"in_place,omitempty"`
}

type chunkHeader struct{ Segment, Offset, Size int64 }

// chunkWriter sends the weights of one segment, in whatever order they are packed.
type chunkWriter struct {
	mu      sync.Mutex
	out     io.Writer
	segment int
}

func (w *chunkWriter) WriteAt(data []byte, offset int64) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	header := chunkHeader{int64(w.segment), offset, int64(len(data))}
	if err := binary.Write(w.out, binary.NativeEndian, header); err != nil {
		return 0, err
	}
	return w.out.Write(data)
}
